"""The journal of replies, which strips thinking and echoes and ties each reply to its media."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from avdialog.runs.cache import MediaHashes, first_difference
from avdialog.runs.journal import FINAL, Job, JournalRecord
from avdialog.runs.model_identity import ModelCheckedJournal
from avdialog.scoring.json_parser import json_value
from avdialog.scoring.replies import MARK, REMOVALS, ExtractedAnswer, before_turn_of, extract_answer

Output = Mapping[str, Any]

#: The key of an output that holds the hashes.
MEDIA = "media"
_RESUME_FIX = "bring the earlier model back to resume, or give --out a new folder."


def clean_record(
    record: JournalRecord, prompt: Sequence[str] = (), turn: int | None = None
) -> JournalRecord:
    """Return a record with only the model's own answer in its text, turns or utterances.

    Thinking, echoed prompts and the like are removed. If anything is, `raw` holds the original and
    `removed` lists the kinds. A cleaned record is left unchanged, unless a `prompt` or the number
    of its `turn` is given.
    """
    output = record.output
    if "removed" in output and not (prompt or turn):
        return record
    if isinstance(output.get("text"), str):
        changes = _clean_text(output, prompt, turn)
    elif "removed" in output:
        return record
    elif isinstance(output.get("turns"), list):
        changes = _clean_turns(output["turns"])
    elif isinstance(output.get("utterances"), list):
        changes = _clean_utterances(output["utterances"], heard="audio" in output)
    else:
        return record
    return replace(record, output={**output, **changes}) if changes else record


def without_turns_of(speakers: Collection[str], record: JournalRecord) -> JournalRecord:
    """Remove from a record's text the turns that it invents for the other `speakers`."""
    output = record.output
    text = output.get("text") or ""
    if (own := before_turn_of(text, speakers)) == text:
        return record
    removed = merge_removals([output.get("removed", ()), ["turns"]])
    return replace(record, output={"raw": text, **output, "text": own, "removed": removed})


def merge_removals(kinds: Iterable[Iterable[str]]) -> list[str]:
    """Return the union of several `removed` lists, in the standard order."""
    seen = {kind for each in kinds for kind in each}
    return [kind for kind in REMOVALS if kind in seen]


def mark_thinking(texts: Sequence[str]) -> list[str]:
    """Prefix `<think>` to each text that lies inside a thinking block opened earlier."""
    marked, inside = list(texts), None
    for number, text in enumerate(texts):
        kinds = [m.lastgroup for m in MARK.finditer(text) if m.lastgroup in ("open", "close")]
        if inside is not None and kinds[:1] == ["close"]:
            marked[inside + 1 : number] = [f"<think>{each}" for each in texts[inside + 1 : number]]
        if kinds:
            inside = number if kinds[-1] == "open" else None
    return marked


def with_media_hashes(record: JournalRecord, media: MediaHashes) -> JournalRecord:
    """Return a record with the media hashes in its output, unless it failed."""
    if record.failed or not media:
        return record
    return replace(record, output={**record.output, MEDIA: media})


class ReplyJournal(ModelCheckedJournal):
    """The journal of replies. A job's first step and final record hold its media's hashes.

    If the media of an unfinished job changes, as when a damaged file is replaced, its steps are
    discarded and it restarts.
    """

    def __init__(self, folder: Path | None, processes_dir: Path | None) -> None:
        #: By variant and key: the media hashes of running jobs, and of unfinished jobs with steps.
        self._running: dict[tuple[str, str], MediaHashes] = {}
        self._unfinished: dict[tuple[str, str], MediaHashes] = {}
        self._variants: set[str] = set()
        #: By variant and key, the replies that were stored with thinking or echoes left in.
        self.stored_uncleaned: set[tuple[str, str]] = set()
        super().__init__(folder, self._clean, processes_dir=processes_dir, fix=_RESUME_FIX)

    @property
    def has_media(self) -> bool:
        """Whether replies hold hashes. Baselines, imports and avdialog 0.1.0 store none."""
        return bool(self._variants)

    def media(self, key: str) -> list[MediaHashes]:
        """Return the media hashes of an item's finished replies, over all trials and arms."""
        records = (self.get(key, variant) for variant in sorted(self._variants))
        return [record.output[MEDIA] for record in records if record and MEDIA in record.output]

    @contextmanager
    def using_media(self, job: Job, media: MediaHashes) -> Iterator[None]:
        """Tie the steps that a job records within the block to `media`."""
        name = job.variant, job.item.key
        self._discard_stale_steps(name, media)
        self._running[name] = media
        try:
            yield
        finally:
            del self._running[name]

    def add(self, records: Iterable[JournalRecord]) -> None:
        super().add(map(self._add_hashes_if_first, records))

    def _clean(self, record: JournalRecord) -> JournalRecord:
        cleaned = clean_record(record)
        if cleaned is not record and record.step == FINAL:
            self.stored_uncleaned.add((record.variant, record.key))
        return cleaned

    def _add_hashes_if_first(self, record: JournalRecord) -> JournalRecord:
        name = record.variant, record.key
        media = self._running.get(name)
        if media and media != self._unfinished.get(name):
            return with_media_hashes(record, media)
        return record

    def _index(self, raw: bytes, record: JournalRecord) -> None:
        name, media = (record.variant, record.key), record.output.get(MEDIA)
        if media and not record.failed:
            self._discard_stale_steps(name, media)
            if record.step == FINAL:
                self._unfinished.pop(name, None)
                self._variants.add(record.variant)
            else:
                self._unfinished[name] = media
        super()._index(raw, record)

    def _discard_stale_steps(self, name: tuple[str, str], media: MediaHashes) -> None:
        if first_difference(self._unfinished.get(name, {}), media):
            del self._unfinished[name]
            for (variant, step), numbers in self._numbers.items():
                if variant == name[0] and step != FINAL:
                    numbers.pop(name[1], None)


def _clean_utterances(utterances: Sequence[Output], *, heard: bool) -> dict[str, Any]:
    """Return the changes that clean a stream's utterances. Those `heard` as audio all stay."""
    texts = [each.get("text") or "" for each in utterances]
    answers = [extract_answer(text) for text in mark_thinking(texts)]
    if all(answer.text == text for answer, text in zip(answers, texts, strict=True)):
        return {}
    kept = [
        each if answer.text == text else {**each, "text": answer.text}
        for each, answer, text in zip(utterances, answers, texts, strict=True)
        if heard or answer.text.strip() or answer.text == text
    ]
    removed = merge_removals(answer.removed for answer in answers)
    return {"utterances": kept, "raw": "\n".join(texts), "removed": removed}


def _clean_text(output: Output, prompt: Sequence[str], turn: int | None) -> dict[str, Any]:
    written = output.get("raw", output["text"])
    if output.get("not_text"):
        answer = _answer_from_chat(written)
    else:
        answer = extract_answer(written, prompt, turn)
    if answer.text == output["text"]:
        return {}
    changes = {"text": answer.text, "raw": written, "removed": list(answer.removed)}
    if answer.thinking and not output.get("thinking"):
        changes["thinking"] = answer.thinking
    return changes


def _answer_from_chat(written: str) -> ExtractedAnswer:
    """Extract the answer from a transformers pipeline's output, which lists the whole chat."""
    chat = json_value(written) if '"role"' in written else None
    last = chat[-1] if isinstance(chat, list) and chat else None
    if not (isinstance(last, dict) and last.get("role") == "assistant"):
        return ExtractedAnswer(written)
    if not isinstance(last.get("content"), str):
        return ExtractedAnswer(written)
    answer = extract_answer(last["content"])
    return replace(answer, removed=("prompt", *answer.removed)) if chat != [last] else answer


def _clean_turns(turns: Sequence[Output]) -> dict[str, Any]:
    answers = [extract_answer(turn["reply"], turn=number) for number, turn in enumerate(turns, 1)]
    changed = [
        turn
        if answer.text == turn["reply"]
        else {**turn, "reply": answer.text, "raw": turn["reply"]}
        for turn, answer in zip(turns, answers, strict=True)
    ]
    if changed == turns:
        return {}
    return {"turns": changed, "removed": merge_removals(answer.removed for answer in answers)}
