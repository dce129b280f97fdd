"""The default layout of `--table`: a column for each run, or in CSV a row for each score."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from avdialog.base.tables import write_table
from avdialog.reports import markup
from avdialog.reports.contradictions import MARK
from avdialog.reports.legend import describe
from avdialog.reports.result import score_fields
from avdialog.reports.scoreboard import Scoreboard, ScoreboardRun, interval_text, value_text

_COUNTS = ("items", "failed", "pending")
_COLUMNS = (
    *("run", "model", "benchmark", "data", "kind", "name", "score", "low", "high", *_COUNTS),
    *("complete", "approximate", "reason", "signature", "contradicted"),
)


def write_csv(boards: Sequence[Scoreboard], path: Path) -> None:
    rows = (row for board in boards for run in board.entries for row in _csv_rows(board, run))
    write_table(path, _COLUMNS, rows)


def markdown(boards: Sequence[Scoreboard]) -> str:
    return "\n\n".join("\n".join(_markdown(board)) for board in boards) + "\n"


def latex(boards: Sequence[Scoreboard]) -> str:
    return "\n\n".join("\n".join(_latex(board)) for board in boards) + "\n"


def _csv_rows(board: Scoreboard, entry: ScoreboardRun) -> Iterator[dict[str, Any]]:
    result = entry.result
    kinds: dict[str, str] = {}
    for name, each in result.tasks.items():
        kinds |= {name: "task"} | {f"{name}.{part}": "part" for part in each.parts}
    kinds |= {name: "summary" for name in board.aggregates() if name in result.aggregates}
    for name, kind in kinds.items():
        task = result.tasks.get(name.partition(".")[0])
        yield {
            "run": entry.folder,
            "model": result.model,
            "benchmark": result.benchmark.name,
            "data": result.source,
            "kind": kind,
            "name": name,
            **score_fields(result.score(name)),
            **{count: task.status_counts[count] if task else None for count in _COUNTS},
            "complete": str(result.complete).lower(),
            "approximate": str(board.benchmark.get_metric(name).approximate).lower(),
            "reason": result.why_missing(name),
            "signature": str(result.signature),
            "contradicted": " ".join(result.contradicted.get(name, ())) or None,
        }


def _cells(board: Scoreboard, escape: Callable[[str], str]) -> list[list[str]]:
    def cell(entry: ScoreboardRun, name: str) -> str:
        if (score := entry.result.score(name)) is None:
            return "n/a"
        text = value_text(score)
        if interval := interval_text(score):
            text += f" ({interval})"
        if name in entry.result.contradicted:
            text += f" {MARK}"
        return f"{text} *" if entry.is_partial(name) else text

    parts = [name for names in board.charts().values() for name in names if "." in name]
    labels = [e.label if e.result.complete else f"{e.label} (incomplete)" for e in board.entries]
    rows = [["Score", *labels]]
    for name in (*board.tasks(), *parts, *board.aggregates()):
        rows.append([board.label(name), *(cell(entry, name) for entry in board.entries)])
    return [[escape(text) for text in row] for row in rows]


def _notes(board: Scoreboard) -> Iterator[str]:
    yield "In brackets are 95% intervals, and n/a is a score that the run does not have."
    infos = [describe(board.benchmark, name) for name in (*board.tasks(), *board.aggregates())]
    if codes := [f"{i.name} is {i.title}" for i in infos if i.heading != i.title]:
        yield f"{'; '.join(codes)}."
    if differing := [name for name, _ in board.differences()]:
        what = "runs" if "media" in differing else "signatures"
        yield f"The {what} differ in {', '.join(differing)}, so the runs cannot be ranked."
    for entry in board.entries:
        if reason := entry.incomplete_reason():
            yield f"Incomplete (*), for {entry.label}: {reason}."
        if note := entry.mark_note():
            yield f"{entry.label}: {note}"
    for heading, source in _field_by_run(board, "source", "Data"):
        yield f"{heading}: {source}"


def _field_by_run(board: Scoreboard, field: str, heading: str) -> list[tuple[str, str]]:
    """Return a heading and the text of a result's field for each run, or once if all agree."""
    values = [(f"{heading} of {e.label}", str(getattr(e.result, field))) for e in board.entries]
    return values if len({value for _, value in values}) > 1 else [(heading, values[0][1])]


def _markdown(board: Scoreboard) -> Iterator[str]:
    cells = _cells(board, markup.escape_markdown)
    signatures = _field_by_run(board, "signature", "Signature")
    return markup.markdown_table(board.benchmark.name, cells, _notes(board), signatures)


def _latex(board: Scoreboard) -> Iterator[str]:
    header, *rows = map(markup.latex_row, _cells(board, markup.escape_latex))
    yield from (r"\begin{table}", r"\centering")
    yield rf"\caption{{Scores on {markup.escape_latex(board.benchmark.name)}.}}"
    yield rf"\begin{{tabular}}{{l{'r' * len(board.entries)}}}"
    yield from (r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}")
    signatures = map(": ".join, _field_by_run(board, "signature", "Signature"))
    notes = map(markup.escape_latex, (*_notes(board), *signatures))
    yield from (*markup.latex_notes(notes, "footnotesize"), r"\end{table}")
