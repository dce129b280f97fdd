"""A paper's tables as the text of a Markdown, LaTeX or CSV file."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby
from pathlib import Path
from typing import Any

from avdialog.base.tables import write_table
from avdialog.reports.markup import escape_markdown, markdown_table, one_line
from avdialog.reports.overwrite import with_checksum
from avdialog.reports.paper.columns import Cell, Column
from avdialog.reports.paper.latex import latex_floats, latex_head
from avdialog.reports.paper.tables import REFERENCE, Table, paper_tables
from avdialog.reports.scoreboard import Scoreboard, value_text

_FIRST = ("Model", "Benchmark", "Kind")
_MARKS = ("Best in", "Incomplete in", "Contradicted in")
_LAST = (*_MARKS, "Complete", "Ranked within", "Notes", "Runs", "Data", "Signature")


def markdown(boards: Sequence[Scoreboard]) -> str:
    blocks = [
        "\n".join(_markdown(table)) if table.columns else escape_markdown(_left_out(table))
        for table in _tables(boards)
    ]
    return with_checksum("\n\n".join(blocks) + "\n\n", ".md")


def latex(boards: Sequence[Scoreboard]) -> str:
    labels: set[str] = set()
    blocks: list[str] = []
    for table in _tables(boards):
        blocks += latex_floats(table, labels) if table.columns else [f"% {_left_out(table)}"]
    return with_checksum("\n\n".join([latex_head(blocks), *blocks]) + "\n\n", ".tex")


def write_csv(boards: Sequence[Scoreboard], path: Path) -> None:
    """Write a row for each model and benchmark, with the columns of all the tables."""
    headings: dict[str, None] = {}
    rows = [row for board in boards for row in _csv_rows(paper_tables(board), headings)]
    bounds = (f"{heading}, {end}" for heading in headings for end in ("95% low", "95% high"))
    write_table(path, [*_FIRST, *headings, *bounds, *_LAST], rows)


def _tables(boards: Sequence[Scoreboard]) -> Iterator[Table]:
    return (table for board in boards for table in paper_tables(board))


def _left_out(table: Table) -> str:
    return one_line(f'No run has the scores for the table "{table.heading}".')


def _markdown(table: Table) -> Iterator[str]:
    header = ["Model", *(column.title + column.arrow for column in table.columns)]
    cells = [[escape_markdown(heading) for heading in header]]
    for section, rows in groupby(table.rows, table.section):
        if section:
            cells.append([f"*{section}*", *[""] * len(table.columns)])
        for row in rows:
            scores = (_markdown_cell(row.cells.get(column)) for column in table.columns)
            cells.append([escape_markdown(row.label), *scores])
    notes, signatures = [*table.legend, *table.notes(table.rows)], table.signatures(table.rows)
    return markdown_table(table.heading, cells, notes, signatures)


def _markdown_cell(cell: Cell | None) -> str:
    if cell is None:
        return "n/a"
    value = f"**{value_text(cell.score)}**" if cell.best else value_text(cell.score)
    # With a plain space or a dash, a narrow column would break the line inside the interval.
    interval = "({},\N{NO-BREAK SPACE}{})".format(*cell.bounds) if cell.bounds else ""
    return " ".join(filter(None, (value, interval, escape_markdown(cell.marks))))


def _csv_rows(tables: Sequence[Table], headings: dict[str, None]) -> Iterator[dict[str, Any]]:
    """Yield one benchmark's rows, and add the headings of their scores to `headings`."""
    rows: dict[tuple[bool, str], dict[str, Any]] = {}
    meanings: dict[str, object] = dict.fromkeys((*_FIRST, *_LAST), "reserved")
    for table in (table for table in tables if table.columns):
        named = {column: _csv_heading(table, column, meanings) for column in table.columns}
        headings |= dict.fromkeys(named.values())
        for row in table.rows:
            model = row.model
            fields = rows.setdefault(
                (row.kind == REFERENCE, row.label),
                {
                    "Model": row.name,
                    "Benchmark": table.title,
                    "Kind": row.kind,
                    "Complete": str(all(result.complete for result in model.results)).lower(),
                    "Ranked within": None if row.kind == REFERENCE else model.letter or "A",
                    "Runs": [run.folder for run in model.runs],
                    "Data": model.results[0].source,
                    "Signature": str(model.signature),
                    **{name: [] for name in (*_MARKS, "Notes")},
                },
            )
            fields["Notes"] += [*row.notes, *table.unranked_notes]
            for column, cell in row.cells.items():
                heading, score = named[column], cell.score
                fields[heading] = score.value
                fields |= {f"{heading}, 95% low": score.low, f"{heading}, 95% high": score.high}
                marks = cell.best, cell.partial, cell.contradicted
                for name in (name for name, applies in zip(_MARKS, marks, strict=True) if applies):
                    fields[name].append(heading)
    for fields in rows.values():
        lists = {name: some for name, some in fields.items() if isinstance(some, list)}
        yield fields | {
            name: (" " if name == "Notes" else "; ").join(dict.fromkeys(some)) or None
            for name, some in lists.items()
        }


def _csv_heading(table: Table, column: Column, meanings: dict[str, object]) -> str:
    """Return a heading that none of the benchmark's other figures has."""
    meaning = (table.caption, column) if column.is_breakdown else column.score
    short, long = one_line(column.title), one_line(f"{table.caption}: {column.title}")
    candidates = (short if n == 0 else long if n == 1 else f"{long} ({n})" for n in count())
    return next(name for name in candidates if meanings.setdefault(name, meaning) == meaning)
