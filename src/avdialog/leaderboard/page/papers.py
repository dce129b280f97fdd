"""The part of a benchmark's tab that shows its paper's own figures."""

from typing import Any

import gradio as gr

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import benchmark_class
from avdialog.leaderboard import views
from avdialog.leaderboard.page import tables
from avdialog.leaderboard.page.address import event_options
from avdialog.leaderboard.page.text import markdown, paragraphs, plain
from avdialog.reports.legend import describe

_LEGEND = "– is a figure that the paper does not give."


def add_section(name: str) -> None:
    benchmark = benchmark_class(name)
    if (published := views.papers(benchmark)) is None:
        return
    with gr.Accordion("The paper's figures, which are not ranked with this board's", open=False):
        markdown(paragraphs(plain(" ".join(published["credit"])), _LEGEND), quiet=True)
        for each in published["tables"]:
            if len(published["tables"]) > 1 or each["metric"] != "score":
                markdown(f"#### {plain(_heading(benchmark, each['metric']))}")
            _add_table(benchmark, each)


def _add_table(benchmark: type[Benchmark], published: dict[str, Any]) -> None:
    names = published["columns"]
    headings = [_heading(benchmark, name) for name in names]

    def sort(by: object) -> dict[str, Any]:
        rows = published["rows"]
        if isinstance(by, str) and by in names:
            metric = by if published["metric"] == "score" else published["metric"]
            rows = tables.missing_last(
                rows,
                lambda row: float(row["figures"][by]) if by in row["figures"] else None,
                descending=benchmark.get_metric(metric).higher_is_better,
            )
        return tables.grid(["Model", *headings], (_cells(row, names, by) for row in rows))

    choices = [("The paper's order", ""), *zip(headings, names, strict=True)]
    with gr.Row(elem_classes="board-controls"):
        by = gr.Dropdown(choices, label="Best first in", filterable=False, scale=0, min_width=300)
    table = tables.dataframe("The paper's figures", "scores", value=sort(""))
    by.input(sort, by, table, **event_options("view"))


def _cells(row: dict[str, Any], names: list[str], by: object) -> list[str | tables.Styled]:
    group = "" if row["group"] == "model" else f" ({row['group'].replace('_', ' ')})"
    figures = (tables.number(row["figures"].get(n, tables.MISSING), ranked=n == by) for n in names)
    return [row["name"] + group, *figures]


def _heading(benchmark: type[Benchmark], name: str) -> str:
    return "Average" if name.lower() == "avg" else describe(benchmark, name).heading
