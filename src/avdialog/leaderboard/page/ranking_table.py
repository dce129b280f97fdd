"""A benchmark's ranking: which of a table's rows it shows, in which order, and their cells."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from avdialog.leaderboard.page import tables
from avdialog.leaderboard.page.site import Site
from avdialog.leaderboard.table_view import SUBMITTERS
from avdialog.leaderboard.view_types import Row, Table

#: By their names in URLs and endpoints: each filter's label, and the rows that it keeps.
FILTERS: dict[str, tuple[str, Callable[[Row], bool]]] = {
    "": ("All entries", lambda row: True),
    "complete": ("Complete entries", lambda row: row.complete),
    "partial": ("Partial entries", lambda row: not row.complete),
    "checked": (
        "Not resting on the submitter's judge",
        lambda row: not any(SUBMITTERS in cell.marks for cell in row.cells.values()),
    ),
}
ORDERS = {
    "": "Rank",
    "highest": "Highest score",
    "lowest": "Lowest score",
    "name": "Name",
    "cost": "Lowest cost",
}


def shown_rows(site: Site, table: Table, search: str, only: str, order: str) -> list[Row]:
    """Return the rows that a search and a filter leave, in one of `ORDERS`. Ranks do not change."""
    rows = [row for row in table.rows if FILTERS.get(only, FILTERS[""])[1](row)]
    if search.strip():
        hits = {hit.row.id for hit in site.views.search(search, table.benchmark)}
        rows = [row for row in rows if row.id in hits]
    if order == "name":
        return sorted(rows, key=lambda row: _natural(row.label))
    if order == "cost":
        return tables.missing_last(rows, lambda row: row.cost)
    if order in ("highest", "lowest") and table.by:
        descending = order == "highest"
        return tables.missing_last(rows, lambda r: r.cells[table.by].value, descending=descending)
    return rows


def ranking_table(table: Table, rows: Sequence[Row]) -> dict[str, Any]:
    """Update the ranking with these rows of a table, under its chance levels."""
    extras: dict[str, Callable[[Row], tables.Styled]] = {}
    if any(row.cost is not None for row in table.rows):
        extras["Stated cost ($)"] = lambda row: tables.number(tables.figure(row.cost, 2))
    if any(row.missing_replies for row in table.rows):
        extras["Missing replies"] = lambda row: tables.number(
            f"{row.missing_replies:,}", f"of {row.replies:,}"
        )
    if any(row.badges for row in table.rows):
        extras["Status"] = lambda row: tables.Styled(", ".join(row.badges))
    headers = [tables.heading(column) for column in table.columns]
    cells = [
        [
            tables.number(row.rank_text or tables.MISSING, "" if row.complete else "partial"),
            tables.Styled(row.label),
            *(
                tables.score(row.cells[each.name], each.decimals, ranked=each.name == table.by)
                for each in table.columns
            ),
            *(cell(row) for cell in extras.values()),
        ]
        for row in rows
    ]
    blank = tables.Styled("")
    ranked = next((each for each in table.columns if each.name == table.by), None)
    chance = [blank, *tables.chance_row(table.columns, ranked), *[blank] * len(extras)]
    return tables.filled(["Rank", "Model", *headers, *extras], [chance, *cells] if rows else [])


def sorted_by_heading(table: Table, column: int, order: str) -> tuple[str, str]:
    """Return the column to rank by and the order, after a click on a heading of the ranking."""
    place = column - 2
    if 0 <= place < len(table.columns):
        clicked = table.columns[place]
        best, worst = ("highest", "lowest")[:: 1 if clicked.higher_is_better else -1]
        if clicked.name != table.by:
            return clicked.name, ""
        return table.by, best if order == worst else worst
    has_costs = any(row.cost is not None for row in table.rows)
    orders = {0: "", 1: "name"} | ({len(table.columns) + 2: "cost"} if has_costs else {})
    return table.by, orders.get(column, order)


def _natural(name: str) -> list[tuple[str, int]]:
    """Return a key by which "step 2" sorts before "step 10"."""
    parts = re.findall(r"(\D*)(\d*)", name.casefold())
    return [(letters, int(digits or -1)) for letters, digits in parts]
