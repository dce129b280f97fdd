"""The `report` command."""

from typing import Annotated, Any

from typer import Argument, Option

import avdialog
from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.cli import options
from avdialog.cli.output import handle_errors, print_reports


def report(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Folders of runs.")],
    rules: options.StoredRules = None,
    judge: options.StoredJudge = None,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Also write a page with the tables and plots.")
    ] = None,
    table: Annotated[
        list[str] | None, Option(metavar="FILE", help="Also write the scores as .csv, .md or .tex.")
    ] = None,
    layout: Annotated[
        str | None,
        Option(metavar="NAME", help="Of --table: 'default', or 'paper' with a row for each model."),
    ] = None,
    items: Annotated[
        str | None,
        Option(metavar="FILE", help="Also write a row for each item as .jsonl, .csv or .parquet."),
    ] = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="CONDITION", help="Exit with 3 unless it holds, as in 'overall.low>=80'."),
    ] = None,
    data: options.MovedData = None,
    failed_as_wrong: options.FailedAsWrong = False,
    benchmark: options.BenchmarkFile = None,
    as_json: options.Json = False,
) -> None:
    """Print the scores of stored runs."""
    with handle_errors():
        from avdialog.engine.report import score_stored
        from avdialog.reports.gates import check_conditions, read_condition
        from avdialog.reports.report import make_report

        conditions = [read_condition(text) for text in require or ()]
        if layout is not None and not table:
            raise InputError("--layout is the layout of a table file.", "add --table FILE.")
        # Every file is checked first, so that a refusal leaves none of them half updated.
        if table:
            from avdialog.reports.export import DEFAULT_LAYOUT, check_table

            layout = DEFAULT_LAYOUT if layout is None else layout
            for path in table:
                check_table(path, layout)
        if items:
            from avdialog.reports.item_files import check_items_path

            check_items_path(items)
        how: dict[str, Any] = {
            "rules": rules,
            "judge": judge,
            "failed_as_wrong": failed_as_wrong,
            "benchmark": benchmark,
        }
        if conditions or table or html or items:  # which a run's stored scores are not enough for
            results = {folder: score_stored(folder, **how) for folder in runs}
            reports = {folder: make_report(result) for folder, result in results.items()}
        else:
            reports = {folder: avdialog.report(folder, **how) for folder in runs}
        if conditions:
            for folder, result in results.items():
                reports[folder]["gate"] = check_conditions(result, conditions)
        if table and layout:
            from avdialog.reports.export import write_table

            for path in table:
                print_status(f"Wrote {write_table(results, path, layout=layout)}")
        if items:
            from avdialog.reports.item_table import write_items

            print_status(f"Wrote {write_items(results, items, data)}")
        if html:
            from avdialog.reports.export import write_page

            print_status(f"Wrote {write_page(results, html, data)}")
    print_reports(reports, as_json)
