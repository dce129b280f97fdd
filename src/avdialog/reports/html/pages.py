"""The report page with its plots. All text in it is escaped."""

import json
import re
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from avdialog.reports.chance import chance_notes
from avdialog.reports.conditions import conditions
from avdialog.reports.contradictions import MARK
from avdialog.reports.html.breakdowns import breakdown_charts
from avdialog.reports.html.charts import curve_groups, score_charts
from avdialog.reports.html.items import ItemBrowserData
from avdialog.reports.html.media import CopiedMediaStore, LinkedMediaStore, RunMedia
from avdialog.reports.html.replies import OUTCOMES, failure_causes
from avdialog.reports.item_results import ReplyRow, replies_of
from avdialog.reports.legend import MARKS, USUAL_SCALE, describe, mid_sentence, shared_measure
from avdialog.reports.report import (
    CELL_LEGEND,
    DASH_LEGEND,
    between_run_tables,
    detail_cells,
    detail_terms,
    details_as_json,
    make_report,
    report_notes,
    report_terms,
    score_tables,
)
from avdialog.reports.run_media import Opener
from avdialog.reports.scoreboard import Scoreboard, ScoreboardRun, interval_text, value_text
from avdialog.scoring.figures import DetailTable

#: A longer name of a run is cut in the middle, where it stands beside each score.
_NAME_START, _NAME_END = 16, 16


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
        sections.append(_benchmark_section(board, runs))
    page = render(
        "report.html",
        sections=sections,
        outcomes=OUTCOMES,
        data=_script_json(browser.as_json()),
        beside=beside,
        linked=linked,
        usual_scale=USUAL_SCALE,
        cell_legend=f"{CELL_LEGEND} {DASH_LEGEND}",
        nonce=secrets.token_hex(16),
    )
    beside.write_page(page, media_missing=media_missing)


def _benchmark_section(board: Scoreboard, runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    results, charts = [entry.result for entry in board.entries], score_charts(board)
    with_chance = (charts.leading, *charts.plotted.values())
    labels = {row.name: row.label for rows in with_chance for row in rows}
    absent = (name for name in board.benchmark.task_names if name not in board.tasks())
    between = between_run_tables(results)
    used = {
        "*": any(line.is_partial for line in charts.lines),
        MARK: any(line.is_contradicted for line in charts.lines),
        **{m: any(m in line.chance_text for line in charts.lines if line.score) for m in "≈≥"},
    }
    return {
        "board": board,
        "runs": runs,
        "short_names": [_shortened(entry.label) for entry in board.entries],
        "differences": board.differences_in_words(),
        "charts": charts,
        "measure": mid_sentence(shared_measure(board.benchmark, board.tasks())),
        "not_run": [describe(board.benchmark, name).heading for name in absent],
        "marks": {mark: meaning for mark, meaning in MARKS.items() if used.get(mark)},
        "chance_notes": list(chance_notes(results, labels)),
        "breakdowns": breakdown_charts(board),
        "curves": list(curve_groups(board)),
        "between": _details(between),
        "between_terms": detail_terms(results[0], details_as_json(between)).items(),
    }


def _shortened(name: str) -> str:
    is_long = len(name) > _NAME_START + _NAME_END + 1
    return f"{name[:_NAME_START]}…{name[-_NAME_END:]}" if is_long else name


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
        "findings": report.explanation["opening"][1:] if report.explanation else [],
        "has_faults": any(reply.outcome not in ("right", "high", "unscored") for reply in replies),
        "conditions": [(c.label, c.text) for c in conditions(result.signature, result.benchmark)],
        "judges": [role for role, each in result.run.manifest.assessors.items() if each.judge],
        "terms": report_terms(report).items(),
        "cautions": cautions,
        "outcomes": _outcome_counts(replies),
        "causes": causes,
        "tables": score_tables(report),
        "details": _details(result.details),
        "notes": list(report_notes(report, aggregates=False)),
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


def with_code(text: str) -> Markup:
    """Escape a note, and set what it has between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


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
    environment.filters["with_code"] = with_code
    return environment.get_template(template).render(**values)
