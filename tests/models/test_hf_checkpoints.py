import asyncio
import json
import os
import shutil
import subprocess
import sys

import pytest

from avdialog.base.errors import InputError, UnavailableError
from avdialog.models.base import Message, Request
from avdialog.models.hf import sources
from avdialog.models.hf.model import HFModel
from avdialog.models.hf.sources import revision
from avdialog.models.settings import HFSettings
from support import tiny_models as tiny

slow = pytest.mark.slow
ADAPTER = "adapter_model.safetensors"


def settings(name, **more):
    return HFSettings(model=f"hf:{name}", max_tokens=2, device="cpu", **more)


def load(name, **more):
    model = HFModel(settings(name, **more))
    assert model.facts()["revision"] == revision(settings(name, **more))
    asyncio.run(model.reply(Request((Message("user", ("Hi",)),))))
    asyncio.run(model.close())
    return model


def scores(model):
    import torch

    model = model._generator.model if isinstance(model, HFModel) else model
    with torch.no_grad():
        return model(input_ids=torch.arange(20)[None]).logits[0, -1]


def train(base, folder, loader="AutoModelForCausalLM", **options):
    """Save a random LoRA, and return the scores that it gives."""
    import peft
    import transformers

    model = getattr(transformers, loader).from_pretrained(base)
    before = scores(model)
    options = {"r": 2, "target_modules": ["q_proj", "v_proj"], **options}
    model = peft.get_peft_model(model, peft.LoraConfig(**options)).eval()
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data.normal_(std=0.2)
    model.save_pretrained(folder)
    assert not scores(model).allclose(before, atol=1e-2)
    return scores(model)


def rewrite(folder, change):
    from safetensors.torch import load_file, save_file

    weights = {key: value.clone() for key, value in load_file(folder / ADAPTER).items()}
    save_file(change(weights), folder / ADAPTER)


def configure(folder, **values):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny.tiny_text_model(tmp_path_factory.mktemp("text"))


@pytest.fixture
def fake(tmp_path):
    """An adapter and its base, with files that are never loaded."""
    names = {
        "base": ["config.json", "model.safetensors", "chat_template.jinja", "merges.txt"],
        "lora": [ADAPTER, "chat_template.jinja"],
    }
    for folder, files in names.items():
        (tmp_path / folder).mkdir()
        for name in files:
            (tmp_path / folder / name).write_text("0123456789")
    config = {"base_model_name_or_path": str(tmp_path / "base")}
    (tmp_path / "lora/adapter_config.json").write_text(json.dumps(config))
    return tmp_path


@pytest.mark.parametrize("settled", [-60, 60], ids=["memo", "no memo"])
def test_any_change_of_content_changes_the_revision(fake, monkeypatch, settled):
    monkeypatch.setattr(sources, "SETTLED_SECONDS", settled)
    monkeypatch.setattr(sources, "_PIECE", 4)
    monkeypatch.setattr(sources, "_BLOCK", 2)
    seen = {revision(settings(fake / "lora"))}
    paths = [path for path in fake.glob("*/*") if path.name != "adapter_config.json"]
    for path in paths:
        before = path.stat()
        while path.stat().st_ctime_ns == before.st_ctime_ns:
            path.write_text("012345678!")
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        seen.add(revision(settings(fake / "lora")))
    assert len(seen) == len(paths) + 1


def test_copies_and_training_state_keep_the_revision(fake):
    before = revision(settings(fake / "base"))
    copy = shutil.copytree(fake / "base", fake / "copy", copy_function=shutil.copy)
    (copy / "checkpoint-9").mkdir()
    for name in ("optimizer.bin", "trainer_state.json", "README.md", "checkpoint-9/config.json"):
        (copy / name).write_text("new")
    assert revision(settings(copy)) == before


def test_unchanged_files_are_read_once(fake, monkeypatch):
    monkeypatch.setattr(sources, "SETTLED_SECONDS", -60)
    before = revision(settings(fake / "lora"))
    with monkeypatch.context() as patch:
        patch.setattr(sources, "_hash_piece", None)
        assert revision(settings(fake / "lora")) == before
    monkeypatch.setenv("AVDIALOG_CACHE", str(fake / "base/config.json/unwritable"))
    assert revision(settings(fake / "lora")) == before


def test_the_revision_needs_neither_torch_nor_the_network(fake, hub):
    assert revision(settings("owner/model")) == ""
    assert revision(settings(fake / "lora", base="owner/model")) == ""
    assert hub.asked == []
    code = (
        "import sys; from avdialog.models import settings\n"
        "from avdialog.models.hf import sources as hf\n"
        "assert hf.revision(settings.HFSettings(model='hf:' + sys.argv[1]))\n"
        "assert not hf.revision(settings.HFSettings(model='hf:owner/model'))\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, fake / "lora"], check=True)


def test_unclear_folders(fake):
    (fake / "checkpoint-90").mkdir()
    (fake / "checkpoint-100").mkdir()
    with pytest.raises(InputError, match=r"such as .*checkpoint-100"):
        revision(settings(fake))
    with pytest.raises(InputError, match="itself an adapter"):
        revision(settings(fake / "lora", base=str(fake / "lora")))
    shutil.move(fake / "base/model.safetensors", fake / "lora")
    with pytest.raises(InputError, match="both an adapter and a whole model"):
        revision(settings(fake / "lora"))


@slow
@pytest.mark.parametrize("build", [tiny.tiny_text_model, tiny.tiny_qwen_vl])
def test_a_trainer_checkpoint_takes_its_processor_from_the_base(tmp_path, build):
    import transformers

    base, saved = build(tmp_path / "base"), tmp_path / "checkpoint-5"
    saved.mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copy(base / name, saved)
    with pytest.raises(InputError, match=r'has no \w+ files.\nFix: set "base"'):
        load(saved)
    takes = load(base).takes
    (base / "model.safetensors").unlink()
    assert load(saved, base=str(base)).takes == takes

    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens(["<new>"])
    tokenizer.chat_template = "Tuned. " + tiny.QWEN_TEMPLATE
    tokenizer.save_pretrained(saved)
    model = load(saved, base=str(base))
    row = model._prepare(Request((Message("user", ("<new>",)),)))
    assert (model.takes, row.prompt[:6]) == (takes, "Tuned.")
    assert tokenizer.convert_tokens_to_ids("<new>") in row.inputs["input_ids"]


@slow
@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_dora": True, "modules_to_save": ["lm_head"], "task_type": "CAUSAL_LM"},
        {"target_modules": ["embed_tokens", "up_proj"], "rank_pattern": {"up_proj": 3}},
    ],
)
def test_lora(base, tmp_path, options):
    expected = train(base, tmp_path, **options)
    assert scores(load(tmp_path)).allclose(expected, atol=1e-5)


@slow
def test_lora_with_a_moved_base_and_its_own_tokenizer(base, tmp_path):
    train(base, tmp_path)
    configure(tmp_path, base_model_name_or_path=str(tmp_path / "gone"))
    with pytest.raises(InputError, match='set "base"'):
        load(tmp_path)
    shutil.copytree(
        base, tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["config.json", "model.safetensors"]
    )
    (tmp_path / "chat_template.jinja").write_text("Tuned. " + tiny.QWEN_TEMPLATE)
    model = load(tmp_path, base=str(base))
    assert model._prepare(Request((Message("user", ("Hi",)),))).prompt.startswith("Tuned.")


@slow
def test_lora_from_the_hub(base, tmp_path, hub):
    expected = train(base, tmp_path / "lora")
    hub.refusal = (404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": "c" * 40})
    for path in (tmp_path / "lora").iterdir():
        for at in ("main", "c" * 40):
            hub.files[f"/owner/lora/resolve/{at}/{path.name}"] = path.read_bytes()
    model = load("owner/lora")
    assert model.facts()["revision"].startswith("c" * 40 + "+local-")
    assert scores(model).allclose(expected, atol=1e-5)


@slow
@pytest.mark.parametrize("version", ["2.5", "3"])
def test_lora_on_a_thinker_in_every_layout(tmp_path, version):
    base = tiny.tiny_omni(tmp_path / "base", version=version)
    family = "Qwen2_5Omni" if version == "2.5" else "Qwen3OmniMoe"
    expected = train(
        base,
        tmp_path / "lora",
        f"{family}ThinkerForConditionalGeneration",
        alpha_pattern={"language_model.layers.0.self_attn.v_proj": 30},
        modules_to_save=["lm_head"],
    )
    for prefix, old in [("", False), ("thinker.", False), ("", True), ("thinker.", True)]:

        def renamed(key, prefix=prefix, old=old):
            key = key.removeprefix("base_model.model.")
            if old:
                key = key.replace("language_model.", "").replace("model.audio_", "audio_")
            return prefix + key

        def moved(weights, prefix=prefix, renamed=renamed):
            result = {f"base_model.model.{renamed(key)}": value for key, value in weights.items()}
            if prefix:
                result["base_model.model.talker.q_proj.lora_A.weight"] = expected.clone()
            return result

        folder = shutil.copytree(tmp_path / "lora", tmp_path / f"{prefix}{old}")
        rewrite(folder, moved)
        configure(
            folder,
            target_modules=rf"{prefix}.*\.[qv]_proj",
            modules_to_save=[renamed("lm_head")],
            alpha_pattern={renamed("model.language_model.layers.0.self_attn.v_proj"): 30},
        )
        assert scores(load(folder, takes=())).allclose(expected, atol=1e-5)


@slow
@pytest.mark.parametrize(
    "change",
    [
        lambda weights: {},
        lambda weights: dict(list(weights.items())[1:]),
        lambda weights: {key.replace("layers.0", "layers.7"): w for key, w in weights.items()},
        lambda weights: {key.replace("q_proj", "x_proj"): w for key, w in weights.items()},
        lambda weights: {key: w[:1, :1].clone() for key, w in weights.items()},
    ],
    ids=["empty", "one missing", "all astray", "some astray", "shape"],
)
def test_a_lora_that_does_not_land_is_refused(base, tmp_path, change):
    train(base, tmp_path)
    rewrite(tmp_path, change)
    with pytest.raises(InputError, match=r"does not fit|no LoRA weights"):
        load(tmp_path)


@slow
def test_attention(base):
    assert load(base, attention="eager")._generator.model.config._attn_implementation == "eager"
    with pytest.raises(UnavailableError, match="needs FlashAttention 2"):
        load(base, attention="flash_attention_2")
    with pytest.raises(InputError, match='did you mean "sdpa"'):
        load(base, attention="spda")
