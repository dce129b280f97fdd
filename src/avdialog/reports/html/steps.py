"""A sweep's page: its one table, and each score over training steps with its interval."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from avdialog.base.writers import write_text
from avdialog.benchmarks.metric import ChanceLevel
from avdialog.reports.chance import chance_levels, is_bound
from avdialog.reports.conditions import conditions
from avdialog.reports.html.pages import render
from avdialog.reports.legend import describe, explanation
from avdialog.reports.overview import BenchmarkRuns, Overview, OverviewRun, split_interval
from avdialog.reports.overwrite import check_page_path
from avdialog.reports.result import Score

#: A plot's area within its picture.
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 430, 10, 170
#: The room of each model that has no step, and of them all beside curves.
_SLOT, _SLOTS = 26, 130
_SERIES_OFFSET, _MOST_OFFSET = 4, 16


@dataclass(frozen=True)
class _Point:
    """A score in SVG coordinates."""

    x: float
    y: float
    #: The ends of its interval, if it has one.
    ends: tuple[float, float] | None
    #: Whether it is complete and can be ranked with the others, and so lies on the line.
    is_joined: bool
    is_contradicted: bool
    tooltip: str


@dataclass(frozen=True)
class _Plot:
    """One score's plot."""

    title: str
    description: str
    x_ticks: list[tuple[str, float]]
    y_ticks: list[tuple[str, float]]
    #: Where the steps end, and the models without one begin.
    divider: float
    #: The y of the chance level, and of the end of its range.
    chance: tuple[float, float] | None
    #: By the place of a curve or a model in the legend.
    points: dict[int, list[_Point]]
    #: The stretches of each curve's line, which a run with no sound score interrupts.
    lines: list[tuple[int, list[_Point]]]
    area: tuple[int, int, int, int] = _LEFT, _RIGHT, _TOP, _BOTTOM


def write_step_page(overview: Overview, path: Path) -> None:
    """Write the page, which needs no script, media or network."""
    check_page_path(path)
    lines = dict.fromkeys(map(_line, sorted(overview.runs, key=lambda run: run.step is None)))
    places = {line: place for place, line in enumerate(lines)}
    sections: list[dict[str, Any]] = []
    for each in overview.benchmarks:
        result = each.result
        chances = chance_levels(result) if result else {}
        names = _plotted(each)
        stated = conditions(result.signature, result.benchmark) if result else []
        sections.append(
            {
                "runs": each,
                "title": result.benchmark.title if result else "",
                "description": result.benchmark.description if result else "",
                "plots": [_plot(each, name, places, chances.get(name)) for name in names],
                "cells": [list(row) for row in zip(*each.side_by_side(full=True), strict=True)],
                "chance_notes": list(each.chance_notes(names)),
                "conditions": [(each.label, each.text) for each in stated],
            }
        )
    cells = overview.cells(full=True)
    page = render(
        "sweep.html",
        overview=overview,
        cells=cells,
        split_interval=split_interval,
        legend=list(overview.legend([*cells, *(row for s in sections for row in s["cells"])])),
        places=places,
        sections=sections,
    )
    write_text(path, page)


def _plotted(benchmark: BenchmarkRuns) -> list[str]:
    """Return the scores to plot, headline first, without a sole task that only repeats that."""
    headline = [name for name in benchmark.headline() if name in benchmark.scores]
    rest = [name for name in benchmark.scores if name not in headline]
    if len(headline) == len(rest) == 1 and all(
        run.score(rest[0]) == run.score(headline[0]) for run in benchmark.runs
    ):
        return headline
    return [*headline, *rest]


def _line(run: OverviewRun) -> tuple[str, bool]:
    """Return the name of a run's entry in the legend, and whether that is a curve."""
    return (run.model, False) if run.step is None else (run.series, True)


def _plot(
    benchmark: BenchmarkRuns,
    name: str,
    places: Mapping[tuple[str, bool], int],
    chance: ChanceLevel | None,
) -> _Plot:
    scores = {run: score for run in benchmark.runs if (score := run.score(name))}
    top = 0.0 if not chance else chance.value if is_bound(chance) else chance.highest
    values = [v for s in scores.values() for v in (s.value, s.low, s.high) if v is not None]
    values += [chance.value, top] if chance else []
    # From zero, so that a small difference looks small.
    y_ticks = _ticks(min(0, *values), max(0, *values) or 1)

    def y(value: float) -> float:
        share = (value - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)

    xs, x_ticks, divider = _x_positions(benchmark.runs, places)

    def point(run: OverviewRun, score: Score) -> _Point:
        ends = None if score.low is None or score.high is None else (y(score.low), y(score.high))
        is_joined = not run.is_incomplete and run not in benchmark.differences
        step = "" if run.step is None else f", step {run.step:,}"
        tooltip = f"{run.model}{step}: {benchmark.cell(run, name)}"
        return _Point(xs[run], y(score.value), ends, is_joined, run.is_contradicted(name), tooltip)

    by_place: dict[int, list[_Point | None]] = {}
    for run in sorted(benchmark.runs, key=lambda run: run.step or 0):
        drawn = point(run, scores[run]) if run in scores else None
        by_place.setdefault(places[_line(run)], []).append(drawn)
    return _Plot(
        benchmark.title(name, full=True),
        _description(benchmark, name),
        x_ticks,
        [(f"{tick:,g}", y(tick)) for tick in y_ticks],
        divider,
        (y(chance.value), y(top)) if chance else None,
        {place: list(filter(None, some)) for place, some in sorted(by_place.items())},
        [(place, line) for place, some in by_place.items() for line in _stretches(some)],
    )


def _description(benchmark: BenchmarkRuns, name: str) -> str:
    result = benchmark.result
    return explanation(describe(result.benchmark, name)) if result else ""


def _stretches(points: Sequence[_Point | None]) -> Iterator[list[_Point]]:
    for is_joined, some in groupby(points, key=lambda point: bool(point and point.is_joined)):
        if is_joined and len(line := list(filter(None, some))) > 1:
            yield line


def _x_positions(
    runs: Sequence[OverviewRun], places: Mapping[tuple[str, bool], int]
) -> tuple[dict[OverviewRun, float], list[tuple[str, float]], float]:
    """Return each run's x, the ticks of the steps, and the x at which the steps end."""
    steps = sorted({run.step for run in runs if run.step is not None})
    curves = sum(is_curve for _, is_curve in places)
    others = len(places) - curves
    divider = _RIGHT - min(_SLOTS, _SLOT * others) if steps else _LEFT
    offset = min(_SERIES_OFFSET, _MOST_OFFSET / max(1, curves))

    def x(step: float) -> float:
        share = (step - steps[0]) / (steps[-1] - steps[0]) if len(steps) > 1 else 0.5
        return round(_LEFT + _SLOT + share * (divider - _LEFT - 2 * _SLOT), 1)

    xs = {}
    for run in runs:
        place = places[_line(run)]
        if run.step is None:
            xs[run] = round(divider + (place - curves + 0.5) * (_RIGHT - divider) / others, 1)
        else:  # a little apart, so that no interval hides another
            xs[run] = round(x(run.step) + offset * (place - (curves - 1) / 2), 1)
    ticks = [float(step) for step in steps]
    if any(x(b) - x(a) < 7 * len(f"{steps[-1]:,}") + 6 for a, b in pairwise(steps)):
        ticks = [
            t for t in _ticks(steps[0], steps[-1]) if steps[0] <= t <= steps[-1] and t % 1 == 0
        ]
    return xs, [(f"{tick:,.0f}", x(tick)) for tick in ticks], divider


def _ticks(low: float, high: float) -> list[float]:
    """Return at most seven round numbers that span a range.

    >>> _ticks(0, 100), _ticks(0, 0.7)[-1], _ticks(-3, 41)
    ([0, 20, 40, 60, 80, 100], 0.8, [-10, 0, 10, 20, 30, 40, 50])
    """
    least = (high - low) / 5
    power = 10 ** math.floor(math.log10(least))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= least * (1 - 1e-9))
    ends = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    return [round(number * step, 12) for number in range(ends[0], ends[1] + 1)]
