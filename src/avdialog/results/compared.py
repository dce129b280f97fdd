"""A comparison of two runs, and its text."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from avdialog.base.progress import printable
from avdialog.results.details import title
from avdialog.results.tables import table

_ITEMS_LISTED = 3
_LONGEST_VALUE = 200
_VERDICTS = {"first": "worse", "second": "better", None: ""}


class Compared(dict[str, Any]):
    """The object that `compare --json` prints. `str()` gives the tables."""

    lower_is_better: frozenset[str] = frozenset()

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Of each task, each `TASK.PART` and each aggregate."""
        yield from _task_rows(self)
        yield from self["summary"].items()

    def __str__(self) -> str:
        first, second = self["runs"]
        sources = " | ".join(dict.fromkeys(run["source"] for run in self["runs"]))
        heading = [f"First:  {first['model']}", f"Second: {second['model']}", f"Data:   {sources}"]
        blocks = [
            heading,
            *map(table, difference_tables(self)),
            _settings(self),
            _flipped_lines(self),
        ]
        blocks.append([f"- {note}" for note in (*reading(self), *self["notes"])])
        return printable("\n\n".join("\n".join(block) for block in blocks if block))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def reading(compared: Mapping[str, Any]) -> list[str]:
    """How to read the tables."""
    level = compared["level"]
    together = ", so that all hold together at 95%" * (level > 95)
    return [
        f"A difference is second minus first. Each interval is at {level:.4g}%{together}.",
        "A row with no verdict is not shown to differ, nor to be equal.",
    ]


def difference_tables(compared: Mapping[str, Any]) -> list[list[list[str]]]:
    """The tasks, then the aggregates if there are any. Each has its header first."""
    header = ["First", "Second", "Difference", "Interval", "Second is"]
    tasks = [["Task", *header, "Items"]]
    for name, row in _task_rows(compared):
        tasks.append([name, *_cells(row), str(row.get("items", ""))])
    summary = [["Summary", *header]]
    for name, row in compared["summary"].items():
        if row["difference"] is not None:
            words = title(name).replace("_", " ")
            summary.append([words[0].upper() + words[1:], *_cells(row)])
    return [cells for cells in (tasks, summary) if len(cells) > 1]


def _task_rows(compared: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for task, row in compared["tasks"].items():
        yield task, row
        yield from ((f"{task}.{part}", own) for part, own in row["parts"].items())


def _cells(row: Mapping[str, Any]) -> list[str]:
    span = "-" if row["low"] is None else f"{row['low']:+z6.2f} to {row['high']:+z6.2f}"
    scores = (_number(row[side], "z.2f") for side in ("first", "second"))
    return [*scores, _number(row["difference"], "+z.2f"), span, _VERDICTS[row["better"]]]


def _number(value: float | None, form: str) -> str:
    if value is None:
        return "-"
    return format(value, form.replace("z.2f", "d") if isinstance(value, int) else form)


def setting_text(value: Any) -> str:
    plain = isinstance(value, str) and value.isprintable() and value
    text = plain or ("none" if value is None else json.dumps(value, ensure_ascii=False))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _settings(compared: Mapping[str, Any]) -> list[str]:
    if not compared["settings"]:
        return ["The runs differ in no recorded setting."]
    lines = (
        f"  {each['name']}: {setting_text(each['first'])} -> {setting_text(each['second'])}"
        for each in compared["settings"]
    )
    return ["Settings that differ", *lines]


def _flipped_lines(compared: Mapping[str, Any]) -> list[str]:
    lines, cut = [], False
    for task, found in compared.get("flipped", {}).items():
        name = task if found["measure"] == "score" else f"{task}.{found['measure']}"
        for way in ("worse", "better"):
            if items := found[way]:
                listed = ", ".join(map(_item, items[:_ITEMS_LISTED]))
                more = len(items) > _ITEMS_LISTED
                lines.append(f"  {name}, {len(items)} {way}: {listed}{', ...' * more}")
                cut |= more
    heading = f"Items that changed, the largest change first{' (--json has them all)' * cut}"
    return [heading, *lines] if lines else []


def _item(item: Mapping[str, Any]) -> str:
    if item["first"] is None or item["second"] is None:
        return str(item["key"])
    return f"{item['key']} ({item['first']:.3g} -> {item['second']:.3g})"
