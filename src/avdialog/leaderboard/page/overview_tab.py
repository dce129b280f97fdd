"""The Overview tab: models across benchmarks, and a search of every table."""

from collections.abc import Sequence

import gradio as gr

from avdialog.leaderboard.page import tables
from avdialog.leaderboard.page.address import Section, Updates, connect, event_options, link, offer
from avdialog.leaderboard.page.site import Site
from avdialog.leaderboard.page.text import (
    bullets,
    counted,
    markdown,
    paragraphs,
    plain,
    short_title,
    task_codes,
    terms,
)
from avdialog.leaderboard.tables import as_seen
from avdialog.leaderboard.view_types import BenchmarkView, Overview, OverviewColumn, OverviewRow

_ABOUT = "Each model's headline score in the main table of each benchmark."
_EMPTY = "No main table has an entry yet. A benchmark's tab has the command that makes one."
_UNSORTED = ("All benchmarks", "")


def add_tab(site: Site) -> None:
    with gr.Tab("Overview", id="overview") as tab:
        intro = markdown("Reading the entries…")
        with gr.Row(elem_classes="board-controls"):
            search = gr.Textbox(label="Search", placeholder="Model or user", max_lines=1)
            by = gr.Dropdown([_UNSORTED], label="Sort by", filterable=False)
        table = tables.dataframe("Overview", "scores", "sortable")
        legend = markdown(quiet=True)
        found = tables.dataframe("Entries found", "words")
        with gr.Accordion("Notes, and why scores are missing", visible=False) as why:
            reasons = tables.dataframe("Missing scores", "words", max_height=260)
        benchmarks = markdown()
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
        notes = tables.notes_by_entry({row.label: _notes(row, overview.columns) for row in rows})
        listed = [each.benchmark for each in overview.columns]
        asks = {short_title(each): _question(each) for each in listed if _question(each)}
        unused = list(site.board.skipped)
        return {
            intro: paragraphs(_ABOUT if overview.rows else _EMPTY, terms(asks), site.warning),
            by: offer([_UNSORTED, *choices], view["by"] if chosen else "", view["by"]),
            table: tables.filled(["Model", *headers], _grid(overview, rows, chosen)),
            legend: paragraphs(
                terms({**overview.legend, **tables.LEGEND}) if rows else "", searched
            ),
            found: tables.found(site.views, hits),
            benchmarks: _benchmarks(site.views.benchmarks(), overview),
            why: gr.update(visible=bool(notes)),
            reasons: tables.filled(["Model", "Notes"], notes),
            skipping: gr.update(
                visible=bool(unused),
                label=f"{counted(len(unused), 'stored file')} could not be used",
            ),
            skipped: bullets(unused),
        }

    def click(event: gr.SelectData) -> object:
        names = ["", *(each.benchmark.name for each in site.views.overview().columns)]
        column = tables.clicked_heading(event)
        return gr.skip() if column is None else dict(enumerate(names)).get(column, "")

    clicked = table.select(click, None, by, **event_options("view"))
    outputs = [intro, by, table, legend, found, benchmarks, why, reasons, skipping, skipped]
    connect(
        tab, Section(show, {"search": search, "by": by}, outputs, progress_on=table, after=clicked)
    )


def _question(benchmark: BenchmarkView) -> str:
    return benchmark.description or benchmark.title.partition(":")[2]


def _rows(overview: Overview, search: str, by: OverviewColumn | None) -> list[OverviewRow]:
    words = as_seen(search).split()
    rows = [row for row in overview.rows if all(word in as_seen(row.label) for word in words)]
    if by is None:
        return rows
    name, descending = by.benchmark.name, by.column.higher_is_better
    return tables.missing_last(rows, lambda row: row.cells[name].value, descending=descending)


def _grid(
    overview: Overview, rows: Sequence[OverviewRow], by: OverviewColumn | None
) -> list[list[tables.Styled]]:
    chance = tables.chance_row([c.column for c in overview.columns], by.column if by else None)
    return [chance, *(_cells(row, overview, by) for row in rows)] if rows else []


def _cells(row: OverviewRow, overview: Overview, by: OverviewColumn | None) -> list[tables.Styled]:
    cells = [tables.Styled(f"{row.label} (baseline)" if row.baseline else row.label)]
    for each in overview.columns:
        name = each.benchmark.name
        rank = f"rank {row.ranks[name]}" if row.ranks.get(name) else ""
        cells.append(tables.score(row.cells[name], each.column.decimals, rank, ranked=each is by))
    return cells


def _notes(row: OverviewRow, columns: Sequence[OverviewColumn]) -> list[str]:
    return tables.grouped_notes(
        (short_title(each.benchmark), row.cells[each.benchmark.name].note) for each in columns
    )


def _benchmarks(benchmarks: Sequence[BenchmarkView], overview: Overview) -> str:
    parts, headlines = ["### The benchmarks"], {c.benchmark.name: c for c in overview.columns}
    for each in benchmarks:
        entries = counted(each.entries, "entry", "entries")
        lines = [f"**[{plain(each.title)}]({link(each.name)})** ({entries})"]
        if headline := headlines.get(each.name):
            score = headline.column
            about = [f"{score.heading}: {score.description}", headline.reason]
            notes = {row.cells[each.name].note for row in overview.rows}
            codes = task_codes(each.name, [*about, score.chance_text, *notes])
            scale = [tables.scale(score), *(f"{code} is {name}." for code, name in codes.items())]
            lines += [plain(" ".join(about)), plain(" ".join(scale))]
        else:
            lines.append(plain(each.description))
        parts.append("  \n".join(lines))
    return paragraphs(*parts)
