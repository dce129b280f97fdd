"""`avdialog.run` on a transformers model that is in memory."""

import asyncio
import copy
import os
import random
import signal

import numpy as np
import pytest

import avdialog
from avdialog import InputError
from avdialog.models.base import Message, Request
from avdialog.models.hf.parts import ModelParts
from avdialog.models.in_memory import borrowed, resolve_model
from avdialog.models.registry import open_model
from support import tiny_models as tiny
from support.commands import model_file
from support.levels import questions
from support.training import BRIEF, load, replies

pytestmark = pytest.mark.slow


@pytest.fixture
def run(data, tmp_path):
    def run(model, out="run", **more):
        options = {"data": data, "model_settings": BRIEF} | more
        report = avdialog.run(options.pop("benchmark", "qa"), model, tmp_path / out, **options)
        assert report["complete"]
        return replies(tmp_path / out)

    return run


@pytest.fixture
def saved(run, tmp_path):
    def saved(folder, settings=BRIEF, **more):
        file = model_file(tmp_path / "saved.toml", f"hf:{folder}", device="cpu", **settings)
        return run(file, "saved", model_settings=None, **more)

    return saved


def with_lora(model, **more):
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False, **more)
    return get_peft_model(model, config)


def revision(model, processor):
    return ModelParts.of(model, processor).revision


def snapshot(model, tokenizer):
    import torch
    from transformers.utils import logging

    def shown(value):
        if torch.is_tensor(value):
            grad = value.grad.tolist() if value.is_leaf and value.grad is not None else None
            return id(value), value.dtype, value.requires_grad, value.tolist(), grad
        if isinstance(value, dict):
            return {key: shown(inner) for key, inner in value.items()}
        return copy.deepcopy(vars(value)) if hasattr(value, "to_dict") else (id(value), repr(value))

    return {
        "modules": [(type(each), shown(vars(each))) for each in model.modules()],
        "tokenizer": [repr(tokenizer), tokenizer.chat_template, tokenizer._tokenizer.to_str()],
        "random": [random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()],
        "process": [logging.get_verbosity(), logging._tqdm_hook, torch.get_num_threads()],
    }


def test_it_gives_the_replies_of_its_checkpoint_in_any_wrapper(folder, run, saved):
    import torch

    def never(*_):
        raise AssertionError("each length would be compiled")

    model, tokenizer = load(folder)
    model.train()
    expected = saved(folder)
    assert len(set(expected.values())) > 1
    assert run(model, "keyword", processor=tokenizer) == expected
    wrapped = torch.compile(torch.nn.DataParallel(model), backend=never)
    assert run((wrapped, tokenizer), "wrapped") == expected
    before = revision(model, tokenizer)
    model.model.layers[0] = torch.compile(model.model.layers[0], backend=never)
    assert run((model, tokenizer), "layer") == expected
    assert revision(wrapped, tokenizer) == before


def test_accelerates_mixed_precision_is_left_out_and_put_back(folder, run):
    import torch
    from accelerate import Accelerator
    from accelerate.state import AcceleratorState

    model, tokenizer = load(folder)
    AcceleratorState._reset_state(True)
    try:
        model = Accelerator(cpu=True, mixed_precision="bf16").prepare(model)
    finally:
        AcceleratorState._reset_state(True)
    seen = []
    model.lm_head.register_forward_hook(lambda *call: seen.append(call[2].dtype))
    run((model, tokenizer))
    model(torch.tensor([[1]]))
    assert (set(seen[:-1]), seen[-1]) == ({torch.float32}, torch.bfloat16)


def test_a_lora_model_gives_the_replies_of_its_adapter(folder, run, saved, tmp_path):
    base, tokenizer = load(folder)
    plain = run((base, tokenizer), "plain")
    model = with_lora(base, lora_dropout=0.5, lora_alpha=64).train()
    model.save_pretrained(tmp_path / "adapter")
    assert run((model, tokenizer)) == saved(tmp_path / "adapter") != plain
    with model.disable_adapter():
        assert run((model, tokenizer), "disabled") == plain


def test_a_learnt_prompt_is_applied(folder, run):
    from peft import PromptTuningConfig, get_peft_model

    base, tokenizer = load(folder)
    plain = run((base, tokenizer), "plain")
    model = get_peft_model(base, PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=30))
    assert run((model, tokenizer)) != plain


def test_a_whole_omni_model_hears_and_speaks_as_its_checkpoint(tmp_path, run, saved):
    from transformers import AutoProcessor, Qwen2_5OmniForConditionalGeneration

    folder = tiny.tiny_omni(tmp_path / "omni", speaks=True)
    model = Qwen2_5OmniForConditionalGeneration.from_pretrained(folder).train()
    processor = AutoProcessor.from_pretrained(folder)
    options = {"benchmark": "avi", "data": questions(tmp_path / "levels", 2)}
    with pytest.raises(InputError, match="with only a tokenizer it would get no media"):
        run((model, processor.tokenizer), **options)
    before = snapshot(model, processor.tokenizer)
    settings = BRIEF | {"takes": ["audio"]}
    heard = run((model, processor), model_settings=settings, **options)

    settings |= {"voice": "chelsie", "extra": {"talker_max_new_tokens": 4}}
    speaking = resolve_model(model, processor, settings)
    with borrowed(speaking):
        request = Request((Message("user", ("Hello.",)),), speak=True)
        assert asyncio.run(open_model(speaking).reply(request)).speech.startswith(b"RIFF")
    assert snapshot(model, processor.tokenizer) == before
    assert heard == saved(folder, BRIEF | {"takes": ["audio"]}, **options)


@pytest.mark.parametrize("ending", [None, InputError, KeyboardInterrupt])
def test_it_is_left_as_it_was_found(tmp_path, run, monkeypatch, ending):
    import torch
    from transformers.utils import logging

    monkeypatch.setattr("avdialog.models.hf.onednn.is_faster", lambda: True)
    # Past 16 positions, it writes other frequencies into its buffer.
    rope = {"rope_type": "longrope", "original_max_position_embeddings": 16, "factor": 2.0}
    rope |= {"short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "rope_theta": 1e4}
    model, tokenizer = load(tiny.tiny_text_model(tmp_path / "m", rope_parameters=rope))
    model = with_lora(model).train()
    model.lm_head.eval()
    model.activation_checkpointing_enable()
    model.generation_config.use_cache = False
    tokens = torch.tensor([[1, 2, 3]])
    model(tokens, labels=tokens).loss.backward()
    tokenizer(["a", "bb"], padding=True, truncation=True, max_length=1)
    tokenizer.pad_token = None
    monkeypatch.setattr(logging._get_library_root_logger(), "level", logging.WARNING)
    monkeypatch.setattr(logging, "_tqdm_hook", None)

    def end(*_):
        hook_ends.append(ending)
        if ending is InputError:
            raise InputError("no more.")
        if ending and len(hook_ends) == 1:
            os.kill(os.getpid(), signal.SIGINT)

    hook_ends = []
    hook = model.lm_head.register_forward_pre_hook(end)
    before = snapshot(model, tokenizer)
    settings = BRIEF | {"temperature": 1.0, "attention": "eager"}
    if ending:
        with pytest.raises(ending):
            run((model, tokenizer), model_settings=settings)
    else:
        run((model, tokenizer), model_settings=settings)
    assert hook_ends
    assert snapshot(model, tokenizer) == before
    hook.remove()
    model(tokens, labels=tokens).loss.backward()


def test_the_thread_count_comes_back():
    import torch

    threads = torch.get_num_threads()
    with borrowed(resolve_model(lambda messages: "")):
        torch.set_num_threads(threads + 1)  # as a local judge or a VAD may
    assert torch.get_num_threads() == threads


def test_new_weights_never_pass_for_old_ones(folder, run, tmp_path):
    model, tokenizer = load(folder)
    batches = []
    model.model.register_forward_pre_hook(
        lambda _, __, given: batches.append(given["input_ids"].shape), with_kwargs=True
    )

    def asked(out, **more):
        batches.clear()
        run((model, tokenizer), out, cache=True, **more)
        return sum(rows for rows, tokens in batches if tokens > 1)

    assert [asked("run", limit=1), asked("run"), asked("run"), asked("cached")] == [1, 3, 0, 0]
    asked("begun", limit=1)
    model.lm_head.weight.data[5, 5] += 1e-6
    for out in ("run", "begun"):
        with pytest.raises(InputError, match="replies of other weights"):
            asked(out)
    assert asked("new") == 4
    labels = {avdialog.report(tmp_path / out)["model"] for out in ("run", "new")}
    assert [label.partition("@")[0] for label in labels] == [folder.name] * 2


def test_the_revision_follows_all_that_decides_a_reply(folder):
    import torch

    model, tokenizer = load(folder)
    model = with_lora(model)
    model.add_adapter("other", copy.deepcopy(model.peft_config["default"]))
    layer = model.base_model.model.model.layers[0].self_attn.q_proj
    changes = [
        lambda: None,
        lambda: layer.lora_B["default"].weight.data.mul_(2),
        lambda: model.set_adapter("other"),
        lambda: layer.set_scale("other", 2),
        model.base_model.disable_adapter_layers,
        lambda: model.to(torch.bfloat16),
        lambda: model.lm_head.weight.data[-1, -1].neg_(),
        lambda: setattr(model.lm_head, "weight", model.get_input_embeddings().weight),
        lambda: model.base_model.model.model.rotary_emb.inv_freq.mul_(2),
        lambda: setattr(model.generation_config, "repetition_penalty", 1.2),
        lambda: setattr(model.config, "sliding_window", 4),
        lambda: setattr(tokenizer, "chat_template", tokenizer.chat_template + "Answer:"),
        lambda: tokenizer.add_tokens(["dog"]),
        lambda: setattr(tokenizer, "eos_token", "<|im_end|>"),
    ]
    revisions = [(change(), revision(model, tokenizer))[1] for change in changes]
    assert len(set(revisions)) == len(changes)


@pytest.mark.parametrize("lora", [False, True])
def test_the_revision_outlasts_use_saving_and_loading(folder, tmp_path, lora):
    import torch
    from peft import PeftModel

    model, tokenizer = load(folder)
    model = with_lora(model) if lora else model
    before = revision(model, tokenizer)
    model.train().activation_checkpointing_enable()
    model.config.use_cache = False
    tokens = tokenizer(["a", "bb"], padding=True, truncation=True, max_length=9).input_ids
    model(torch.tensor(tokens), labels=torch.tensor(tokens)).loss.backward()
    model.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    assert revision(model, tokenizer) == before
    loaded = PeftModel.from_pretrained(load(folder)[0], tmp_path) if lora else load(tmp_path)[0]
    assert revision(loaded, type(tokenizer).from_pretrained(tmp_path)) == before


def test_a_dry_run_counts_its_requests(folder, data, tmp_path):
    preview = avdialog.run("qa", load(folder), tmp_path / "run", data=data, dry_run=True)
    assert (preview["estimate"]["model"]["requests"], list(tmp_path.iterdir())) == (4, [])


def test_what_cannot_be_asked_is_refused(folder, run, tmp_path):
    import torch

    model, tokenizer = load(folder)
    partitioned = copy.deepcopy(model)
    partitioned.lm_head.weight.ds_id = 0  # as DeepSpeed's ZeRO-3 marks its empty shells
    for given, more, problem in [
        (model, {}, "needs its processor or tokenizer"),
        ((model, None), {}, "came with no processor"),
        (model, {"processor": str(folder)}, "came with a str"),
        (tokenizer, {}, "which is a processor"),
        ((model, tokenizer), {"processor": tokenizer}, "given twice"),
        ((model.model, tokenizer), {}, "cannot generate text"),
        ((torch.nn.Linear(1, 1), tokenizer), {}, "no transformers model"),
        ((copy.deepcopy(model).to("meta"), tokenizer), {}, "not in memory"),
        ((partitioned, tokenizer), {}, "sharded"),
        ((model, tokenizer), {"model_settings": {"dtype": "float16"}}, "used as it is"),
        ((model, tokenizer), {"model_settings": {"revision": "1"}}, "digest of its weights"),
        ((model, tokenizer), {"model_settings": {"extra": {"top_q": 1}}}, "top_q"),
        ((model, tokenizer), {"model_settings": {"voice": "a"}}, "cannot speak"),
    ]:
        with pytest.raises(InputError, match=problem):
            run(given, **more)
    assert not (tmp_path / "run" / "manifest.json").exists()


def test_on_a_gpu_it_stays_there_with_its_random_state(folder, run):
    import torch

    if not torch.cuda.device_count():
        pytest.skip("needs 1 CUDA GPU(s)")
    model, tokenizer = load(folder)
    expected, on_cpu = run((model, tokenizer), "cpu"), revision(model, tokenizer)
    model.cuda()
    state = torch.cuda.get_rng_state()
    assert (run((model, tokenizer)), revision(model, tokenizer)) == (expected, on_cpu)
    run((model, tokenizer), "sampled", model_settings=BRIEF | {"temperature": 1.0})
    assert (model.device.type, torch.cuda.get_rng_state().equal(state)) == ("cuda", True)
