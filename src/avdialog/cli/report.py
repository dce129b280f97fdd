"""`report` and `compare`."""

from typing import Annotated

from typer import Argument, Option

import avdialog
from avdialog.base.progress import say
from avdialog.cli import options
from avdialog.cli.output import finish, working


def report(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Folders of runs.")],
    rules: Annotated[
        str | None, Option(metavar="strict|official", help="For avi; default the run's own.")
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="NAME", help="Use this judge's verdicts, not the latest one's.")
    ] = None,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Also write a page with the tables and plots.")
    ] = None,
    data: options.MovedData = None,
    failed_as_wrong: Annotated[
        bool, Option("--failed-as-wrong", help="Count failed items as wrong, not as undone.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Print the scores of stored runs."""
    with working():
        reports = {
            folder: avdialog.report(
                folder, rules=rules, judge=judge, failed_as_wrong=failed_as_wrong
            )
            for folder in runs
        }
        if html:
            from avdialog.api.pages import write_page

            say(f"Wrote {write_page(reports, html, data)}")
    finish(reports, as_json)
