"""The typed result of scoring a run, with the tokens and money that the run used."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import SCORE
from avdialog.benchmarks.published import PaperComparison
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.reports.signature import Signature
from avdialog.reports.trials import TrialStatus
from avdialog.runs.folder import Run
from avdialog.runs.journal import UNANSWERED
from avdialog.scoring.figures import DetailTable
from avdialog.scoring.statistics import Estimate, Statistics, confidence_interval


@dataclass(frozen=True)
class PartyUsage:
    """The replies, tokens and cost of one party: the model, a judge or the simulated user."""

    replies: int
    cached: int
    input_tokens: int
    output_tokens: int
    #: None if no reply had a price.
    cost: float | None
    unpriced: int

    @classmethod
    def of(cls, counts: Iterable[Mapping[str, Any]]) -> "PartyUsage":
        """Add up the counts of a party's journals."""
        total: Counter[str] = Counter()
        for each in counts:
            total.update(each)
        return cls(
            replies=total["replies"],
            cached=total["cached"],
            input_tokens=total["input_tokens"],
            output_tokens=total["output_tokens"],
            cost=total["cost"] if total["priced"] else None,
            unpriced=total["replies"] - total["cached"] - total["priced"],
        )


@dataclass(frozen=True)
class Score:
    """A value and its confidence interval. A count or a percentile has no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, estimate: Estimate | float) -> "Score":
        """Reduce a bootstrap estimate to its value and 95% interval, or wrap a plain number."""
        if isinstance(estimate, np.ndarray):
            return cls(float(estimate[0]), *confidence_interval(estimate))
        return cls(estimate)


@dataclass(frozen=True)
class TaskResult:
    """One task's score and counts. Every count but `items` is summed over the trials."""

    score: Score | None
    #: Why there is no score, if there is none.
    reason: str | None
    parts: Mapping[str, float]
    #: The value of each of the benchmark's `columns`.
    columns: Mapping[str, float | None]
    items: int
    failed: int
    pending: int
    #: The failed and pending items that the score lacks. A failure that counts as wrong is not one.
    left_out: int
    scored: int
    refused: int
    cut_off: int
    #: By kind, such as thinking, the number of replies from which it was removed before scoring.
    removed: Mapping[str, int]
    #: The scorer's own counts, such as `unanswered`.
    counts: Mapping[str, int]
    notes: Sequence[str]

    @property
    def status_counts(self) -> dict[str, int]:
        """The counts that every task has, by their public names."""
        names = ("items", "failed", "pending", "scored", "refused", "cut_off")
        return {name: getattr(self, name) for name in names}


# asyncio.run takes the repr of its result, which would unpack every item.
@dataclass(frozen=True, eq=False, repr=False)
class EvalResult:
    """A run's scores, with the data that pages and comparisons need."""

    signature: Signature
    complete: bool
    tasks: Mapping[str, TaskResult]
    #: An aggregate is None if it is undefined, or needs a score that the run lacks.
    aggregates: Mapping[str, Score | None]
    details: Mapping[str, DetailTable]
    #: The model's label, with any other model that answered for it.
    model: str
    #: By party or role, the model names that servers reported.
    answered_by: Mapping[str, Sequence[str]]
    usage: Mapping[str, PartyUsage]
    notes: Sequence[str]
    paper: PaperComparison | None

    benchmark: Benchmark
    run: Run
    inputs: ScoringInputs
    trials: Sequence[TrialStatus]
    #: By task, with the trials pooled.
    statistics: Mapping[str, Statistics]
    #: The bootstrap of each complete task, each of its parts as `TASK.PART`, and each aggregate.
    estimates: Mapping[str, Estimate]
    #: Whether saved replies were scored as written, with nothing removed from them.
    scored_as_written: bool
    #: By the name of a judged score, how its verdicts contradict the items' checks.
    contradicted: Mapping[str, list[str]] = field(default_factory=dict)
    #: Why the command that made it ended early, if it did.
    stopped: str | None = None

    @property
    def source(self) -> str:
        """The description of the run's data."""
        return self.run.manifest.data.source.description

    def score(self, name: str) -> Score | None:
        """Return the score of a task, an aggregate or a `TASK.PART`, if the run has it.

        The parts of an incomplete task have no interval.
        """
        task, _, part = name.partition(".")
        if task not in self.tasks:
            return self.aggregates.get(name)
        if not part:
            return self.tasks[task].score
        value = self.estimates.get(name, self.tasks[task].parts.get(part))
        return None if value is None else Score.of(value)

    def scored_items(self, name: str) -> int:
        """Return the number of items behind a task, an aggregate or a `TASK.PART`."""
        return sum(len({each.keys[row] for row in rows}) for each, rows in self.rows_behind(name))

    def rows_behind(self, name: str) -> Iterator[tuple[Statistics, Sequence[int]]]:
        """Yield the statistics of each task behind a score, with the rows that give it a value."""
        task, _, part = name.partition(".")
        if task in self.tasks:
            tasks: Sequence[str] = [task]
        else:
            tasks = self.benchmark.tasks_behind(name, self.inputs)
            part = name.removesuffix("_median").removesuffix("_p95")
        for each in (self.statistics[task] for task in tasks if task in self.statistics):
            # A figure that only some replies have is counted in a column of its own.
            counts = [n for n in (f"{part} n", f"{SCORE} n") if n in each.columns]
            if counts:
                yield each, np.flatnonzero(each.table()[:, each.columns.index(counts[0])]).tolist()
            else:
                yield each, range(len(each.keys))

    def why_missing(self, name: str) -> str | None:
        """Return why a task, an aggregate or a `TASK.PART` has no score, or None if it has one."""
        if self.score(name):
            return None
        task, _, part = name.partition(".")
        if task in self.benchmark.task_names:
            if task not in self.tasks:
                return "the task was not run"
            if not part:
                return (self.tasks[task].reason or "").rstrip(".")
        else:
            task, part = "", name
        # With the answers withheld, a benchmark would take its scores' absence for the model's.
        is_labelled = bool(self.inputs.items)
        why = self.benchmark.why_undefined(task, part, self.inputs) if is_labelled else None
        return why or self._lacking(name)

    def _lacking(self, name: str) -> str:
        """Return which of the tasks that a score needs are absent, unscored or incomplete."""
        task = name.partition(".")[0]
        needed = [task] if task in self.tasks else self.benchmark.tasks_behind(name, self.inputs)
        lacking: dict[str, list[str]] = {}
        for each in needed:
            if not (result := self.tasks.get(each)):
                lacking.setdefault("not run", []).append(each)
            elif result.left_out:
                lacking.setdefault("incomplete", []).append(each)
            elif result.reason:
                lacking.setdefault(result.reason.rstrip("."), []).append(each)
        if task in self.tasks and lacking:
            why = next(iter(lacking))
            return "the task is incomplete" if why == "incomplete" else why
        needs = "; ".join(f"{', '.join(names)} ({why})" for why, names in lacking.items())
        return f"it needs {needs}" if needs else "no reply of this run gives it a value"


def score_fields(score: Score | None, value_name: str = "score") -> dict[str, float | None]:
    """Return a score as the three fields of a JSON object or CSV row, all None for no score."""
    values = (score.value, score.low, score.high) if score else (None, None, None)
    return dict(zip((value_name, "low", "high"), values, strict=True))


def usage_by_party(run: Run) -> dict[str, PartyUsage]:
    """Return the usage of each party that counted tokens, cost money or used the cache."""
    totals: dict[str, Counter[str]] = {"model": Counter()}
    for party, used in run.usage_totals():
        totals.setdefault(party, Counter()).update(used.usage)
    return {
        name: PartyUsage.of([total])
        for name, total in totals.items()
        if (total["input_tokens"] or total["cached"] or total["cost"]) and name != UNANSWERED
    }


def tokens_text(used: Mapping[str, Any]) -> str:
    return f"{used['input_tokens']:,} input and {used['output_tokens']:,} output tokens"


def usage_lines(used: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """Yield a sentence for each party of a report's `usage`."""
    for name, usage in used.items():
        by_tokens = usage["input_tokens"] or usage["cached"]
        used_text = tokens_text(usage) if by_tokens else f"{usage['replies']:,} requests"
        line = f"Used by {name}: {used_text}"
        if usage["cost"] is not None:
            line += f", costing {usage['cost']:,.4f}"
            if usage["unpriced"]:
                line += f" without {usage['unpriced']:,} unpriced replies"
        if usage["cached"]:
            line += f"; {usage['cached']:,} of {usage['replies']:,} replies came from the cache"
        yield f"{line}."
