"""Journal lines whose replies are the model's own answers, with what it wrote kept beside them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from avdialog.runs.journal import Line
from avdialog.scoring.literals import json_value
from avdialog.scoring.replies import REMOVALS, OwnAnswer, before_turn_of, own_answer
from avdialog.scoring.reply_marks import MARK

Output = Mapping[str, Any]


def own_line(line: Line, prompt: Sequence[str] = (), turn: int | None = None) -> Line:
    """Return a record with only the model's own answer in its text, turns or utterances.

    Thinking, echoed prompts and the like are removed. If anything is, `raw` holds the original and
    `removed` lists the kinds. A cleaned record is left unchanged, unless a `prompt` or the number
    of its `turn` is given.
    """
    output = line.output
    if "removed" in output and not (prompt or turn):
        return line
    if isinstance(output.get("text"), str):
        changes = _clean_text(output, prompt, turn)
    elif "removed" in output:
        return line
    elif isinstance(output.get("turns"), list):
        changes = _clean_turns(output["turns"])
    elif isinstance(output.get("utterances"), list):
        changes = own_utterances(output["utterances"], heard="audio" in output)
    else:
        return line
    return replace(line, output={**output, **changes}) if changes else line


def without_turns_of(speakers: Collection[str], line: Line) -> Line:
    """Remove from a record's text the turns that it invents for the other `speakers`."""
    output = line.output
    text = output.get("text") or ""
    if (own := before_turn_of(text, speakers)) == text:
        return line
    removed = removals([output.get("removed", ()), ["turns"]])
    return replace(line, output={"raw": text, **output, "text": own, "removed": removed})


def removals(kinds: Iterable[Iterable[str]]) -> list[str]:
    """Return the union of several `removed` lists, in the standard order."""
    seen = {kind for each in kinds for kind in each}
    return [kind for kind in REMOVALS if kind in seen]


def own_utterances(utterances: Sequence[Output], *, heard: bool) -> dict[str, Any]:
    """Return the changes that clean a stream's utterances. Those `heard` as audio all stay."""
    texts = [each.get("text") or "" for each in utterances]
    answers = [own_answer(text) for text in thinking_marked(texts)]
    if all(answer.text == text for answer, text in zip(answers, texts, strict=True)):
        return {}
    kept = [
        each if answer.text == text else {**each, "text": answer.text}
        for each, answer, text in zip(utterances, answers, texts, strict=True)
        if heard or answer.text.strip() or answer.text == text
    ]
    removed = removals(answer.removed for answer in answers)
    return {"utterances": kept, "raw": "\n".join(texts), "removed": removed}


def thinking_marked(texts: Sequence[str]) -> list[str]:
    """Prefix `<think>` to each text that lies inside a thinking block opened earlier."""
    marked, inside = list(texts), None
    for number, text in enumerate(texts):
        kinds = [m.lastgroup for m in MARK.finditer(text) if m.lastgroup in ("open", "close")]
        if inside is not None and kinds[:1] == ["close"]:
            marked[inside + 1 : number] = [f"<think>{each}" for each in texts[inside + 1 : number]]
        if kinds:
            inside = number if kinds[-1] == "open" else None
    return marked


def _clean_text(output: Output, prompt: Sequence[str], turn: int | None) -> dict[str, Any]:
    written = output.get("raw", output["text"])
    answer = (
        _answer_from_chat(written) if output.get("not_text") else own_answer(written, prompt, turn)
    )
    if answer.text == output["text"]:
        return {}
    changes = {"text": answer.text, "raw": written, "removed": list(answer.removed)}
    if answer.thinking and not output.get("thinking"):
        changes["thinking"] = answer.thinking
    return changes


def _answer_from_chat(written: str) -> OwnAnswer:
    """Extract the answer from a transformers pipeline's output, which lists the whole chat."""
    chat = json_value(written) if '"role"' in written else None
    last = chat[-1] if isinstance(chat, list) and chat else None
    if not (isinstance(last, dict) and last.get("role") == "assistant"):
        return OwnAnswer(written)
    if not isinstance(last.get("content"), str):
        return OwnAnswer(written)
    answer = own_answer(last["content"])
    return replace(answer, removed=("prompt", *answer.removed)) if chat != [last] else answer


def _clean_turns(turns: Sequence[Output]) -> dict[str, Any]:
    answers = [own_answer(turn["reply"], turn=number) for number, turn in enumerate(turns, 1)]
    changed = [
        turn
        if answer.text == turn["reply"]
        else {**turn, "reply": answer.text, "raw": turn["reply"]}
        for turn, answer in zip(turns, answers, strict=True)
    ]
    if changed == turns:
        return {}
    return {"turns": changed, "removed": removals(answer.removed for answer in answers)}
