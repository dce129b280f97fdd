"""Read-only tables of scores, as `gr.Dataframe` components whose cells are all text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import gradio as gr

from avdialog.base.mappings import grouped
from avdialog.leaderboard.page.text import counted, readable, short_title
from avdialog.leaderboard.view_types import Cell, Column, ComparedScore, Found
from avdialog.leaderboard.views import BoardViews

T = TypeVar("T")

MISSING = "–"
LEGEND = {
    "Chance level": (
        "What replies without understanding earn. Under it is how many items a score rests on, at "
        "most."
    ),
    "Blue column": "The score that the rows are ranked or sorted by.",
    MISSING: "There is no such figure or rank. The notes below say why.",
}
#: style.css makes the lines after a cell's first smaller where `--rest` is set.
_NUMBER = "text-align: right; --rest: .82em; --rest-color: var(--body-text-color-subdued);"
_RANKED = "background-image: var(--board-ranked); --first-weight: 600;"


class Styled(NamedTuple):
    """A cell's text and its CSS."""

    text: str
    style: str = ""


def dataframe(
    name: str, *classes: str, max_height: int = 900, value: dict[str, Any] | None = None
) -> gr.Dataframe:
    """Return a table. style.css keeps its names in view, and sizes it by its `classes`."""
    table = gr.Dataframe(
        label=name,
        show_label=False,
        interactive=False,
        wrap=True,
        buttons=[],
        max_height=max_height,
        elem_classes=["board-table", *classes],
        value=value,
        visible=value is not None,
    )
    # This removes the headings' menu, whose sort takes a missing score for 0. See `missing_last`.
    table.col_count = table.column_count = (1, "fixed")
    return table


def grid(headers: Sequence[str], rows: Iterable[Sequence[str | Styled]]) -> dict[str, Any]:
    """Return a table's value."""
    cells = [[each if isinstance(each, Styled) else Styled(each) for each in row] for row in rows]
    return {
        "headers": [readable(header) for header in headers],
        "data": [[readable(cell.text) for cell in row] for row in cells],
        "metadata": {"styling": [[cell.style for cell in row] for row in cells]},
    }


def filled(headers: Sequence[str], rows: Iterable[Sequence[str | Styled]]) -> dict[str, Any]:
    """Update a table, which is hidden while it has no rows."""
    value = grid(headers, rows)
    if not value["data"]:
        return gr.update(visible=False)
    # Where columns are many, a long heading gets the width that keeps it to about three lines.
    wide = len(headers) > 8
    widths = [f"{3 * len(text) + 30}px" if len(text) > 28 and wide else "auto" for text in headers]
    return gr.update(value=value, visible=True, column_widths=widths)


def figure(value: float | None, decimals: int, *, signed: bool = False) -> str:
    """Format a number, with no minus before a zero.

    >>> figure(-0.01, 1), figure(2, 1, signed=True), figure(None, 1)
    ('0.0', '+2.0', '–')
    """
    return MISSING if value is None else f"{value:{'+' if signed else ''}z.{decimals}f}"


def interval(low: float | None, high: float | None, decimals: int, *, signed: bool = False) -> str:
    if low is None or high is None:
        return ""
    ends = (figure(end, decimals, signed=signed) for end in (low, high))
    return (" to " if signed or low < 0 else "–").join(ends)


def number(*lines: str, ranked: bool = False) -> Styled:
    """Return a cell with a figure, and smaller lines under it."""
    return Styled("\n".join(filter(None, lines)), _NUMBER + (_RANKED if ranked else ""))


def score(cell: Cell, decimals: int, *more: str, ranked: bool = False) -> Styled:
    """Return a cell with a score and its marks, above its interval."""
    first = f"{figure(cell.value, decimals)} {cell.marks}".strip()
    return number(first, interval(cell.low, cell.high, decimals), *more, ranked=ranked)


def heading(column: Column | ComparedScore) -> str:
    """Return a column's full name, with its unit unless that is points or a count."""
    unit = {"%": "%", "s": "seconds", "/s": "a second", "of 5": "of 5"}.get(column.unit)
    return f"{column.heading} ({unit})" if unit else column.heading


def chance_row(columns: Iterable[Column], ranked: Column | None = None) -> list[Styled]:
    """Return the first row of a table of scores, from its column of names on."""
    cells = [Styled("Chance level", "font-weight: 400; font-style: italic;")]
    for each in columns:
        items = "" if each.items is None else counted(each.items, "item")
        cells.append(number(each.chance_figure or MISSING, items, ranked=each is ranked))
    return cells


def clicked_heading(event: gr.SelectData) -> int | None:
    """Return the column whose heading was clicked, in a table that starts with a `chance_row`.

    Gradio reports no click on a heading, so style.css extends that row's cells over the headings.
    """
    row, column = event.index
    return int(column) if row == 0 else None


def scale(column: Column) -> str:
    """State a column's unit, direction and chance level."""
    return f"Scale: {column.scale}. Chance level: {column.chance_text.rstrip('.')}."


def missing_last(
    rows: Iterable[T], value: Callable[[T], float | None], *, descending: bool = False
) -> list[T]:
    """Sort rows by a number. Those without one come last in either direction.

    >>> missing_last([None, 5, 0, 20, -1], lambda n: n, descending=True)
    [20, 5, 0, -1, None]
    """
    sign = -1 if descending else 1
    return sorted(rows, key=lambda row: (value(row) is None, sign * (value(row) or 0)))


def grouped_notes(notes: Iterable[tuple[str, str]]) -> list[str]:
    """Return a line for each note, after the names of all that it is about.

    >>> grouped_notes([("A", "Not run."), ("B", ""), ("C", "Not run.")])
    ['A; C: Not run.']
    """
    names = grouped((note, name) for name, note in notes if note)
    return [f"{'; '.join(some)}: {note}" for note, some in names.items()]


def notes_by_entry(notes: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Return the rows of a table of notes, in which those that all entries share stand once.

    >>> notes_by_entry({"a": ["Both.", "Own."], "b": ["Both."]})
    [['Every entry', 'Both.'], ['a', 'Own.']]
    """
    first, *others = [*notes.values()] or [[]]
    shared = [note for note in first if others and all(note in own for own in others)]
    rows = [(name, [note for note in own if note not in shared]) for name, own in notes.items()]
    return [[name, "\n".join(own)] for name, own in [("Every entry", shared), *rows] if own]


def found(views: BoardViews, hits: Sequence[Found]) -> dict[str, Any]:
    """Update a table of what a search found, with how each one's conditions differ."""
    titles = {each.name: short_title(each) for each in views.benchmarks()}
    rows = []
    for hit in hits:
        table = views.table(hit.benchmark, hit.table.id)
        decimals = next((c.decimals for c in table.columns if c.name == table.by), 1)
        value = figure(hit.cell.value, decimals)
        marks = [table.legend[mark] for mark in hit.cell.marks if mark in table.legend]
        # One cell, so that on a phone no score is out of view, or seen without its conditions.
        lines = [f"{titles[hit.benchmark]}, {hit.heading}: {value}", *marks, hit.cell.note]
        lines += table.differences or [hit.table.title]
        rows.append([hit.row.label, "\n".join(filter(None, lines))])
    return filled(["Model", "Score, and its table's conditions"], rows)
