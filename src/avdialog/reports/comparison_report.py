"""The public dict of a comparison, and its text."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from types import MappingProxyType
from typing import Any

from avdialog.reports.compare import Comparison, Difference
from avdialog.reports.decision_text import decision_lines
from avdialog.reports.legend import term_lines, terms
from avdialog.reports.report import DASH_LEGEND, PrintableDict, align_table, score_title
from avdialog.reports.result import score_fields
from avdialog.scoring.statistics import score_name

_ITEMS_LISTED = 3
_LONGEST_VALUE = 200
_VERDICTS = {"first": "worse", "second": "better", None: ""}


class RunComparison(PrintableDict):
    """The object that `compare --json` prints. `str()` gives the tables."""

    #: What its scores are, by their labels. A copy has none.
    meanings: Mapping[str, str] = MappingProxyType({})

    def _blocks(self) -> list[list[str]]:
        first, second = self["runs"]
        sources = " | ".join(dict.fromkeys(run["source"] for run in self["runs"]))
        heading = [f"First:  {first['model']}", f"Second: {second['model']}", f"Data:   {sources}"]
        cells = _difference_tables(self)
        dash = [DASH_LEGEND] if any("-" in row for table in cells for row in table) else []
        notes = [f"- {note}" for note in (*_legend(self), *dash, *self["notes"])]
        tables = map(align_table, cells)
        decision = list(decision_lines(self["decision"])) if "decision" in self else []
        changes = _setting_lines(self), _flipped_lines(self)
        return [heading, *tables, term_lines(self.meanings), *changes, notes, decision]


def make_comparison_report(comparison: Comparison) -> RunComparison:
    """Return the public dict of a comparison."""
    results = comparison.first, comparison.second
    compared = RunComparison(
        benchmark=comparison.first.benchmark.name,
        runs=[
            {
                "model": result.model,
                "source": result.source,
                "signature": str(result.signature),
                "complete": result.complete,
            }
            for result in results
        ],
        complete=all(result.complete for result in results),
        level=comparison.level,
        tasks={
            name: {
                **_as_json(task.score),
                "items": task.items,
                "groups": task.groups,
                "parts": {part: _as_json(each) for part, each in task.parts.items()},
                "reason": task.reason,
            }
            for name, task in comparison.tasks.items()
        },
        summary={name: _as_json(each) for name, each in comparison.aggregates.items()},
        settings=[asdict(each) for each in comparison.settings],
        flipped={task: asdict(items) for task, items in comparison.flipped.items()},
        different=any(each.different for _, each in comparison.differences()),
        lost=dict(comparison.lost),
        notes=list(comparison.notes),
    )
    labels: dict[str, str] = {}
    for task, row in compared["tasks"].items():
        labels |= {name: name for name in (task, *(f"{task}.{part}" for part in row["parts"]))}
    summary = compared["summary"].items()
    labels |= {name: score_title(name) for name, row in summary if row["difference"] is not None}
    compared.meanings = terms(comparison.first.benchmark, labels)
    return compared


def _as_json(difference: Difference) -> dict[str, Any]:
    return {
        "first": difference.first,
        "second": difference.second,
        **score_fields(difference.change, "difference"),
        "different": difference.different,
        "better": difference.better,
    }


def _legend(compared: Mapping[str, Any]) -> list[str]:
    """Return the notes that explain the tables."""
    level = compared["level"]
    together = ", so that all hold together at 95%" if level > 95 else ""
    notes = [
        f"A difference is second minus first. Each interval is at {level:.4g}%{together}.",
        "A row with no verdict is not shown to differ, nor to be equal.",
    ]
    if "decision" in compared:
        notes.append(
            "For the margin, an interval also allows for rare failures that no item showed."
        )
    return notes


def _difference_tables(compared: Mapping[str, Any]) -> list[list[list[str]]]:
    """Return the cells of the task and aggregate tables, each with its header first."""
    header = ["First", "Second", "Difference", "Interval", "Second is"]
    tasks = [["Task", *header, "Items"]]
    for task, row in compared["tasks"].items():
        tasks.append([task, *_cells(row), str(row["items"])])
        tasks += [[f"{task}.{name}", *_cells(part), ""] for name, part in row["parts"].items()]
    summary = [["Summary", *header]]
    for name, row in compared["summary"].items():
        if row["difference"] is not None:
            summary.append([score_title(name), *_cells(row)])
    return [cells for cells in (tasks, summary) if len(cells) > 1]


def _cells(row: Mapping[str, Any]) -> list[str]:
    span = "-" if row["low"] is None else f"{row['low']:+z6.2f} to {row['high']:+z6.2f}"
    scores = (_number(row[side], "z.2f") for side in ("first", "second"))
    return [*scores, _number(row["difference"], "+z.2f"), span, _VERDICTS[row["better"]]]


def _number(value: float | None, form: str) -> str:
    if value is None:
        return "-"
    return format(value, form.replace("z.2f", "d") if isinstance(value, int) else form)


def _setting_text(value: Any) -> str:
    plain = isinstance(value, str) and value.isprintable() and value
    text = plain or ("none" if value is None else json.dumps(value, ensure_ascii=False))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _setting_lines(compared: Mapping[str, Any]) -> list[str]:
    if not compared["settings"]:
        return ["The runs differ in no recorded setting."]
    lines = (
        f"  {row['name']}: {_setting_text(row['first'])} -> {_setting_text(row['second'])}"
        for row in compared["settings"]
    )
    return ["Settings that differ", *lines]


def _flipped_lines(compared: Mapping[str, Any]) -> list[str]:
    lines, truncated = [], False
    for task, flipped in compared.get("flipped", {}).items():
        name = score_name(task, flipped["measure"])
        for direction in ("worse", "better"):
            if items := flipped[direction]:
                listed = ", ".join(map(_item_text, items[:_ITEMS_LISTED]))
                if len(items) > _ITEMS_LISTED:
                    listed, truncated = f"{listed}, ...", True
                lines.append(f"  {name}, {len(items)} {direction}: {listed}")
    heading = "Items that changed, the largest change first"
    if truncated:
        heading += " (--json has them all)"
    return [heading, *lines] if lines else []


def _item_text(item: Mapping[str, Any]) -> str:
    if item["first"] is None or item["second"] is None:
        return str(item["key"])
    return f"{item['key']} ({item['first']:.3g} -> {item['second']:.3g})"
