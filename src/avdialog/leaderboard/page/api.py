"""The endpoints that `gradio_client` calls. Each gives what the page shows, as JSON."""

from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from typing import Any

import gradio as gr

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.leaderboard.page import plots
from avdialog.leaderboard.page.ranking_table import FILTERS, ORDERS, shown_rows
from avdialog.leaderboard.page.site import QUEUES, Site, with_visitor_errors
from avdialog.leaderboard.table_csv import table_csv
from avdialog.leaderboard.view_types import MAIN, Table

Json = dict[str, Any]


def add_endpoints(site: Site) -> None:
    def endpoint(call: Callable[..., Any], queue: str = "view") -> None:
        gr.api(  # type: ignore[attr-defined]
            with_visitor_errors(call, toast=False),
            api_name=call.__name__,
            concurrency_id=queue,
            concurrency_limit=QUEUES[queue],
        )

    def overview() -> Json:
        """Each model's headline score in each benchmark's main table, and the unused files."""
        site.refresh()
        state = {"skipped": list(site.board.skipped), "warning": site.warning}
        return asdict(site.views.overview()) | state

    def benchmarks() -> list[Json]:
        """The benchmarks that the board takes, each with the ids and titles of its tables."""
        site.refresh()
        return [
            asdict(each) | {"tables": [*map(asdict, site.views.tables(each.name))]}
            for each in site.views.benchmarks()
        ]

    def table(
        benchmark: str,
        conditions: str = MAIN,
        by: str = "",
        search: str = "",
        show: str = "",
        order: str = "",
    ) -> Json:
        """One table, with its columns, rows, legend, conditions and the command that enters it.

        Args:
            benchmark: Its name, such as avi.
            conditions: A table's id, from /benchmarks.
            by: The name of the column to rank by. The default is the headline.
            search: Words of a model's or user's name.
            show: complete, partial, or checked for entries that rest on no submitter's verdicts.
            order: highest, lowest, name or cost. The default is by rank.
        """
        found = _table(site, benchmark, conditions, by)
        only = _one_of("filter", show, FILTERS)
        rows = shown_rows(site, found, str(search), only, _one_of("order", order, ORDERS))
        return asdict(replace(found, rows=rows))

    def csv(benchmark: str, conditions: str = MAIN, by: str = "") -> str:
        """The text of a whole table as CSV, unrounded. The arguments are those of /table."""
        return table_csv(_table(site, benchmark, conditions, by)).decode("utf-8-sig")

    def plot(benchmark: str, conditions: str = MAIN, by: str = "") -> Json:
        """A table's plots in Vega-Lite, or null where there is nothing to draw."""
        found = _table(site, benchmark, conditions, by)
        return {
            "intervals": plots.interval_plot(found, found.rows),
            "cost": plots.cost_plot(found, found.rows),
        }

    def search(text: str = "", benchmark: str = "") -> list[Json]:
        """The entries of any table whose model or user has all the words of the text."""
        site.refresh()
        return [*map(asdict, site.views.search(str(text), str(benchmark)))]

    def compare(first: str, second: str) -> Json:
        """The paired comparison of two entries of one benchmark, by their rows' ids."""
        return asdict(site.views.compare(str(first), str(second)))

    def submit(file: gr.FileData) -> Json:
        """Score and store a submission, given as handle_file(PATH). Returns its row and table."""
        sent: object = file  # Gradio hands an endpoint the JSON as it came
        if not isinstance(sent, dict):
            raise InputError("that is not an uploaded file.", "pass handle_file(PATH).")
        return asdict(site.submit(sent.get("path")))

    for call in (overview, benchmarks, table, csv, plot, search):
        endpoint(call)
    endpoint(compare, "compare")
    endpoint(submit, "submit")


def _table(site: Site, benchmark: str, conditions: str, by: str) -> Table:
    """Return a table. Where the page would show another and say so, a program gets an error."""
    site.refresh()
    name = _one_of("benchmark", benchmark, [each.name for each in site.views.benchmarks()])
    table_id = _one_of("table", conditions or MAIN, [t.id for t in site.views.tables(name)])
    table = site.views.table(name, table_id, str(by or ""))
    _one_of(
        "column to rank by",
        by or table.by,
        [table.by, *(c.name for c in table.columns if c.rankable)],
    )
    return table


def _one_of(what: str, value: object, names: Collection[str]) -> str:
    if (name := str(value or "")) not in names:
        raise unknown_name_error(what, name[:80], [*filter(None, names)])
    return name
