"""Putting the page together."""

import json
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from avdialog.results.details import Details, between_runs, detail_cells
from avdialog.results.page import plots
from avdialog.results.page.causes import causes_of
from avdialog.results.page.items import Catalogue
from avdialog.results.page.media import Opener, RunMedia
from avdialog.results.page.replies import OUTCOMES, Reply, replies_of
from avdialog.results.playable import Beside, Linked
from avdialog.results.report import notes, score_tables
from avdialog.results.scoreboard import Entry, Scoreboard
from avdialog.results.templating import render


def write_report(
    boards: Sequence[Scoreboard], files: Mapping[str, Sequence[Opener]], path: Path
) -> None:
    """`files` are, by each run's folder, the places in which to look for its media."""
    beside, linked, catalogue = Beside(path), Linked(), Catalogue()
    sections, lacks_media = [], False
    for board in boards:
        runs = []
        for entry in board.entries:
            made = entry.report.made_from
            store = beside if made.run.manifest.data.source.redistributable else linked
            media = RunMedia(made, files[entry.folder], store)
            runs.append(_run(entry, media, catalogue))
            lacks_media |= media.incomplete
        sections.append(
            {
                "board": board,
                "runs": runs,
                "differences": list(board.differences()),
                **plots.score_charts(board),
                "curves": list(plots.curves(board)),
                "between": _details(between_runs([entry.report for entry in board.entries])),
            }
        )
    page = render(
        "report.html",
        sections=sections,
        outcomes=OUTCOMES,
        data=_script_text({**catalogue.as_json(), "outcomes": OUTCOMES}),
        beside=beside,
        linked=linked,
        nonce=secrets.token_hex(16),
    )
    beside.write_page(page, lacks_media=lacks_media)


def _run(entry: Entry, media: RunMedia, catalogue: Catalogue) -> dict[str, Any]:
    report, made = entry.report, entry.report.made_from
    replies = list(replies_of(made))
    causes = causes_of(replies)
    number, cautions = catalogue.add(entry, replies, causes, media)
    return {
        "number": number,
        "entry": entry,
        "report": report,
        "restricted": not made.run.manifest.data.source.redistributable,
        "cautions": cautions,
        "outcomes": _outcomes(replies),
        "causes": causes,
        "tables": score_tables(report),
        "details": _details(report["details"]),
        "notes": list(notes(report)),
    }


def _outcomes(replies: Sequence[Reply]) -> dict[str, int]:
    counts = Counter(reply.outcome for reply in replies if not reply.in_arm)
    return {name: counts[name] for name in OUTCOMES if counts[name]}


def _details(details: Details) -> list[dict[str, Any]]:
    return [{**detail, "cells": detail_cells(detail)} for detail in details.values()]


def _script_text(value: Any) -> Markup:
    """JSON that no text inside it can end the script element of."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))
