"""Where a local model's turn ends, which marks its reply keeps, and the date in its prompt."""

import asyncio
from itertools import pairwise

import pytest

from avdialog.models.base import Message, Request
from avdialog.models.hf.model import HFModel
from avdialog.models.hf.template import FIXED_DATE
from avdialog.models.settings import HFSettings
from support import tiny_models as tiny

pytestmark = pytest.mark.slow

ASKED = Request((Message("user", ("Why?",)),))
EOS = "<|endoftext|>"


def template(end, begin="go", header="{{ m.role }}"):
    turn = f"{header} {{{{ m.content }}}} {end} "
    return (
        f"{{% for m in messages %}}{turn}{{% endfor %}}{{{{ '{begin}' * add_generation_prompt }}}}"
    )


def scripted(folder, source, writes, special):
    """A model that follows each token of `writes` with the next. The first is the prompt's last."""
    import torch
    import transformers as t
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    words = writes.split()
    vocab = {word: n for n, word in enumerate(dict.fromkeys(["<unk>", EOS, *special, *words]))}
    core = Tokenizer(models.WordLevel(vocab, "<unk>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.WhitespaceSplit(), decoders.Fuse()
    tokenizer = t.PreTrainedTokenizerFast(
        tokenizer_object=core, unk_token="<unk>", eos_token=EOS, extra_special_tokens=special
    )
    tokenizer.chat_template = source
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 8, "num_attention_heads": 2}
    model = t.LlamaForCausalLM(
        t.LlamaConfig(vocab_size=len(vocab), num_hidden_layers=1, eos_token_id=1, **sizes)
    )
    with torch.no_grad():
        for name, weights in model.named_parameters():
            weights.fill_(float("norm" in name))
        model.model.embed_tokens.weight.copy_(torch.eye(len(vocab), 32))
        for token, following in pairwise(words):
            model.lm_head.weight[vocab[following], vocab[token]] = 1
    model.save_pretrained(folder)
    return HFModel(HFSettings(model=f"hf:{folder}", max_tokens=20))


def ask(model):
    async def both():
        return await asyncio.gather(model.reply(ASKED), model.reply(ASKED))

    together, alone = asyncio.run(both()), asyncio.run(model.reply(ASKED))
    assert together == [alone, alone]
    return alone


@pytest.mark.parametrize(
    ("source", "special", "writes", "tokens"),
    [
        (template("<|done|>"), ["<|done|>"], "go A <|done|> B", 2),
        (template(f"<|end|> {EOS}"), ["<|end|>"], "go A <|end|> B", 2),
        (template("", header="<|{{ m.role }}|>"), ["<|user|>"], "go A <|user|> B", 2),
        (template("<|done|>"), [], "go A <| done |> B", 4),
    ],
    ids=["special", "before the eos", "next header", "spelt out"],
)
def test_a_reply_ends_where_the_template_ends_a_turn(tmp_path, source, special, writes, tokens):
    model = scripted(tmp_path, source, f"{writes} {EOS}", special)
    reply = ask(model)
    assert (reply.text, reply.cut_off, reply.usage["output_tokens"]) == ("A", False, tokens)
    assert model.code, "replies that were cached without this end are not used"


def test_a_model_that_ended_rightly_keeps_its_cache(tmp_path):
    assert scripted(tmp_path, template(EOS), f"go A {EOS}", []).code is None


def test_a_mark_that_also_ends_thinking_does_not_end_the_turn(tmp_path):
    header = "{% if m.thinking %}[THINK] {{ m.thinking }} <|part|> [/THINK]{% endif %}"
    writes = f"go [THINK] B <|part|> [/THINK] A {EOS}"
    special = ["<|part|>", "[THINK]", "[/THINK]"]
    assert ask(scripted(tmp_path, template("<|part|>", header=header), writes, special)).text == "A"


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("<think>", "</think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|channel> thought", "<channel|>"),
        (
            "<|channel|> analysis <|message|>",
            "<|end|> <|start|> assistant<|channel|>final<|message|>",
        ),
    ],
)
@pytest.mark.parametrize("in_prompt", [False, True])
def test_thinking_in_special_tokens_is_set_apart(tmp_path, opens, closes, in_prompt):
    special = [word for word in f"{opens} {closes}".split() if not word[0].isalpha()]
    begin, writes = "go", f"go {opens} (2)"
    if in_prompt:
        begin, writes = opens.replace(" ", ""), f"{opens.split()[-1]} (2)"
    for rest, answer in ((f"{closes} A", "A"), ("", "")):
        model = scripted(tmp_path, template(EOS, begin), f"{writes} {rest} {EOS}", special)
        reply = asyncio.run(model.reply(ASKED))
        assert (reply.text, reply.thinking) == (answer, "(2)")


@pytest.mark.parametrize("make", [tiny.tiny_text_model, tiny.tiny_qwen_vl])
def test_a_template_is_always_told_the_same_date(tmp_path, make):
    form = "%A %-d %B %Y, %H:%M, 5%% %%d"
    dated = (
        f"  {{% macro now() %}}{{{{ strftime_now('{form}') }}}}{{% endmacro %}}"
        "{% if strftime_now is defined %}{{ now() }}|{% endif %}"
    )
    model = HFModel(HFSettings(model=f"hf:{make(tmp_path, dated + tiny.QWEN_TEMPLATE)}"))
    assert model._prepare(ASKED).prompt.startswith(f"{FIXED_DATE.strftime(form)}|<|im_start|>")
    assert model._builder.turn_end == "<|im_end|>"
    assert model.code
