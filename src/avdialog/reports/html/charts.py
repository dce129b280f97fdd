"""A report page's plots of scores beside their chance levels, and its curves."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.benchmarks.metric import ChanceLevel
from avdialog.reports.chance import chance_levels, chance_text
from avdialog.reports.legend import describe, explanation, plain_title, shared_measure
from avdialog.reports.report import detail_title
from avdialog.reports.result import Score
from avdialog.reports.scoreboard import Scoreboard
from avdialog.scoring.figures import IntervalEstimate

#: A curve's area within its picture.
_LEFT, _RIGHT, _TOP, _BOTTOM = 36, 430, 10, 190
_RUN_OFFSET, _MOST_OFFSET = 7, 42
#: The fields of an `IntervalEstimate` that has an interval.
_Point = Mapping[str, Any]


@dataclass(frozen=True)
class ChartLine:
    """One run's score, or why it has none."""

    score: Score | IntervalEstimate | None
    why_missing: str | None
    #: The items or replies behind the score.
    count: int
    is_partial: bool
    is_contradicted: bool = False
    #: It depends on the run's own items and rules.
    chance: ChanceLevel | None = None

    @property
    def chance_text(self) -> str:
        return chance_text(self.chance)


@dataclass(frozen=True)
class ChartRow:
    """One score in a chart, with a line for each run."""

    name: str
    label: str
    explanation: str
    lines: Sequence[ChartLine]
    #: The task whose items it links to, if any.
    task: str = ""

    @property
    def shared_reason(self) -> str | None:
        """Why no run has the score, if the reason is the same for all."""
        reasons = {line.why_missing for line in self.lines}
        return reasons.pop() if len(reasons) == 1 else None


@dataclass(frozen=True)
class ScoreCharts:
    """All the scores of one benchmark's runs."""

    #: The aggregates on other scales, if the first headline is one of them.
    leading: Sequence[ChartRow]
    #: By title, the scores that lie between 0 and 100.
    plotted: Mapping[str, Sequence[ChartRow]]
    others: Sequence[ChartRow]
    #: By title, why a chart of the benchmark's has no score at all.
    empty: Mapping[str, str]

    @property
    def lines(self) -> list[ChartLine]:
        rows = (row for rows in (self.leading, *self.plotted.values(), self.others) for row in rows)
        return [line for row in rows for line in row.lines]


def score_charts(board: Scoreboard) -> ScoreCharts:
    results, benchmark = [entry.result for entry in board.entries], board.benchmark
    is_shared = bool(shared_measure(benchmark, board.tasks()))

    def row(name: str, among: Sequence[str] = ()) -> ChartRow:
        info, task = describe(benchmark, name), name.partition(".")[0]
        label, said = info.heading, explanation(info, measure=not is_shared)
        if "." in name and len({other.partition(".")[0] for other in among}) == 1 < len(among):
            label = describe(benchmark, name.partition(".")[2]).title
        elif "." in name and len(among) > 1:  # one part of each task: its aggregate explains it
            label, said = describe(benchmark, task).heading, describe(benchmark, task).description
        lines = [
            ChartLine(
                entry.result.score(name),
                entry.result.why_missing(name),
                entry.result.scored_items(name),
                entry.is_partial(name),
                name in entry.result.contradicted,
                chance_levels(entry.result).get(name),
            )
            for entry in board.entries
        ]
        return ChartRow(name, label, said, lines, task if task in benchmark.task_names else "")

    own = board.charts()
    charted = {name for names in own.values() for name in names}
    rest = [name for name in board.aggregates() if name not in charted]
    totals = [
        name
        for name in dict.fromkeys([*benchmark.display.headline, *rest])
        if name in rest
        and (name in benchmark.display.headline or any(name in chance_levels(r) for r in results))
        and (metric := benchmark.get_metric(name)).low >= 0
        and metric.high == 100
    ]
    parts = (f"{task}.{part}" for task in board.tasks() for part in benchmark.display.parts)
    rest += [n for n in parts if n not in charted and any(result.score(n) for result in results)]
    groups = {"Summary": totals, **own, "Tasks": board.tasks()}
    charts = {heading: [row(n, names) for n in names] for heading, names in groups.items() if names}
    empty = {
        heading: charts.pop(heading)[-1].lines[0].why_missing or ""
        for heading in own
        if not any(line.score for each in charts[heading] for line in each.lines)
    }
    rest = [name for name in rest if name not in totals]
    headline = benchmark.display.headline
    leading = [name for name in headline if name in rest and headline[0] in rest]
    others = [row(name) for name in rest if name not in leading]
    return ScoreCharts(list(map(row, leading)), charts, others, empty)


@dataclass(frozen=True)
class Curve:
    """A line plot of one column of a detail table, in SVG coordinates."""

    title: str
    #: The x of each column's label, and the y of each tick's.
    columns: list[tuple[str, float]]
    ticks: list[tuple[int, float]]
    #: By the run's index, each point: its x, the y of its value, low and high, and its tooltip.
    lines: dict[int, list[tuple[float, float, float, float, str]]]
    edges: tuple[int, int] = _LEFT, _RIGHT


@dataclass(frozen=True)
class CurveGroup:
    """The curves of one detail table, and what they show."""

    title: str
    curves: Sequence[Curve]
    #: Each finding or note, with the indexes of the runs that have it.
    findings: Mapping[str, Sequence[int]]
    notes: Mapping[str, Sequence[int]]


def curve_groups(board: Scoreboard) -> Iterator[CurveGroup]:
    """Yield a curve for each column of each detail's plotted rows, with a line for each run."""
    details = [
        (index, detail)
        for index, entry in enumerate(board.entries)
        for detail in entry.result.details.values()
        if detail.plotted
    ]
    for title in dict.fromkeys(detail.title for _, detail in details):
        points: dict[str, dict[int, dict[str, _Point]]] = {}
        findings: dict[str, list[int]] = {}
        notes: dict[str, list[int]] = {}
        for index, detail in (each for each in details if each[1].title == title):
            for name in detail.plotted:
                for column, figure in detail.rows[name].items():
                    if figure.low is not None:
                        points.setdefault(column, {}).setdefault(index, {})[name] = vars(figure)
            if detail.finding:
                findings.setdefault(detail.finding, []).append(index)
            for note in detail.notes:
                notes.setdefault(note, []).append(index)
        curves = [_curve(_curve_title(column), runs) for column, runs in points.items()]
        if curves:
            yield CurveGroup(title, curves, findings, notes)


def _curve_title(column: str) -> str:
    title = re.sub("^minus ", "the difference from ", detail_title(column))
    return "All items" if column == "all" else plain_title(title)


def _curve(heading: str, runs: Mapping[int, Mapping[str, _Point]]) -> Curve:
    figures = [figure for points in runs.values() for figure in points.values()]
    # From zero, so that a small difference looks small.
    least = 20 * math.floor(min(0, *(point["low"] for point in figures)) / 20)
    most = 20 * math.ceil(max(1, *(point["high"] for point in figures)) / 20)
    names = list(dict.fromkeys(name for points in runs.values() for name in points))
    if len(runs) > 1:  # one may have lengths or turns that another lacks
        names.sort(key=lambda name: [int(word) for word in name.split() if word.isdecimal()])
    step = (_RIGHT - _LEFT) / len(names)
    xs = {name: round(_LEFT + (number + 0.5) * step, 1) for number, name in enumerate(names)}
    offset = min(_RUN_OFFSET, min(_MOST_OFFSET, step * 0.7) / len(runs))

    def y(value: float) -> float:
        return round(_BOTTOM - (value - least) / (most - least) * (_BOTTOM - _TOP), 1)

    lines = {
        index: [
            (
                round(xs[name] + offset * (number - (len(runs) - 1) / 2), 1),
                *(y(point["value"]), y(point["low"]), y(point["high"])),
                name + ": {value:.1f} ({low:.1f} to {high:.1f}), n={n}".format_map(point),
            )
            for name, point in points.items()
        ]
        for number, (index, points) in enumerate(runs.items())
    }
    return Curve(heading, list(xs.items()), [(n, y(n)) for n in range(least, most + 1, 20)], lines)
