"""The report page with its plots, and the dataset gallery. All text in them is escaped."""

import json
import math
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from avdialog.base.errors import MediaError
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import ChanceLevel
from avdialog.benchmarks.views import ReferenceView
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.reports.html.breakdowns import breakdown_charts
from avdialog.reports.html.items import ItemBrowserData
from avdialog.reports.html.media import CopiedMediaStore, LinkedMediaStore, PageMediaStore, RunMedia
from avdialog.reports.html.replies import OUTCOMES, failure_causes
from avdialog.reports.item_results import ReplyRow, replies_of
from avdialog.reports.report import (
    between_run_tables,
    detail_cells,
    detail_title,
    details_as_json,
    make_report,
    report_notes,
    score_tables,
)
from avdialog.reports.result import Score
from avdialog.reports.run_media import Opener
from avdialog.reports.scoreboard import Scoreboard, ScoreboardRun, interval_text, value_text
from avdialog.scoring.figures import DetailTable

#: A curve's area within its picture.
_LEFT, _RIGHT, _TOP, _BOTTOM = 36, 430, 10, 190
_RUN_OFFSET = 7
#: The fields of an `IntervalEstimate` that has an interval.
_Point = Mapping[str, Any]


def write_report(
    boards: Sequence[Scoreboard], files: Mapping[str, Sequence[Opener]], path: Path
) -> None:
    """Write the report page. `files` gives by run folder the places to look for its media."""
    beside, linked, browser = CopiedMediaStore(path), LinkedMediaStore(), ItemBrowserData()
    sections, media_missing = [], False
    for board in boards:
        runs = []
        for entry in board.entries:
            result = entry.result
            store = beside if result.run.manifest.data.source.redistributable else linked
            media = RunMedia(result, files[entry.folder], store)
            runs.append(_run_section(entry, media, browser))
            media_missing |= media.incomplete
        sections.append(
            {
                "board": board,
                "runs": runs,
                "differences": list(board.differences()),
                **_score_charts(board),
                "breakdowns": breakdown_charts([entry.result for entry in board.entries]),
                "curves": list(_curves(board)),
                "between": _details(between_run_tables([entry.result for entry in board.entries])),
            }
        )
    page = render(
        "report.html",
        sections=sections,
        outcomes=OUTCOMES,
        data=_script_json({**browser.as_json(), "outcomes": OUTCOMES}),
        beside=beside,
        linked=linked,
        nonce=secrets.token_hex(16),
    )
    beside.write_page(page, media_missing=media_missing)


def write_gallery(
    benchmark: Benchmark, dataset: Dataset, shown: Mapping[str, Sequence[Item]], page: Path
) -> None:
    """Write `page`, with its media in a folder beside it if that may be redistributed."""
    beside = CopiedMediaStore(page)
    store = beside if dataset.source.redistributable else LinkedMediaStore()
    cards = {
        task: [_card(benchmark, dataset, item, store) for item in items]
        for task, items in shown.items()
    }
    media_missing = any(card.error for some in cards.values() for card in some)
    text = render("gallery.html", dataset=dataset, cards=cards)
    beside.write_page(text, media_missing=media_missing)


def _run_section(entry: ScoreboardRun, media: RunMedia, browser: ItemBrowserData) -> dict[str, Any]:
    result, report = entry.result, make_report(entry.result)
    replies = list(replies_of(result))
    causes = failure_causes(replies)
    number, cautions = browser.add(entry, replies, causes, media)
    return {
        "number": number,
        "entry": entry,
        "report": report,
        "restricted": not result.run.manifest.data.source.redistributable,
        "cautions": cautions,
        "outcomes": _outcome_counts(replies),
        "causes": causes,
        "tables": score_tables(report),
        "details": _details(result.details),
        "notes": list(report_notes(report)),
    }


def _outcome_counts(replies: Sequence[ReplyRow]) -> dict[str, int]:
    counts = Counter(reply.outcome for reply in replies if not reply.in_arm)
    return {name: counts[name] for name in OUTCOMES if counts[name]}


def _details(details: Mapping[str, DetailTable]) -> list[dict[str, Any]]:
    return [
        {**detail, "cells": detail_cells(detail)} for detail in details_as_json(details).values()
    ]


def _script_json(value: Any) -> Markup:
    """Return JSON that is safe inside a script element."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))


@dataclass(frozen=True)
class _Card:
    item: Item
    prompt: str
    reference: ReferenceView | None
    media: list[dict[str, Any]]
    error: str | None


def _card(benchmark: Benchmark, dataset: Dataset, item: Item, store: PageMediaStore) -> _Card:
    reference = benchmark.get_task(item.task).reference_view(item) if item.hidden else None
    highlights = reference.marks if reference else ()
    media, error = [], None
    try:
        files = dataset.files(item)
        for column in benchmark.schema.media:
            for position, file in enumerate(files[column.name]):
                here = column.name, position
                marks = [m for m in highlights if (m.column, m.position) == here]
                media.append(
                    {
                        "kind": column.kind,
                        "hidden": column.hidden,
                        "url": store.address(column.kind, file),
                        "number": position if len(files[column.name]) > 1 else None,
                        "chosen": any(mark.box is None for mark in marks),
                        "boxes": [mark for mark in marks if mark.box],
                    }
                )
    except MediaError as caught:
        error = str(caught)
    return _Card(item, benchmark.get_task(item.task).prompt(item), reference, media, error)


@dataclass(frozen=True)
class _ChartRow:
    """One score in a chart, with each run's value and chance level."""

    name: str
    label: str
    scores: Sequence[Score | None]
    #: Each run's chance level, which depends on its own items and rules.
    chance_levels: Sequence[ChanceLevel | None]

    @property
    def chance_texts(self) -> list[str]:
        """The chance level as text: one for each run if they differ, and otherwise one in all."""
        texts = [_chance_text(chance) for chance in self.chance_levels]
        scored = {t for t, s in zip(texts, self.scores, strict=True) if s}
        scored = scored or set(texts) - {"none"} or {"none"}
        return texts if len(scored) > 1 else list(scored)


def _chance_text(chance: ChanceLevel | None) -> str:
    if chance is None:
        return "none"
    return f"≈{chance.value:.0f}" if chance.sampled else f"{chance.value:.1f}"


def _score_charts(board: Scoreboard) -> dict[str, Any]:
    """Return the charts by title, the aggregates not on 0-100, and the chance levels' methods."""
    results = [entry.result for entry in board.entries]
    chances = [result.benchmark.chance_levels(result.inputs) for result in results]

    def row(name: str, among: Sequence[str] = ()) -> _ChartRow:
        label = board.label(name)
        if "." in name and len({other.partition(".")[0] for other in among}) == 1 < len(among):
            label = label.partition(": ")[2].capitalize()
        scores = [result.score(name) for result in results]
        return _ChartRow(name, label, scores, [levels.get(name) for levels in chances])

    benchmark_charts = board.charts()
    charted = {name for names in benchmark_charts.values() for name in names}
    rest = [name for name in board.aggregates() if name not in charted]
    headline = board.benchmark.display.headline
    ranges = {name: board.benchmark.get_metric(name) for name in rest}
    totals = [
        name
        for name, metric in ranges.items()
        if (name in headline or any(name in levels for levels in chances))
        and metric.low >= 0
        and metric.high == 100
    ]
    parts = (f"{task}.{part}" for task in board.tasks() for part in board.benchmark.display.parts)
    rest += [n for n in parts if n not in charted and any(result.score(n) for result in results)]
    groups = {"Summary": totals, **benchmark_charts, "Tasks": board.tasks()}
    charts = {heading: [row(n, names) for n in names] for heading, names in groups.items() if names}
    empty = [h for h in benchmark_charts if all(s is None for r in charts[h] for s in r.scores)]
    charts = {heading: rows for heading, rows in charts.items() if heading not in empty}
    methods: dict[str, dict[str, None]] = {}
    for chart_row in chain.from_iterable(charts.values()):
        for chance in filter(None, chart_row.chance_levels):
            methods.setdefault(chance.how, {})[chart_row.label] = None
    return {
        "charts": charts,
        "empty": empty,
        "others": [row(name) for name in rest if name not in totals],
        "chance_levels": methods,
    }


@dataclass(frozen=True)
class _Curve:
    """A line plot of one column of a detail table, in SVG coordinates."""

    title: str
    #: The x of each column's label, and the y of each tick's.
    columns: list[tuple[str, float]]
    ticks: list[tuple[int, float]]
    #: By the run's index, each point: its x, the y of its value, low and high, and its tooltip.
    lines: dict[int, list[tuple[float, float, float, float, str]]]
    edges: tuple[int, int] = _LEFT, _RIGHT


def _curves(board: Scoreboard) -> Iterator[_Curve]:
    """Yield a curve for each column of each detail's plotted rows, with a line for each run."""
    points: dict[str, dict[int, dict[str, _Point]]] = {}
    for index, entry in enumerate(board.entries):
        for detail in entry.result.details.values():
            for name in detail.plotted:
                for column, figure in detail.rows[name].items():
                    if figure.low is not None:
                        heading = f"{detail.title}: {detail_title(column).replace('_', ' ')}"
                        points.setdefault(heading, {}).setdefault(index, {})[name] = vars(figure)
    return (_curve(heading, runs) for heading, runs in points.items())


def _curve(heading: str, runs: Mapping[int, Mapping[str, _Point]]) -> _Curve:
    figures = [figure for points in runs.values() for figure in points.values()]
    # From zero, so that a small difference looks small.
    least = 20 * math.floor(min(0, *(point["low"] for point in figures)) / 20)
    most = 20 * math.ceil(max(1, *(point["high"] for point in figures)) / 20)
    names = list(dict.fromkeys(name for points in runs.values() for name in points))
    if len(runs) > 1:  # one may have lengths or turns that another lacks
        names.sort(key=lambda name: [int(word) for word in name.split() if word.isdecimal()])
    step = (_RIGHT - _LEFT) / len(names)
    xs = {name: round(_LEFT + (number + 0.5) * step, 1) for number, name in enumerate(names)}

    def y(value: float) -> float:
        return round(_BOTTOM - (value - least) / (most - least) * (_BOTTOM - _TOP), 1)

    lines = {
        index: [
            (
                xs[name] + _RUN_OFFSET * (number - (len(runs) - 1) / 2),
                *(y(point["value"]), y(point["low"]), y(point["high"])),
                name + ": {value:.1f} ({low:.1f} to {high:.1f}), n={n}".format_map(point),
            )
            for name, point in points.items()
        ]
        for number, (index, points) in enumerate(runs.items())
    }
    return _Curve(heading, list(xs.items()), [(n, y(n)) for n in range(least, most + 1, 20)], lines)


def render(template: str, **values: Any) -> str:
    """Fill in one of the pages' templates, escaping all text."""
    environment = Environment(
        loader=PackageLoader("avdialog.reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"value_text": value_text, "interval_text": interval_text}
    return environment.get_template(template).render(**values)
