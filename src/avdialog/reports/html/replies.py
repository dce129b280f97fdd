"""The outcome of each request of a run, and its failures grouped by cause."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from avdialog.benchmarks.views import PredictionView
from avdialog.data.items import Item, by_task
from avdialog.reports.result import EvalResult
from avdialog.reports.scores import WITHHELD
from avdialog.reports.trials import TrialStatus, run_arms, trial_statuses
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.ratings import POINTS
from avdialog.scoring.statistics import Statistics, scores_by_item

OUTCOMES = {
    "right": "right",
    "high": "rated 80 or more",
    "partly": "partly right",
    "middling": "rated 50 to 80",
    "wrong": "wrong",
    "low": "rated below 50",
    "unanswered": "unanswered",
    "cut_off": "cut off, not right",
    "refused": "refused",
    "missing": "missing",
    "failed": "failed",
    "pending": "not done yet",
    "untested": "not tested",
    "unscored": "not scored",
}
_ROUNDING = 0.005

_MAX_ERRORS = 12
_MAX_CHARS = 110
_CAUSE_OF_OUTCOME = {
    "unanswered": "The reply holds no answer that can be read",
    "refused": "The model refused",
    "missing": "The predictions have no reply",
    "pending": "Not done yet",
}
_STEP = re.compile(r"^(?:turn \d+|(\w+), [\w-]+): ")
#: What differs from one item to the next: quotations, files, ids and numbers but a status.
_ITEM_SPECIFIC = re.compile(
    r"""(HTTP \d{3}\b)|"[^"]*"|(?<!\w)b?'[^']*'|[^\s:]*(?:\d|/|\w\.\w)[^\s:]*(?<![.,;)])"""
)


@dataclass(frozen=True)
class ReplyRow:
    """One item in one trial or arm, with its reply if there is one."""

    item: Item
    variant: str
    in_arm: bool
    outcome: str
    record: JournalRecord | None
    prediction: PredictionView
    #: By role.
    verdicts: Mapping[str, JournalRecord] = field(default_factory=dict)
    #: The score that the item would get as a task of its own.
    score: float | None = None
    error: str | None = None
    #: Why its task has no score.
    unscored: str | None = None


def replies_of(result: EvalResult) -> Iterator[ReplyRow]:
    """Yield a run's rows task by task, with an item's trials and arms together."""
    benchmark, run = result.benchmark, result.run
    arms_of, items = run_arms(benchmark, run), by_task(run.items)
    arms = trial_statuses(benchmark, run, False)[1] if arms_of else []
    for task in result.statistics:
        pooled = result.statistics[task] if len(result.trials) == 1 else None
        rows = [
            r for t in result.trials for r in _trial_rows(result, t, items[task], False, pooled)
        ]
        for arm in arms:
            if some := [item for item in items[task] if arm.variant in arms_of.get(item.key, ())]:
                rows += _trial_rows(result, arm, some, True, None)
        order = {item.key: number for number, item in enumerate(items[task])}
        yield from sorted(rows, key=lambda reply: order[reply.item.key])


def _trial_rows(
    result: EvalResult,
    status: TrialStatus,
    items: Sequence[Item],
    in_arm: bool,
    statistics: Statistics | None,
) -> Iterator[ReplyRow]:
    benchmark, outputs, task = result.benchmark, status.outputs, items[0].task
    predictions: Mapping[str, PredictionView] = {}
    scores: Mapping[str, Mapping[str, float]] = {}
    unscored: str | None = WITHHELD
    if task in result.inputs.items:
        statistics = statistics or benchmark.get_task(task).statistics(items, outputs)
        predictions = benchmark.get_task(task).prediction_views(items, outputs, status.variant)
        unscored = statistics.unscored
        scores = {} if unscored or statistics.no_total else scores_by_item(statistics)
    for item in items:
        key, record = item.key, outputs.replies.get(item.key)
        prediction = predictions.get(key) or PredictionView()
        verdicts = {role: by_key[key] for role, by_key in outputs.verdicts.items() if key in by_key}
        score = scores.get(key, {}).get("score")
        error = status.failed.get(key) or (record.output.get("error") if record else None)
        if error:
            outcome = "failed"
        elif key in status.pending:
            outcome = "pending"
        elif record and record.status == "refused":
            outcome = "refused"
        elif record is None or (
            record.output.get("text", "") is None and not record.output.get("audio")
        ):
            outcome = "missing" if outputs.imported and benchmark.is_asked(item) else "unscored"
        else:
            outcome = "unscored" if unscored else prediction.outcome or _grade(score, verdicts)
            if outcome in ("wrong", "unanswered") and record.output.get("cut_off"):
                outcome = "cut_off"
        yield ReplyRow(
            item,
            status.variant,
            in_arm,
            outcome,
            record,
            prediction,
            verdicts,
            score,
            error,
            unscored,
        )


def _grade(score: float | None, verdicts: Mapping[str, JournalRecord]) -> str:
    cases = (verdict.output.get("cases", {}).values() for verdict in verdicts.values())
    rated = ([fmean(c["scores"].values()) for c in some if c.get("scores")] for some in cases)
    if means := [fmean(each) for each in rated if each]:
        points = round(POINTS * fmean(means) if score is None else score, 2)
        return "high" if points >= 80 else "middling" if points >= 50 else "low"
    if score is None:
        return "unscored"
    return "right" if score > 100 - _ROUNDING else "partly" if score > _ROUNDING else "wrong"


@dataclass
class FailureCause:
    """One cause of failure, with the replies that have it."""

    text: str
    #: The first message in full.
    example: str | None
    #: The indexes of the replies.
    replies: list[int] = field(default_factory=list)


def failure_causes(replies: Sequence[ReplyRow]) -> list[FailureCause]:
    """Group failures by cause, most common first. A cut-off reply may have two causes."""
    by_text: dict[str, FailureCause] = {}
    for number, reply in enumerate(replies):
        for text, example in _causes(reply):
            by_text.setdefault(text, FailureCause(text, example)).replies.append(number)
    causes = sorted(by_text.values(), key=lambda cause: -len(cause.replies))
    rare = [cause for cause in causes if cause.example][_MAX_ERRORS:]
    if len(rare) < 2:
        return causes
    others = sorted(number for cause in rare for number in cause.replies)
    merged = {cause.text for cause in rare}
    kept = [cause for cause in causes if cause.text not in merged]
    return [*kept, FailureCause(f"{len(rare)} rarer errors", rare[0].example, others)]


def error_pattern(message: str) -> str:
    """Reduce an error message to the part that it shares with others of the same cause.

    >>> error_pattern("turn 3: HTTP 500: request req_8f2 failed after 3 tries.")
    'HTTP 500: request … failed after … tries.'
    >>> error_pattern("clips/a b.mp4: no such file.")
    '…: no such file.'
    """
    line = _STEP.sub(lambda step: f"{step[1]}: " if step[1] else "", message[:500].strip())
    line = re.sub(r"^[^:]+\.\w{2,4}: ", "…: ", line.partition("\n")[0])
    line = _ITEM_SPECIFIC.sub(lambda match: match[1] or "…", line)
    return line if len(line) <= _MAX_CHARS else f"{line[:_MAX_CHARS]}…"


def _causes(reply: ReplyRow) -> Iterator[tuple[str, str | None]]:
    if reply.error:
        answered = reply.record and "error" not in reply.record.output
        stage = "Verdict" if answered else "Request"
        yield f"{stage} failed: {error_pattern(reply.error)}", reply.error
    elif reply.outcome in _CAUSE_OF_OUTCOME:
        yield _CAUSE_OF_OUTCOME[reply.outcome], None
    if reply.record and reply.record.output.get("cut_off"):
        yield "The reply was cut off at the limit on its length", None
