"""The item browser's data. Questions and prompts that runs share are held once."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

from avdialog.base.concurrency import parallel_map
from avdialog.base.errors import InputError
from avdialog.base.progress import progress
from avdialog.benchmarks.views import MediaHighlight, TimelineView, transcript_spans
from avdialog.models.base import texts_of
from avdialog.protocols.dialogue.turns import turn_step, turns_of
from avdialog.reports.html.given import ModelInput
from avdialog.reports.html.media import Json, RunMedia, timeline_seconds
from avdialog.reports.html.replies import NOT_RIGHT, OUTCOME_MEANINGS, OUTCOMES, FailureCause
from avdialog.reports.item_results import ReplyRow, reference_of
from avdialog.reports.legend import describe
from avdialog.reports.result import EvalResult
from avdialog.reports.scoreboard import ScoreboardRun
from avdialog.runs.journal import UNASKED, Job, JobSteps
from avdialog.scoring.replies import REMOVALS

if TYPE_CHECKING:
    from avdialog.protocols.dialogue.protocol import Dialogue

#: A model that loops may write far more than anyone reads.
MAX_CHARS = 20_000
_MAX_MARKS = 200
#: The limit of a box's coordinates, as a multiple of the picture's size.
_MAX_COORDINATE = 10.0
_STOP_REASONS = {
    "ended": "the user had no more to say",
    "relieved": "the user felt better",
    "stagnation": "a speaker kept repeating itself",
    "cap": "it reached the limit on turns",
}


class _UniqueList:
    """A list without repeats."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._indexes: dict[str, int] = {}

    def index(self, value: Any) -> int:
        index = self._indexes.setdefault(json.dumps(value), len(self.values))
        if index == len(self.values):
            self.values.append(value)
        return index


class ItemBrowserData:
    """The JSON that the page's item browser reads, built up run by run."""

    def __init__(self) -> None:
        self._questions, self._prompts = _UniqueList(), _UniqueList()
        self._statements, self._legends = _UniqueList(), _UniqueList()
        self._runs: list[Json] = []

    def as_json(self) -> Json:
        shared = {"questions": self._questions.values, "prompts": self._prompts.values}
        shared |= {"given": self._statements.values, "legends": self._legends.values}
        words = {"outcomes": OUTCOMES, "meanings": OUTCOME_MEANINGS, "notRight": NOT_RIGHT}
        return {**shared, **words, "runs": self._runs}

    def add(
        self,
        entry: ScoreboardRun,
        replies: Sequence[ReplyRow],
        causes: Sequence[FailureCause],
        media: RunMedia,
    ) -> tuple[int, list[str]]:
        """Add a run's items. Return the run's number, and cautions to show with its items."""
        result = entry.result
        no_prompts, given = _why_no_prompts(result), ModelInput(result)
        items = [list(group) for _, group in groupby(replies, lambda reply: reply.item.key)]
        rows, problems = [], 0

        def with_media(item_replies: Sequence[ReplyRow]) -> tuple[list[Json], list[Json]]:
            files = list(media.of_item(item_replies[0].item))
            if _is_withdrawn(files):
                return files, [_drop_empty(_outcome(reply)) for reply in item_replies]
            return files, [_row(result, reply, media, given) for reply in item_replies]

        with progress(f"Items of {entry.label}", len(items)) as advance:
            for item_replies, (files, item_rows) in zip(
                items, parallel_map(with_media, items), strict=True
            ):
                question = self._questions.index(_question(result, item_replies[0], files))
                for reply, row in zip(item_replies, item_rows, strict=True):
                    if not _is_withdrawn(files):
                        row |= self._input(given, reply, with_prompt=not no_prompts)
                    if timeline := row.get("timeline"):
                        timeline["legend"] = self._legends.index(timeline["legend"])
                    rows.append({"question": question, **row})
                problems += any("problem" in file for file in files)
                advance(True)
        for number, cause in enumerate(causes):
            for index in cause.replies:
                rows[index].setdefault("causes", []).append(number)

        manifest = result.run.manifest
        cautions = [f"The data's media is not shown: {media.error}"] if media.error else []
        if problems:
            cautions.append(
                f"Some media is not shown for {problems:,} of the items. Each says why."
            )
        if no_prompts:
            cautions.append(no_prompts)
        self._runs.append(
            {
                "label": entry.label,
                "benchmark": manifest.benchmark,
                "title": result.benchmark.title.partition(": ")[0],
                "tasks": {task: _task(result, task) for task in result.tasks},
                "trials": {v: _trial_title(v) for v in dict.fromkeys(r.variant for r in replies)},
                "assessors": {role: each.label for role, each in manifest.assessors.items()},
                "baseline": given.is_baseline,
                "fingerprints": manifest.data.fingerprints,
                "imported": manifest.model.imported,
                "dropped": manifest.model.dropped,
                "repeats": manifest.repeats,
                "cautions": cautions,
                "causes": [cause.text for cause in causes],
                "rows": rows,
            }
        )
        return len(self._runs) - 1, cautions

    def _input(self, given: ModelInput, reply: ReplyRow, *, with_prompt: bool) -> Json:
        """Return what the model was given."""
        messages = given.messages(reply.item, reply.variant)
        prompt = zip(
            (each.role for each in messages), map(_truncate, texts_of(messages)), strict=True
        )
        perceived = [(n, text and _truncate(text)) for n, text in given.perceived(reply, messages)]
        return _drop_empty(
            {
                "prompt": self._prompts.index(list(prompt)) if with_prompt else None,
                "given": self._statements.index(given.statements(reply, messages)),
                "perceived": perceived,
            }
        )


def _task(result: EvalResult, task: str) -> tuple[str, str]:
    info = describe(result.benchmark, task)
    return info.heading, info.description


def _trial_title(variant: str) -> str:
    """Put a trial's or an arm's name in words.

    >>> [_trial_title(name) for name in ("", "repeat=2", "context=4")]
    ['trial 1', 'trial 2', 'history cut to 4 turns']
    """
    match variant.partition("="):
        case ("" | "repeat", _, number):
            return f"trial {number or 1}"
        case ("context", _, turns):
            return f"history cut to {turns} turn{'' if turns == '1' else 's'}"
        case ("human", _, _):
            return "the data's own next turn"
    return variant


def _why_no_prompts(result: EvalResult) -> str | None:
    """Return why prompts cannot be shown: they are not stored, and must be rebuilt unchanged."""
    used = result.run.manifest.prompts
    try:
        now = result.benchmark.prompt_record()
    except InputError as error:
        return f"Prompts are not shown: {error.problem}"
    if used and used.digest != now.digest:
        return "Prompts are not shown, since they have changed since the run."
    return None


def _question(result: EvalResult, first: ReplyRow, files: Sequence[Json]) -> Json:
    item = first.item
    question = {"key": item.key, "task": item.task, "media": files}
    reference = reference_of(result, item)
    if not reference or _is_withdrawn(files):
        return question | {"withheld": True}
    truth = reference.answer if first.prediction.truth is None else first.prediction.truth
    shown = {"truth": _truncate(truth), "tag": reference.tag, "marks": _marks(reference.marks)}
    if first.prediction.truth is None:
        shown["context"] = [(name, _truncate(words)) for name, words in reference.context]
    return question | _drop_empty(shown)


def _is_withdrawn(files: Sequence[Json]) -> bool:
    """Return whether an item has been made private, so that its text and speech are left out."""
    return any("withdrawn" in file for file in files)


def _outcome(reply: ReplyRow) -> Json:
    return {
        "outcome": reply.outcome,
        "variant": reply.variant,
        "arm": reply.in_arm or None,
        "score": None if reply.score is None else round(reply.score, 2),
        "unscored": reply.unscored,
    }


def _row(result: EvalResult, reply: ReplyRow, media: RunMedia, given: ModelInput) -> Json:
    prediction, output = reply.prediction, reply.scored_output(result.scored_as_written)
    text, removed = output.get("text"), output.get("removed", ())
    remarks, timeline = [prediction.remark, *output.get("notes", ())], prediction.timeline
    if reply.record and "utterances" in output and (not timeline or reply.status == "failed"):
        task = result.benchmark.get_task(reply.item.task)
        timeline = task.ungraded_timeline(reply.item, reply.record)
        remarks[0] = "The timeline has no grades for the model's words."
    if why := output.get("stop_reason"):
        remarks.append(f"Why it ended: {_STOP_REASONS.get(why, why)}")
    row = {
        **_outcome(reply),
        "answer": prediction.answer and _truncate(prediction.answer),
        # Thinking that was written into the reply is shown with it.
        "thinking": "" if "thinking" in removed else _truncate(output.get("thinking") or ""),
        "raw": _truncate(output.get("raw") or ""),
        "removed": ", ".join(words for kind, words in REMOVALS.items() if kind in removed),
        "marks": _marks(prediction.marks),
        "context": [(who, _truncate(words)) for who, words in prediction.context if words],
        "spans": list(prediction.spans),
        "remarks": list(filter(None, remarks)),
        "linked": list(prediction.linked),
        "check": prediction.check,
        "error": reply.error and _truncate(reply.error),
        "cut": bool(output.get("cut_off")) or None,
        "verdicts": list(_verdicts(reply)),
        "speech": None if timeline else media.speech(output.get("audio")),
        "timeline": timeline and _timeline(timeline, media),
        "turns": list(_turns(result, reply, media, given)),
    }
    if len(prediction.marks) > _MAX_MARKS:
        row["remarks"].append(f"Only the first {_MAX_MARKS} boxes are drawn.")
    # An empty reply is a reply.
    return _drop_empty(row) | ({"text": _truncate(text)} if isinstance(text, str) else {})


def _turns(
    result: EvalResult, reply: ReplyRow, media: RunMedia, given: ModelInput
) -> Iterator[Json]:
    task, unanswered = result.benchmark.get_task(reply.item.task), None
    if reply.record:
        turns = turns_of(reply.record) if "turns" in reply.record.output else []
    elif task.protocol_name == "dialogue" and not result.run.manifest.model.imported:
        steps = JobSteps(result.run.replies, Job(reply.item, reply.variant))
        turns, unanswered = cast("Dialogue", task.protocol).turns_so_far(steps)
        if not (turns or reply.status == "failed"):
            return
    else:
        return
    for number, turn in enumerate(filter(None, (*turns, unanswered)), 1):
        shown = {"step": turn_step(number), "user": _truncate(turn.user)}
        heard = given.heard_in_turn(reply, number)
        if turn is not unanswered:
            shown["reply"] = _truncate(turn.reply)
        elif heard.get("transcript") is None:
            heard = {}
        more = {
            "emotion": turn.emotion,
            "heard": media.speech(turn.user_audio),
            "speech": media.speech(turn.reply_audio),
            "transcribed": turn.transcribed,
            "raw": _truncate(turn.raw or ""),
        }
        yield shown | heard | _drop_empty(more)


def _verdicts(reply: ReplyRow) -> Iterator[Json]:
    """Yield the verdict of each role and step, as lines of a name, a value and a reason."""
    for role, verdict in reply.verdicts.items():
        steps: dict[str, list[tuple[str, Any, str]]] = defaultdict(list)
        for name, value in verdict.output.items():
            if name == "cases":
                for step, case in value.items():
                    scores = case.get("scores", {}).items()
                    steps[step] += [(n, f"{s} of 5", case["reasons"].get(n, "")) for n, s in scores]
            elif name in ("notes", "ignored", UNASKED):
                continue
            elif isinstance(value, Mapping):
                for step, each in value.items():
                    steps[step].append(_measure(name, each))
            elif name == "text" or value is not None:
                steps[""].append(_measure(name, value))
        yield from (
            {"role": role, "step": s, "lines": lines} for s, lines in steps.items() if lines
        )


def _measure(name: str, value: Any) -> tuple[str, str, str]:
    name = name.replace("_", " ")
    if isinstance(value, int | float):
        return name, f"{value:.2f}" if isinstance(value, float) else json.dumps(value), ""
    return name, "", "(none)" if value is None else _truncate(str(value))


def _timeline(timeline: TimelineView, media: RunMedia) -> Json:
    user = transcript_spans(timeline.item, timeline.played)
    lanes = {
        name: [(s.start, s.end, _truncate(s.label), s.mark, _truncate(s.remark)) for s in spans]
        for name, spans in {**({"user": user} if user else {}), **timeline.lanes}.items()
    }
    return {
        "headline": timeline.headline,
        "sound": media.mix(timeline),
        "skips": list(timeline.played.skips()),
        "seconds": timeline_seconds(timeline),
        "lanes": lanes,
        "cues": list(timeline.cues),
        "transcribed": "user" in lanes or timeline.item.inputs.get("transcript") is not None,
        "hums": bool(timeline.spoken and not timeline.audio),
        "legend": dict(timeline.legend),
    }


def _marks(marks: Sequence[MediaHighlight]) -> list[Any]:
    def edges(box: Sequence[float]) -> list[float]:
        if any(map(math.isnan, box)):
            return [0, 0, 0, 0]
        return [round(min(max(edge, -_MAX_COORDINATE), _MAX_COORDINATE), 4) for edge in box]

    return [
        (m.column, m.position, m.box and edges(m.box), m.text[:80], m.note)
        for m in marks[:_MAX_MARKS]
    ]


def _truncate(text: str) -> str:
    if (more := len(text) - MAX_CHARS) <= 0:
        return text
    return f"{text[:MAX_CHARS]}\n[{more:,} more characters are in the run's folder]"


def _drop_empty(values: Json) -> Json:
    return {name: value for name, value in values.items() if value not in (None, "", [])}
