"""The Overview tab: models across benchmarks, and a search of every table."""

from collections.abc import Sequence

import gradio as gr

from avdialog.leaderboard.page import tables
from avdialog.leaderboard.page.address import Section, Updates, connect, link, offer
from avdialog.leaderboard.page.site import Site
from avdialog.leaderboard.page.text import (
    bullets,
    counted,
    markdown,
    paragraphs,
    plain,
    short_title,
    terms,
)
from avdialog.leaderboard.view_types import BenchmarkView, Overview, OverviewColumn, OverviewRow

_ABOUT = "Each model's headline score in the main table of each benchmark."
_EMPTY = "No main table has an entry yet. A benchmark's tab has the command that makes one."
_UNSORTED = ("All benchmarks", "")


def add_tab(site: Site) -> None:
    with gr.Tab("Overview", id="overview") as tab:
        intro = markdown("Reading the entries…")
        with gr.Row(elem_classes="board-controls"):
            search = gr.Textbox(label="Search", placeholder="Model or user, in any table")
            by = gr.Dropdown([_UNSORTED], label="Sort by", filterable=False)
        table = tables.dataframe("Overview", "scores")
        legend = markdown(quiet=True)
        found = tables.dataframe("Entries found", "words")
        benchmarks = markdown()
        with gr.Accordion("Why scores and ranks are missing", visible=False) as why:
            reasons = tables.dataframe("Missing scores", "words", max_height=360)
        with gr.Accordion(open=False, visible=False) as skipping:
            skipped = markdown()

    def show(**view: str) -> Updates:
        site.refresh()
        overview, text = site.views.overview(), view["search"].strip()
        columns = {each.benchmark.name: each for each in overview.columns}
        chosen = columns.get(view["by"])
        rows = _rows(overview, text, chosen)
        choices = [(short_title(each.benchmark), name) for name, each in columns.items()]
        headers = [f"{short_title(c.benchmark)}\n{c.column.heading}" for c in overview.columns]
        hits = site.views.search(text) if text else []
        searched = text and f"Found in all tables: {counted(len(hits), 'entry', 'entries')}."
        notes = [[row.label, note] for row in rows if (note := _notes(row, overview.columns))]
        unused = list(site.board.skipped)
        return {
            intro: paragraphs(_ABOUT if overview.rows else _EMPTY, site.warning),
            by: offer([_UNSORTED, *choices], view["by"] if chosen else "", view["by"]),
            table: tables.filled(["Model", *headers], (_cells(r, overview, chosen) for r in rows)),
            legend: paragraphs(terms(overview.legend) if rows else "", searched),
            found: tables.found(site.views, hits),
            benchmarks: _benchmarks(site.views.benchmarks(), columns),
            why: gr.update(visible=bool(notes)),
            reasons: tables.filled(["Model", "Why"], notes),
            skipping: gr.update(
                visible=bool(unused),
                label=f"{counted(len(unused), 'stored file')} could not be used",
            ),
            skipped: bullets(unused),
        }

    outputs = [intro, by, table, legend, found, benchmarks, why, reasons, skipping, skipped]
    connect(tab, Section(show, {"search": search, "by": by}, outputs))


def _rows(overview: Overview, search: str, by: OverviewColumn | None) -> list[OverviewRow]:
    words = search.casefold().split()
    rows = [row for row in overview.rows if all(word in row.label.casefold() for word in words)]
    if by is None:
        return rows
    name, descending = by.benchmark.name, by.column.higher_is_better
    return tables.missing_last(rows, lambda row: row.cells[name].value, descending=descending)


def _cells(row: OverviewRow, overview: Overview, by: OverviewColumn | None) -> list[tables.Styled]:
    cells = [tables.Styled(row.label)]
    for each in overview.columns:
        name = each.benchmark.name
        rank = f"rank {row.ranks[name]}" if row.ranks.get(name) else ""
        cells.append(tables.score(row.cells[name], each.column.decimals, rank, ranked=each is by))
    return cells


def _notes(row: OverviewRow, columns: Sequence[OverviewColumn]) -> str:
    return tables.grouped_notes(
        (short_title(each.benchmark), row.cells[each.benchmark.name].note) for each in columns
    )


def _benchmarks(benchmarks: Sequence[BenchmarkView], columns: dict[str, OverviewColumn]) -> str:
    parts = ["### The benchmarks"]
    for each in benchmarks:
        entries = counted(each.entries, "entry", "entries")
        text = (
            f"**[{plain(each.title)}]({link(each.name)})** ({entries})\n{plain(each.description)}"
        )
        if headline := columns.get(each.name):
            score = headline.column
            about = [f"{score.heading}: {score.description}", f"Scale: {score.scale}."]
            text += "\n" + plain(
                " ".join([*about, f"Chance: {score.chance_text}", headline.reason])
            )
        parts.append(text.replace("\n", "  \n"))
    return paragraphs(*parts)
