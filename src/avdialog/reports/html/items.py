"""The item browser's data. Questions and prompts that runs share are held once."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from avdialog.base.concurrency import parallel_map
from avdialog.base.errors import InputError
from avdialog.base.progress import progress
from avdialog.benchmarks.views import MediaHighlight, TimelineView
from avdialog.protocols.dialogue.turns import turn_step, turns_of
from avdialog.reports.html.media import Json, RunMedia, seconds_of
from avdialog.reports.html.replies import FailureCause, ReplyRow
from avdialog.reports.result import EvalResult
from avdialog.reports.scoreboard import ScoreboardRun
from avdialog.scoring.replies import REMOVALS

#: A model that loops may write far more than anyone reads.
MAX_CHARS = 20_000
_MOST_MARKS = 200
#: How far outside its picture a box's edge is still placed, in pictures.
_FAR = 10.0


class _Shared:
    """A list without repeats."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._places: dict[str, int] = {}

    def place(self, value: Any) -> int:
        place = self._places.setdefault(json.dumps(value), len(self.values))
        if place == len(self.values):
            self.values.append(value)
        return place


class ItemBrowserData:
    def __init__(self) -> None:
        self._questions, self._prompts = _Shared(), _Shared()
        self._runs: list[Json] = []

    def as_json(self) -> Json:
        shared = {"questions": self._questions.values, "prompts": self._prompts.values}
        return {**shared, "runs": self._runs}

    def add(
        self,
        entry: ScoreboardRun,
        replies: Sequence[ReplyRow],
        causes: Sequence[FailureCause],
        media: RunMedia,
    ) -> tuple[int, list[str]]:
        """The run's number, and what a reader of its items must know."""
        made = entry.result
        no_prompts = _why_no_prompts(made)
        items = [list(same) for _, same in groupby(replies, lambda reply: reply.item.key)]
        rows, problems = [], 0

        def with_media(same: Sequence[ReplyRow]) -> tuple[list[Json], list[Json]]:
            files = list(media.of_item(same[0].item))
            if _is_withdrawn(files):
                return files, [_lean(_outcome(reply)) for reply in same]
            return files, [_row(reply, media, made.scored_as_written) for reply in same]

        with progress(f"Items of {entry.label}", len(items)) as advance:
            for same, (files, own) in zip(items, parallel_map(with_media, items), strict=True):
                question = self._questions.place(_question(made, same[0], files))
                for reply, row in zip(same, own, strict=True):
                    shown = not (no_prompts or _is_withdrawn(files))
                    prompt = self._prompts.place(_prompt(made, reply)) if shown else None
                    rows.append(_lean({"question": question, "prompt": prompt}) | row)
                problems += any("problem" in file for file in files)
                advance(True)
        for number, cause in enumerate(causes):
            for place in cause.replies:
                rows[place].setdefault("causes", []).append(number)

        manifest = made.run.manifest
        cautions = [f"The data's media is not shown: {media.lacking}"] if media.lacking else []
        if problems:
            cautions.append(
                f"Some media is not shown for {problems:,} of the items. Each says why."
            )
        cautions += [no_prompts] if no_prompts else []
        self._runs.append(
            {
                "label": entry.label,
                "benchmark": manifest.benchmark,
                "fingerprints": {task: t.fingerprint for task, t in manifest.data.tasks.items()},
                "imported": manifest.model.imported,
                "dropped": manifest.model.dropped,
                "repeats": manifest.repeats,
                "cautions": cautions,
                "causes": [cause.text for cause in causes],
                "rows": rows,
            }
        )
        return len(self._runs) - 1, cautions


def _why_no_prompts(made: EvalResult) -> str | None:
    """Prompts are not stored, so they are shown only if they can be made again as they were."""
    used = made.run.manifest.prompts
    try:
        now = made.benchmark.prompts()
    except InputError as error:
        return f"Prompts are not shown: {error.problem}"
    if used and used.digest != now.digest:
        return "Prompts are not shown, since they have changed since the run."
    return None


def _prompt(made: EvalResult, reply: ReplyRow) -> list[tuple[str, str]]:
    no_files = {column.name: () for column in made.benchmark.schema.media}
    blind = replace(reply.item, hidden={})
    return [
        (message.role, _cut("".join(part for part in message.parts if isinstance(part, str))))
        for message in made.benchmark.variant_messages(blind, no_files, reply.variant)
    ]


def _question(made: EvalResult, first: ReplyRow, files: Sequence[Json]) -> Json:
    item = first.item
    question = {"key": item.key, "task": item.task, "media": files}
    if not item.hidden or _is_withdrawn(files):
        return question | {"withheld": True}
    exhibit, truth = made.benchmark.exhibit(item), first.reading.truth
    truth = _cut(exhibit.answer if truth is None else truth)
    return question | _lean({"truth": truth, "tag": exhibit.tag, "marks": _marks(exhibit.marks)})


def _is_withdrawn(files: Sequence[Json]) -> bool:
    """Whether the item is private by now, so that the page holds none of its words or speech."""
    return any("withdrawn" in file for file in files)


def _outcome(reply: ReplyRow) -> Json:
    return {
        "outcome": reply.outcome,
        "variant": reply.variant,
        "arm": reply.in_arm or None,
        "score": None if reply.score is None else round(reply.score, 2),
    }


def _row(reply: ReplyRow, media: RunMedia, as_written: bool) -> Json:
    """With `as_written`, the rules score the raw reply, and so nothing counts as removed."""
    reading, output = reply.reading, reply.line.output if reply.line else {}
    if as_written and "raw" in output:
        output = {**output, "text": output["raw"], "raw": "", "removed": (), "thinking": ""}
    text, removed = output.get("text"), output.get("removed", ())
    if not reading.timeline and "utterances" in output:
        said = output["utterances"]
        text = "\n".join(f"{u['start']:.2f} to {u['end']:.2f} s: {u['text']}" for u in said)
    remarks = [reading.remark, *output.get("notes", ())]
    remarks += [f"No score: {reply.unscored}"] * bool(reply.unscored)
    remarks += [f"Why it ended: {why}"] if (why := output.get("stop_reason")) else []
    row = {
        **_outcome(reply),
        "answer": reading.answer and _cut(reading.answer),
        # Thinking that was written into the reply is shown with it.
        "thinking": "" if "thinking" in removed else _cut(output.get("thinking") or ""),
        "raw": _cut(output.get("raw") or ""),
        "removed": ", ".join(words for kind, words in REMOVALS.items() if kind in removed),
        "marks": _marks(reading.marks),
        "context": [(who, _cut(words)) for who, words in reading.context if words],
        "spans": list(reading.spans),
        "remarks": list(filter(None, remarks)),
        "error": reply.error and _cut(reply.error),
        "cut": bool(output.get("cut_off")) or None,
        "verdicts": list(_verdicts(reply)),
        "speech": None if reading.timeline else media.speech(output.get("audio")),
        "timeline": reading.timeline and _timeline(reading.timeline, media),
        "turns": list(_turns(reply, media)),
    }
    # An empty reply is a reply.
    return _lean(row) | ({"text": _cut(text)} if isinstance(text, str) else {})


def _turns(reply: ReplyRow, media: RunMedia) -> Iterator[Json]:
    turns = turns_of(reply.line) if reply.line and "turns" in reply.line.output else []
    for number, turn in enumerate(turns, 1):
        said = {"step": turn_step(number), "user": _cut(turn.user), "reply": _cut(turn.reply)}
        yield said | _lean(
            {
                "emotion": turn.emotion,
                "heard": media.speech(turn.user_audio),
                "speech": media.speech(turn.reply_audio),
                "transcribed": turn.transcribed,
                "raw": _cut(turn.raw or ""),
            }
        )


def _verdicts(reply: ReplyRow) -> Iterator[Json]:
    """Each is of one role and step, with lines of a name, a value and a reason."""
    for role, verdict in reply.verdicts.items():
        steps: dict[str, list[tuple[str, Any, str]]] = defaultdict(list)
        for name, value in verdict.output.items():
            if name == "cases":
                for step, case in value.items():
                    scores = case.get("scores", {}).items()
                    steps[step] += [(n, f"{s} of 5", case["reasons"].get(n, "")) for n, s in scores]
            elif isinstance(value, Mapping):
                for step, each in value.items():
                    steps[step].append(_measure(name, each))
            elif name == "text" or isinstance(value, float | str):
                steps[""].append(_measure(name, value))
        yield from (
            {"role": role, "step": s, "lines": lines} for s, lines in steps.items() if lines
        )


def _measure(name: str, value: Any) -> tuple[str, str, str]:
    name = name.replace("_", " ")
    if isinstance(value, int | float):
        return name, f"{value:.2f}", ""
    return name, "", "(none)" if value is None else _cut(str(value))


def _timeline(timeline: TimelineView, media: RunMedia) -> Json:
    lanes = {
        name: [(s.start, s.end, _cut(s.label), s.mark, _cut(s.remark)) for s in spans]
        for name, spans in timeline.lanes.items()
    }
    drawn = {"seconds": seconds_of(timeline), "lanes": lanes, "cues": list(timeline.cues)}
    return {"headline": timeline.headline, "sound": media.mix(timeline), **drawn}


def _marks(marks: Sequence[MediaHighlight]) -> list[Any]:
    return [
        (
            m.column,
            m.position,
            m.box and [round(min(max(e, -_FAR), _FAR), 4) for e in m.box],
            m.text[:80],
        )
        for m in marks[:_MOST_MARKS]
        if not any(map(math.isnan, m.box or ()))
    ]


def _cut(text: str) -> str:
    if (more := len(text) - MAX_CHARS) <= 0:
        return text
    return f"{text[:MAX_CHARS]}\n[{more:,} more characters are in the run's folder]"


def _lean(values: Json) -> Json:
    return {name: value for name, value in values.items() if value not in (None, "", [])}
