"""The columns of a paper's table, and one model's cell in each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from avdialog.benchmarks.metric import Metric
from avdialog.benchmarks.paper_tables import PaperTable
from avdialog.benchmarks.registry import ANY_TABLE
from avdialog.reports.contradictions import MARK
from avdialog.reports.paper.models import ScoredModel
from avdialog.reports.report import score_title
from avdialog.reports.result import Score
from avdialog.scoring.figures import IntervalEstimate

PARTIAL = "*"
_KEY = re.compile(r"\b(\w+_\w+|[A-Z]{2,})\b")


@dataclass(frozen=True, order=True)
class Column:
    """One column. Columns sort in the order in which they stand."""

    order: tuple[Any, ...]
    group: str
    heading: str
    #: The score that it shows or breaks down.
    score: str
    is_breakdown: bool = field(default=False, compare=False)
    ranked: bool = field(default=True, compare=False)
    metric: Metric = field(default=Metric(""), compare=False)

    @property
    def remark(self) -> str:
        """What follows its heading: a unit, and whether it is approximate."""
        unit = "" if self.metric.unit == "points" else self.metric.unit
        words = ", ".join(filter(None, [unit, "approximate" if self.metric.approximate else ""]))
        return f" ({words})" if words else ""

    @property
    def arrow(self) -> str:
        return " ↓" if self.ranked and not self.metric.higher_is_better else ""

    @property
    def title(self) -> str:
        """Its heading where no group stands above it."""
        return ": ".join(filter(None, (self.group, self.heading))) + self.remark


@dataclass(frozen=True)
class Cell:
    """A score with its marks."""

    score: Score
    partial: bool
    contradicted: bool
    #: What identifies its items, where runs of one signature may have others.
    items: frozenset[str] = frozenset()
    best: bool = False

    @property
    def bounds(self) -> list[str]:
        """The ends of its confidence interval as text, if it has one."""
        ends = [end for end in (self.score.low, self.score.high) if end is not None]
        digits = 2 if all(abs(end) < 10 for end in ends) else 1  # seconds need the second
        return [f"{end:.{digits}f}" for end in ends]

    @property
    def marks(self) -> str:
        marks = [PARTIAL] if self.partial else []
        return " ".join([*marks, MARK] if self.contradicted else marks)


def as_score(estimate: IntervalEstimate) -> Score | None:
    return None if estimate.value is None else Score(estimate.value, estimate.low, estimate.high)


def model_cells(table: PaperTable, model: ScoredModel) -> Iterator[tuple[Column, Cell | None]]:
    """Yield a model's columns, without those of tasks that it was not given."""
    benchmark, tasks = model.benchmark, model.tasks

    def cell(name: str, score: Score | None, partial: bool | None, *items: Any) -> Cell | None:
        partial = model.is_partial(name) if partial is None else partial
        return None if score is None else Cell(score, partial, name in model.contradicted, *items)

    for place, (group, heading, source) in enumerate(table.sources()):
        if isinstance(source, str):
            if source in model.aggregates or model.task_of(source) in tasks:
                ranked, metric = source not in table.unranked, benchmark.get_metric(source)
                column = Column((place,), group, heading, source, False, ranked, metric)
                yield column, cell(source, model.score(source), None)
            continue
        for figure in (figure for result in model.results for figure in source(result)):
            name, order = figure.score, (place, *figure.order)
            ranked, metric = (
                figure.ranked and name not in table.unranked,
                benchmark.get_metric(name),
            )
            column = Column(
                order, figure.group or group, figure.heading, name, True, ranked, metric
            )
            yield column, cell(name, as_score(figure.estimate), figure.partial, figure.items)


def default_table(models: Sequence[ScoredModel]) -> PaperTable:
    """Return the table of a benchmark that declares none: its tasks, then its aggregates."""
    # Two files may define benchmarks of one name, so each model's own is read.
    declared = {name: t for m in models for name, t in m.benchmark.declared_tasks.items()}
    tasks = [name for name in declared if any(name in model.tasks for model in models)]
    described = {metric.name: metric for model in models for metric in model.benchmark.metrics}

    def exists(name: str) -> bool:
        return any(model.score(name) for model in models)

    def repeats_task(name: str) -> bool:
        if name != "overall" or len(declared) > 1:
            return False
        return all(model.score(name) in (None, model.score(tasks[0])) for model in models)

    columns: dict[str, Any] = {}

    def add(heading: str, name: str, source: Any) -> None:
        columns[f"{heading} ({name})" if heading in columns else heading] = source

    headings = {n: _title(n) if task.title == n else task.title for n, task in declared.items()}
    parts = dict.fromkeys(part for model in models for part in model.benchmark.display.parts)
    for name in tasks:
        shown = {_title(part): f"{name}.{part}" for part in parts if exists(f"{name}.{part}")}
        if len(declared) == 1 and (declared[name].title == name or name == ANY_TABLE):
            columns |= {"Score": name, **shown}
        else:
            add(headings[name], name, {"Score": name, **shown} if shown else name)
    headings |= {name: _title(name) for name in described}
    notes = []
    for name in dict.fromkeys(name for model in models for name in model.aggregates):
        if not repeats_task(name) and (name in described or exists(name)):
            add(_title(name), name, name)
            if name in described and (words := described[name].description.rstrip(".")):
                # A description may name scores by their keys.
                words = _KEY.sub(lambda key: headings.get(key[0], key[0]), words)
                notes.append(f"{_title(name)}: {words}.")
    return PaperTable("Scores", columns, " ".join(notes))


def _title(name: str) -> str:
    """Return the heading of a score that has only a name.

    >>> _title("weighted_f1"), _title("quiet_room")
    ('Weighted F1', 'Quiet room')
    """
    return re.sub(r"\bf1\b", "F1", score_title(name))
