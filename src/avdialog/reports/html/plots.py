"""What the page plots: scores against their floors, and curves."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.benchmarks.views import ChanceLevel
from avdialog.reports.scoreboard import Scoreboard, ScoreboardCell
from avdialog.reports.tables import detail_title

#: A curve's area within its picture.
LEFT, RIGHT, TOP, BOTTOM = 36, 430, 10, 190
_APART = 7


@dataclass(frozen=True)
class ChartRow:
    label: str
    #: Each run's. Its floor is of its own items and rules.
    scores: Sequence[ScoreboardCell]
    floors: Sequence[ChanceLevel | None]

    @property
    def floor_texts(self) -> list[str]:
        """One, unless the runs' floors differ."""
        texts = [_floor_text(floor) for floor in self.floors]
        scored = {t for t, s in zip(texts, self.scores, strict=True) if s.value is not None}
        scored = scored or set(texts) - {"none"} or {"none"}
        return texts if len(scored) > 1 else list(scored)


def _floor_text(floor: ChanceLevel | None) -> str:
    if floor is None:
        return "none"
    return f"≈{floor.value:.0f}" if floor.sampled else f"{floor.value:.1f}"


@dataclass(frozen=True)
class Curve:
    title: str
    #: Each label with its x, and each with its y.
    columns: list[tuple[str, float]]
    ticks: list[tuple[int, float]]
    #: By the run's place: each point's x, the y of its value, low and high, and its words.
    lines: dict[int, list[tuple[float, float, float, float, str]]]
    edges: tuple[int, int] = LEFT, RIGHT


def score_charts(board: Scoreboard) -> dict[str, Any]:
    """The charts by title, the aggregates that are not on 0-100, and how the floors were found."""
    workings = [entry.report.made_from for entry in board.entries]
    floors = [made.benchmark.floors(made.inputs) for made in workings]

    def row(name: str, among: Sequence[str] = ()) -> ChartRow:
        label = board.label(name)
        if "." in name and len({each.partition(".")[0] for each in among}) == 1 < len(among):
            label = label.partition(": ")[2].capitalize()
        scores = [entry.score(name) for entry in board.entries]
        return ChartRow(label, scores, [found.get(name) for found in floors])

    own = board.charts()
    charted = {name for names in own.values() for name in names}
    rest = [name for name in board.aggregates() if name not in charted]
    totals = [n for n in rest if n in board.benchmark.headline or any(n in f for f in floors)]
    every = {"Summary": totals, **own, "Tasks": board.tasks()}
    charts = {heading: [row(n, names) for n in names] for heading, names in every.items() if names}
    empty = [h for h in own if all(s.value is None for r in charts[h] for s in r.scores)]
    how: dict[str, dict[str, None]] = {}
    for each in (each for heading in charts if heading not in empty for each in charts[heading]):
        for floor in filter(None, each.floors):
            how.setdefault(floor.how, {})[each.label] = None
    return {
        "charts": {heading: rows for heading, rows in charts.items() if heading not in empty},
        "empty": empty,
        "others": [row(name) for name in rest if name not in totals],
        "floors": how,
    }


def curves(board: Scoreboard) -> Iterator[Curve]:
    """One for each column of each detail's plotted rows, with a line for each run."""
    found: dict[str, dict[int, dict[str, Mapping[str, Any]]]] = {}
    for place, entry in enumerate(board.entries):
        for detail in entry.report["details"].values():
            for name in detail["plotted"]:
                for column, figure in detail["rows"][name].items():
                    if figure["low"] is not None:
                        heading = f"{detail['title']}: {detail_title(column).replace('_', ' ')}"
                        found.setdefault(heading, {}).setdefault(place, {})[name] = figure
    return (_curve(heading, runs) for heading, runs in found.items())


def _curve(heading: str, runs: Mapping[int, Mapping[str, Mapping[str, Any]]]) -> Curve:
    figures = [figure for points in runs.values() for figure in points.values()]
    # From zero, so that a small difference looks small.
    least = 20 * math.floor(min(0, *(each["low"] for each in figures)) / 20)
    most = 20 * math.ceil(max(1, *(each["high"] for each in figures)) / 20)
    names = list(dict.fromkeys(name for points in runs.values() for name in points))
    if len(runs) > 1:  # one may have lengths or turns that another lacks
        names.sort(key=lambda name: [int(word) for word in name.split() if word.isdecimal()])
    step = (RIGHT - LEFT) / len(names)
    xs = {name: round(LEFT + (number + 0.5) * step, 1) for number, name in enumerate(names)}

    def y(value: float) -> float:
        return round(BOTTOM - (value - least) / (most - least) * (BOTTOM - TOP), 1)

    lines = {
        place: [
            (
                xs[name] + _APART * (number - (len(runs) - 1) / 2),
                *(y(each["value"]), y(each["low"]), y(each["high"])),
                name + ": {value:.1f} ({low:.1f} to {high:.1f}), n={n}".format_map(each),
            )
            for name, each in points.items()
        ]
        for number, (place, points) in enumerate(runs.items())
    }
    return Curve(heading, list(xs.items()), [(n, y(n)) for n in range(least, most + 1, 20)], lines)
