"""The status, outcome and score of each item in each trial, for the page and the table of items."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal

from avdialog.benchmarks.metric import SCORE
from avdialog.benchmarks.views import PredictionView, ReferenceView
from avdialog.data.items import Item, by_task
from avdialog.reports.result import EvalResult
from avdialog.reports.scores import WITHHELD
from avdialog.reports.trials import TrialStatus, run_arms, trial_statuses
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.ratings import POINTS
from avdialog.scoring.statistics import scores_by_item

Status = Literal["ok", "refused", "missing", "failed", "pending", "skipped"]
_ROUNDING = 0.005
_UNSCORED_STATUS = {
    "skipped": "it is not asked, since no reply could change a score",
    "failed": "what failed is left out of the scores",
    "pending": "its reply or a verdict on it has not been made yet",
}


@dataclass(frozen=True)
class ReplyRow:
    """One item in one trial or arm, with its reply if there is one."""

    item: Item
    variant: str
    in_arm: bool
    status: Status
    outcome: str
    record: JournalRecord | None
    prediction: PredictionView
    #: By role.
    verdicts: Mapping[str, JournalRecord]
    #: The score that the item would get as a task of its own.
    score: float | None
    error: str | None
    #: Why it has no score, unless its prediction's remark says that.
    unscored: str | None

    def scored_output(self, as_written: bool) -> Mapping[str, Any]:
        """Return the stored output. With `as_written`, the raw reply was scored, so is its text."""
        output = self.record.output if self.record else {}
        if as_written and "raw" in output:
            return {**output, "text": output["raw"], "raw": "", "removed": (), "thinking": ""}
        return output


def replies_of(result: EvalResult) -> Iterator[ReplyRow]:
    """Yield a run's rows task by task, with an item's trials and arms together."""
    benchmark, run = result.benchmark, result.run
    arms_of, items = run_arms(benchmark, run), by_task(run.items)
    # The result's own outputs know whether failures count as wrong.
    scored = result.trials[0].outputs.arms
    arms = [
        replace(arm, outputs=scored.get(arm.variant, arm.outputs))
        for arm in (trial_statuses(benchmark, run, False)[1] if arms_of else ())
    ]
    for task in result.statistics:
        trials = [_ScoredTrial(result, each, items[task], in_arm=False) for each in result.trials]
        in_arms = {
            arm.variant: _ScoredTrial(result, arm, some, in_arm=True)
            for arm in arms
            if (some := [item for item in items[task] if arm.variant in arms_of.get(item.key, ())])
        }
        for item in items[task]:
            own_arms = (in_arms[variant] for variant in arms_of.get(item.key, ()))
            yield from (trial.row(item) for trial in (*trials, *own_arms))


def reference_of(result: EvalResult, item: Item) -> ReferenceView | None:
    """Return an item's true answer, unless it is withheld."""
    return result.benchmark.get_task(item.task).reference_view(item) if item.hidden else None


def utterance_lines(utterances: Sequence[Mapping[str, Any]]) -> str:
    """Return a stream's speech with a line for each utterance.

    >>> utterance_lines([{"start": 2.5, "end": 3, "text": "Blue."}])
    '2.50 to 3.00 s: Blue.'
    """
    return "\n".join(
        f"{each['start']:.2f} to {each['end']:.2f} s: {each.get('text') or '(no words)'}"
        for each in utterances
    )


class _ScoredTrial:
    """What scoring made of one task's items in one trial or arm."""

    def __init__(
        self, result: EvalResult, trial: TrialStatus, items: Sequence[Item], *, in_arm: bool
    ) -> None:
        self._trial, self._in_arm, name = trial, in_arm, items[0].task
        self._task = task = result.benchmark.get_task(name)
        self._predictions: Mapping[str, PredictionView] = {}
        self._scores: Mapping[str, Mapping[str, float]] | None = None
        self._unscored: str | None = WITHHELD
        self._no_scores: str | None = WITHHELD
        if name not in result.inputs.items:
            return
        is_whole = len(result.trials) == 1 and not in_arm
        statistics = result.statistics[name] if is_whole else task.statistics(items, trial.outputs)
        self._predictions = task.prediction_views(items, trial.outputs, trial.variant)
        self._unscored = statistics.unscored
        self._no_scores = statistics.unscored or statistics.no_total or result.tasks[name].reason
        # A mean over the items must not give a score that the report withholds.
        if not (statistics.unscored or statistics.no_total) and (
            in_arm or result.tasks[name].score
        ):
            self._scores, self._no_scores = scores_by_item(statistics), None

    def row(self, item: Item) -> ReplyRow:
        key, trial, outputs = item.key, self._trial, self._trial.outputs
        record, prediction = outputs.replies.get(key), self._predictions.get(key, PredictionView())
        verdicts = {role: by_key[key] for role, by_key in outputs.verdicts.items() if key in by_key}
        score = None
        if self._scores and key in self._scores:
            score = self._scores[key].get(SCORE, prediction.score)
        error = trial.failed.get(key) or (record.output.get("error") if record else None)
        status: Status = "failed" if error or key in trial.failed else self._status(item, record)
        outcome: str = status
        if status == "skipped" or (status == "ok" and (self._unscored or _is_absent(record))):
            outcome = "unscored"
        elif record and status == "ok":
            outcome = prediction.outcome or _grade(score, verdicts)
            if outcome in ("wrong", "unanswered") and record.output.get("cut_off"):
                outcome = "cut_off"
        return ReplyRow(
            item,
            trial.variant,
            self._in_arm,
            status,
            outcome,
            record,
            prediction,
            verdicts,
            score,
            error,
            None if score is not None else self._why_unscored(status, record, prediction),
        )

    def _why_unscored(
        self, status: Status, record: JournalRecord | None, prediction: PredictionView
    ) -> str | None:
        if status in _UNSCORED_STATUS:
            return _UNSCORED_STATUS[status]
        if self._no_scores or prediction.remark:
            return self._no_scores
        if _is_absent(record):
            return "there is no reply, and these rules leave such items out"
        if prediction.outcome == "untested":
            return "the instance did not test the model"
        return "the task's rules give this item no score of its own"

    def _status(self, item: Item, record: JournalRecord | None) -> Status:
        if item.key in self._trial.pending:
            return "pending"
        if record and record.status == "refused":
            return "refused"
        if _is_absent(record) and not self._task.is_asked(item):
            return "skipped"
        return "missing" if _is_absent(record) and self._trial.outputs.imported else "ok"


def _is_absent(record: JournalRecord | None) -> bool:
    """Return whether there is no reply, in text or in speech."""
    return not record or (record.output.get("text", "") is None and not record.output.get("audio"))


def _grade(score: float | None, verdicts: Mapping[str, JournalRecord]) -> str:
    cases = (verdict.output.get("cases", {}).values() for verdict in verdicts.values())
    rated = ([fmean(c["scores"].values()) for c in some if c.get("scores")] for some in cases)
    if means := [fmean(each) for each in rated if each]:
        points = round(POINTS * fmean(means) if score is None else score, 2)
        return "high" if points >= 80 else "middling" if points >= 50 else "low"
    if score is None:
        return "unscored"
    return "right" if score > 100 - _ROUNDING else "partly" if score > _ROUNDING else "wrong"
