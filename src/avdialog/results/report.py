"""A run's scores, and their text."""

from collections.abc import Iterator
from typing import Any

from avdialog.base.progress import printable
from avdialog.results.details import detail_blocks
from avdialog.results.tables import table
from avdialog.results.usage import usage_lines

_ALWAYS = ("items", "failed")
_IF_ANY = ("pending", "missing", "unanswered", "refused", "cut_off", "rescaled_boxes")


class Report(dict[str, Any]):
    """The object that `--json` prints. `str()` gives the table."""

    def __str__(self) -> str:
        heading = [f"Model: {self['model']}", f"Data:  {self['source']}"]
        blocks = [heading, _tasks(self), _summary(self), _paper(self)]
        blocks += [*detail_blocks(self["details"]), list(_notes(self))]
        blocks.append([*usage_lines(self["usage"]), f"Signature: {self['signature']}"])
        return printable("\n\n".join("\n".join(block) for block in blocks if block))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _span(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{low:5.1f} to {high:5.1f}"


def _tasks(report: Report) -> list[str]:
    tasks = report["tasks"]
    counts = [*_ALWAYS, *(name for name in _IF_ANY if any(t.get(name) for t in tasks.values()))]
    header = ["Task", "Score", "95% interval", *(n.replace("_", " ").capitalize() for n in counts)]
    rows = [
        [
            name,
            _number(t["score"]),
            _span(t["low"], t["high"]),
            *(str(t.get(n, "")) for n in counts),
        ]
        for name, t in tasks.items()
    ]
    return table([header, *rows])


def _title(name: str, summary: dict[str, Any]) -> str:
    mark = " (approximate)" if name in summary["approximate"] else ""
    return (name[0].upper() + name[1:]).replace("_", " ") + mark


def _summary(report: Report) -> list[str]:
    summary = report["summary"]
    rows = [
        [_title(name, summary), _number(summary[name]), _span(*span)]
        for name, span in summary["intervals"].items()
    ]
    return table([["Summary", "Score", "95% interval"], *rows]) if rows else []


def _paper(report: Report) -> list[str]:
    if "paper" not in report:
        return []
    summary, published = report["summary"], report["paper"]["published"]
    names = list(dict.fromkeys(name for row in published.values() for name in row))
    ours = [
        "~" * (n in summary["intervals"] and n in summary["approximate"]) + _number(summary[n])
        for n in names
    ]
    rows = [[model, *(_number(row.get(n)) for n in names)] for model, row in published.items()]
    header = ["Published", *(name[0].upper() + name[1:] for name in names)]
    return [
        *table([header, *rows, ["This run (~ approximate)", *ours]]),
        "",
        "Differences from the paper:",
        *(f"- {difference}" for difference in report["paper"]["differences"]),
    ]


def _notes(report: Report) -> Iterator[str]:
    unscored: dict[str, list[str]] = {}
    for name, task in report["tasks"].items():
        if task["reason"]:
            unscored.setdefault(task["reason"].rstrip("."), []).append(name)
    yield from (f"- No score for {', '.join(names)}: {why}." for why, names in unscored.items())
    for name, task in report["tasks"].items():
        yield from (f"- {name}: {note.rstrip('.')}." for note in task["notes"])
    if lacking := [name for name, value in report["summary"].items() if value is None]:
        yield f"- Not shown, since a task they need has no complete score: {', '.join(lacking)}."
    yield from (f"- {note}" for note in report["notes"])
