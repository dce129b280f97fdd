"""A run's scores, and their text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.base.progress import escape_unprintable
from avdialog.benchmarks.base import Benchmark, ScoringInputs
from avdialog.reports.provenance import substitution_notes
from avdialog.reports.tables import align_table, detail_blocks, detail_title
from avdialog.reports.trials import TrialStatus
from avdialog.reports.usage import usage_lines
from avdialog.runs.folder import Run
from avdialog.scoring.statistics import Estimate, Statistics

_SHORT = {"window_response_rate": "in window"}
_ALWAYS = ("items", "failed")
_IF_ANY = ("pending", "missing", "unanswered", "refused", "cut_off", "rescaled_boxes")


@dataclass(frozen=True)
class EvalResult:
    """What a report was made from."""

    benchmark: Benchmark
    run: Run
    inputs: ScoringInputs
    trials: Sequence[TrialStatus]
    #: By task, with the trials pooled.
    statistics: Mapping[str, Statistics]
    #: Of each complete task, its parts as `TASK.PART`, and the aggregates that have intervals.
    estimates: Mapping[str, Estimate]


class Report(dict[str, Any]):
    """The object that `--json` prints. `str()` gives the table."""

    #: For pages, comparisons and tables between runs. A copy or a pickle leaves it out.
    made_from: EvalResult

    def __getstate__(self) -> None:
        return None

    def __str__(self) -> str:
        heading = [f"Model: {self['model']}", f"Data:  {self['source']}"]
        if hasattr(self, "made_from"):
            heading += substitution_notes(self.made_from.run.manifest)
        remarks = (note for note in notes(self) if note not in heading)
        blocks = [heading, *(align_table(cells) for cells in score_tables(self))]
        blocks += [*detail_blocks(self["details"]), [f"- {note}" for note in remarks]]
        blocks.append([*usage_lines(self["usage"]), f"Signature: {self['signature']}"])
        return escape_unprintable("\n\n".join("\n".join(block) for block in blocks if block))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def score_tables(report: Mapping[str, Any]) -> list[list[list[str]]]:
    """Each with its header first."""
    return [cells for cells in (_tasks(report), _summary(report), _paper(report)) if cells]


def _number(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"


def _span(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{low:5.1f} to {high:5.1f}"


def _tasks(report: Mapping[str, Any]) -> list[list[str]]:
    tasks = report["tasks"]
    counts = [*_ALWAYS, *(name for name in _IF_ANY if any(t.get(name) for t in tasks.values()))]
    own = [name for name in report["columns"] if name != "overall"]  # which is the score
    titles = (_SHORT.get(name, name).replace("_", " ").capitalize() for name in (*own, *counts))
    rows = [
        [
            name,
            _number(t["score"]),
            _span(t["low"], t["high"]),
            *(_number(t[n]) for n in own),
            *(str(t.get(n, "")) for n in counts),
        ]
        for name, t in tasks.items()
    ]
    return [["Task", "Score", "95% interval", *titles], *rows]


def _title(name: str, summary: dict[str, Any]) -> str:
    mark = " (approximate)" if name in summary["approximate"] else ""
    words = detail_title(name).replace("_", " ")
    return words[0].upper() + words[1:] + mark


def _summary(report: Mapping[str, Any]) -> list[list[str]]:
    summary = report["summary"]
    rows = [
        [
            _title(name, summary),
            _number(summary[name]),
            _span(*summary["intervals"].get(name, (None, None))),
        ]
        for name, value in summary.items()
        if isinstance(value, int | float)
    ]
    return [["Summary", "Score", "95% interval"], *rows] if rows else []


def _paper(report: Mapping[str, Any]) -> list[list[str]]:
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
    return [header, *rows, ["This run (~ approximate)", *ours]]


def notes(report: Mapping[str, Any]) -> Iterator[str]:
    if "paper" in report:
        yield from (f"Unlike the paper: {each}" for each in report["paper"]["differences"])
    unscored: dict[str, list[str]] = {}
    for name, task in report["tasks"].items():
        if task["reason"]:
            unscored.setdefault(task["reason"].rstrip("."), []).append(name)
    yield from (f"No score for {', '.join(names)}: {why}." for why, names in unscored.items())
    remarks: dict[str, list[str]] = {}
    for name, task in report["tasks"].items():
        for note in task["notes"]:
            remarks.setdefault(note.rstrip("."), []).append(name)
    yield from (f"{', '.join(names)}: {note}." for note, names in remarks.items())
    if lacking := [name for name, value in report["summary"].items() if value is None]:
        yield f"Not shown, as undefined or for lack of a complete score: {', '.join(lacking)}."
    yield from report["notes"]
