"""Reports as one page that opens offline."""

import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.results.details import Details, between_runs, detail_cells, title
from avdialog.results.report import notes, score_tables
from avdialog.results.streams import Stream
from avdialog.results.templating import render
from avdialog.results.usage import usage_lines

#: The plot's area within its picture.
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 430, 14, 190


@dataclass(frozen=True)
class _Plot:
    title: str
    #: Each point's label, x, and the y of its value, low and high.
    points: list[tuple[str, float, float, float, float]]
    #: Each label with its y.
    ticks: list[tuple[int, float]]


def render_page(
    reports: Mapping[str, Mapping[str, Any]], streams: Mapping[str, Mapping[str, Sequence[Stream]]]
) -> str:
    """`streams` are by run, as `reports` are, and then by task."""
    runs = [
        {
            "report": report,
            "tables": score_tables(report),
            "details": _details(report["details"]),
            "notes": [*notes(report), *usage_lines(report["usage"])],
            "streams": streams.get(name, {}),
        }
        for name, report in reports.items()
    ]
    between = _details(between_runs(reports.values()))
    values = {"left": _LEFT, "right": _RIGHT, "nonce": secrets.token_hex(16)}
    return render("report.html", runs=runs, between=between, **values)


def _details(details: Details) -> list[dict[str, Any]]:
    return [
        {**detail, "cells": detail_cells(detail), "plots": list(_plots(detail))}
        for detail in details.values()
    ]


def _plots(detail: Mapping[str, Any]) -> Iterator[_Plot]:
    """One for each column of the plotted rows."""
    rows = {name: detail["rows"][name] for name in detail["plotted"]}
    step = (_RIGHT - _LEFT) / max(len(rows), 1)
    for column in dict.fromkeys(name for row in rows.values() for name in row):
        figures = [
            (name, _LEFT + (number + 0.5) * step, row[column])
            for number, (name, row) in enumerate(rows.items())
            if row.get(column, {}).get("low") is not None
        ]
        if figures:
            # From zero, so that a small difference looks small.
            least = 20 * math.floor(min(0, *(each["low"] for *_, each in figures)) / 20)
            most = 20 * math.ceil(max(1, *(each["high"] for *_, each in figures)) / 20)

            def y(value: float, least: int = least, most: int = most) -> float:
                return round(_BOTTOM - (value - least) / (most - least) * (_BOTTOM - _TOP), 1)

            points = [
                (name, round(x, 1), y(each["value"]), y(each["low"]), y(each["high"]))
                for name, x, each in figures
            ]
            yield _Plot(title(column), points, [(n, y(n)) for n in range(least, most + 1, 20)])
