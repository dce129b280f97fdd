"""A benchmark's tab: one of its tables, with its plots, legend, conditions and way to enter."""

from collections.abc import Sequence

import gradio as gr

from avdialog.leaderboard.page import comparison, papers, plots, tables
from avdialog.leaderboard.page.address import (
    Control,
    Section,
    Updates,
    connect,
    event_options,
    offer,
)
from avdialog.leaderboard.page.ranking_table import (
    FILTERS,
    ORDERS,
    ranking_table,
    shown_rows,
    sorted_by_heading,
)
from avdialog.leaderboard.page.site import Site
from avdialog.leaderboard.page.text import (
    bullets,
    code,
    counted,
    markdown,
    paragraphs,
    plain,
    short_title,
    task_codes,
    terms,
)
from avdialog.leaderboard.view_types import MAIN, BenchmarkView, Column, Row, Table


def add_tab(site: Site, benchmark: BenchmarkView) -> None:
    with gr.Tab(short_title(benchmark), id=benchmark.name) as tab:
        markdown(paragraphs(f"## {plain(benchmark.title)}", plain(benchmark.description)))
        sections = _add_sections(site, benchmark.name)
    connect(tab, *sections)


def _add_sections(site: Site, benchmark: str) -> list[Section]:
    with gr.Row(elem_classes="board-controls"):
        conditions = _dropdown("Conditions", [("Main table", "")], scale=3, min_width=300)
        by = _dropdown("Rank by", [("Headline score", "")], scale=2)
        search = gr.Textbox(label="Search", placeholder="Model or user", max_lines=1, min_width=150)
        only = _dropdown("Show", [(label, name) for name, (label, _) in FILTERS.items()])
        order = _dropdown("Sort by", [(label, name) for name, label in ORDERS.items()])
    status = markdown("Reading the entries…", quiet=True)
    ranking = tables.dataframe("Ranking", "scores", "ranked", "sortable")
    with gr.Row(elem_classes="board-under"):
        count = markdown(quiet=True)
        csv = gr.DownloadButton("Download CSV", size="sm", scale=0, min_width=130, visible=False)
    elsewhere = tables.dataframe("Found under other conditions", "words")
    legend = markdown(quiet=True)
    with gr.Row():
        intervals, costs = plots.plot("Scores"), plots.plot("Scores against cost")
    with gr.Accordion("Notes, and why ranks or scores are missing", visible=False) as noting:
        notes = tables.dataframe("Notes", "words", max_height=360)
    compared = comparison.add_section(site, benchmark)
    entering = markdown()
    papers.add_section(benchmark)
    with gr.Accordion("What each column measures", visible=False) as explaining:
        columns = markdown(quiet=True)

    def show(**view: str) -> Updates:
        site.refresh()
        table = site.views.table(benchmark, view["conditions"] or MAIN, view["by"])
        rows = shown_rows(site, table, view["search"], view["show"], view["order"])
        hits = site.views.search(view["search"], benchmark) if view["search"].strip() else []
        hits = [hit for hit in hits if hit.table.id != table.id]
        remarks = tables.notes_by_entry({row.label: _notes(row, table) for row in rows})
        return {
            conditions: _offer_tables(site, table, view["conditions"]),
            by: _offer_columns(site, table, view["by"]),
            status: paragraphs(_status(table), site.warning),
            ranking: ranking_table(table, rows),
            count: _count(site, table, len(rows), len(hits)),
            csv: gr.update(value=str(site.csv_file(table)), visible=bool(table.rows)),
            elsewhere: tables.found(site.views, hits),
            legend: _legend(table, remarks) if rows else "",
            intervals: plots.drawn(plots.interval_plot(table, rows)),
            costs: plots.drawn(plots.cost_plot(table, rows)),
            noting: gr.update(visible=bool(remarks)),
            notes: tables.filled(["Model", "Notes"], remarks),
            explaining: gr.update(visible=bool(table.columns)),
            columns: paragraphs(*map(_explain, table.columns)),
            entering: _entering(table),
        }

    def click(event: gr.SelectData, *view: object) -> Updates:
        if (column := tables.clicked_heading(event)) is None:
            return {order: gr.skip()}
        table_id, ranked_by, ordered = (str(each or "") for each in view)
        table = site.views.table(benchmark, table_id or MAIN, ranked_by)
        name, ordered = sorted_by_heading(table, column, ordered)
        ranked = site.views.table(benchmark, table.id, name)
        return {by: _offer_columns(site, ranked, ranked_by), order: ordered}

    clicked = ranking.select(click, [conditions, by, order], [by, order], **event_options("view"))
    controls: dict[str, Control] = {"conditions": conditions, "by": by, "search": search}
    controls |= {"show": only, "order": order}
    outputs = [conditions, by, status, ranking, count, csv, elsewhere, legend, intervals, costs]
    outputs += [noting, notes, explaining, columns, entering]
    return [Section(show, controls, outputs, progress_on=ranking, after=clicked), *compared]


def _dropdown(
    label: str, choices: list[tuple[str, str]], scale: int = 1, min_width: int = 150
) -> gr.Dropdown:
    return gr.Dropdown(choices, label=label, filterable=False, scale=scale, min_width=min_width)


def _offer_tables(site: Site, table: Table, wanted: str) -> object:
    def value(table_id: str) -> str:
        return "" if table_id == MAIN else table_id

    choices = [
        (f"{each.title} ({counted(each.entries, 'entry', 'entries')})", value(each.id))
        for each in site.views.tables(table.benchmark)
    ]
    return offer(choices, value(table.id), wanted)


def _offer_columns(site: Site, table: Table, wanted: str) -> object:
    default = site.views.table(table.benchmark, table.id).by

    def value(name: str) -> str:
        return "" if name == default else name

    choices = [
        (c.heading, value(c.name)) for c in table.columns if c.rankable or c.name == table.by
    ]
    return offer(choices or [("No score yet", "")], value(table.by), wanted)


def _status(table: Table) -> str:
    sentences = [table.status, *table.differences, table.data.text]
    if column := next((each for each in table.columns if each.name == table.by), None):
        ranked = f"{table.by_reason} {tables.scale(column)}"
    else:
        ranked = table.by_reason if table.rows else "No entries yet."
    return paragraphs(plain(" ".join(filter(None, sentences))), plain(ranked))


def _count(site: Site, table: Table, shown: int, found_elsewhere: int) -> str:
    others = sum(t.entries for t in site.views.tables(table.benchmark) if t.id != table.id)
    text = f"{shown:,} of {counted(len(table.rows), 'entry', 'entries')}." if table.rows else ""
    if found_elsewhere:
        return f"{text} The search found {found_elsewhere:,} under other conditions:"
    if others:
        text += f" Under other conditions, which you can choose above: {others:,}."
    return f"{text} Click a heading to rank by it, and again to reverse it." if shown else text


def _legend(table: Table, notes: Sequence[Sequence[str]]) -> str:
    texts = [table.by_reason, *{note for _, note in notes}]
    texts += [f"{each.heading} {each.description} {each.chance_text}" for each in table.columns]
    codes = task_codes(table.benchmark, texts)
    return terms({**table.legend, **tables.LEGEND, **codes})


def _notes(row: Row, table: Table) -> list[str]:
    # A partial entry's reason names what it lacks, which accounts for its missing scores.
    noted = (c for c in table.columns if row.complete or row.cells[c.name].value is not None)
    # So does an unranked one's for the column that it has no rank in.
    noted = (c for c in noted if c.name != table.by or not (row.complete and row.why_unranked))
    cells = tables.grouped_notes((c.heading, row.cells[c.name].note) for c in noted)
    unranked = row.why_unranked and f"No rank. {row.why_unranked}"
    return [*filter(None, [unranked, *cells, *row.notes])]


def _explain(column: Column) -> str:
    items = "" if column.items is None else f" ({counted(column.items, 'item')})"
    about = [column.description, tables.scale(column), column.judged_by]
    return f"**{plain(column.heading)}**{items}  \n{plain(' '.join(about))}"


def _entering(table: Table) -> str:
    build = table.data.build_command
    return paragraphs(
        "### This table's conditions" if table.conditions else "",
        terms({each.label: each.text for each in table.conditions}),
        "### Enter this table",
        table.command and paragraphs("Run your model, and write its entry:", code(table.command)),
        bullets(table.command_notes),
        build and paragraphs("This builds the same data:", code(build)),
    )
