"""Rendering the report page and the dataset gallery from `templates/`, with all text escaped."""

import json
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from avdialog.base.errors import MediaError
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.views import ReferenceView
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.reports.html import plots
from avdialog.reports.html.items import ItemBrowserData
from avdialog.reports.html.media import (
    CopiedMediaStore,
    LinkedMediaStore,
    Opener,
    PageMediaStore,
    RunMedia,
)
from avdialog.reports.html.replies import OUTCOMES, ReplyRow, failure_causes, replies_of
from avdialog.reports.report import make_report, report_notes, score_tables
from avdialog.reports.scoreboard import Scoreboard, ScoreboardRun, interval_text, value_text
from avdialog.reports.tables import between_run_tables, detail_cells, details_as_json
from avdialog.scoring.figures import DetailTable


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("avdialog.reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"value_text": value_text, "interval_text": interval_text}
    return environment.get_template(template).render(**values)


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
                **plots.score_charts(board),
                "curves": list(plots.curves(board)),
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
    exhibit: ReferenceView | None
    media: list[dict[str, Any]]
    error: str | None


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
    beside.write_page(
        render("gallery.html", dataset=dataset, cards=cards), media_missing=media_missing
    )


def _card(benchmark: Benchmark, dataset: Dataset, item: Item, store: PageMediaStore) -> _Card:
    exhibit = benchmark.get_task(item.task).reference_view(item) if item.hidden else None
    highlights = exhibit.marks if exhibit else ()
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
    return _Card(item, benchmark.get_task(item.task).prompt(item), exhibit, media, error)
