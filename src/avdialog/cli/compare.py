"""The `compare` command."""

import json
import sys
from typing import Annotated

from typer import Argument, Exit, Option

import avdialog
from avdialog.base.progress import escape_unprintable
from avdialog.cli import options
from avdialog.cli.output import NOT_MET, exit_with_gates, handle_errors

_EXIT_STATUS = {"ship": 0, "hold": NOT_MET, "cannot_tell": 4}


def compare(
    first: Annotated[str, Argument(metavar="RUN", help="The first run's folder: the baseline.")],
    second: Annotated[str, Argument(metavar="RUN", help="The second run's folder.")],
    margin: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            help="Decide a release: exit with 0 if the intervals show that no score is worse by "
            "this much, 3 if one is, and 4 if the items cannot tell.",
        ),
    ] = None,
    max_drop: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            help="Exit with 3 if any task or aggregate falls by more, even by chance.",
        ),
    ] = None,
    rules: options.StoredRules = None,
    judge: options.StoredJudge = None,
    failed_as_wrong: options.FailedAsWrong = False,
    benchmark: options.BenchmarkFile = None,
    as_json: options.Json = False,
) -> None:
    """Tell whether a second run really differs from a first, and in what."""
    with handle_errors():
        compared = avdialog.compare(
            first,
            second,
            margin=margin,
            max_drop=max_drop,
            rules=rules,
            judge=judge,
            failed_as_wrong=failed_as_wrong,
            benchmark=benchmark,
        )
    print(json.dumps(compared, indent=2) if as_json else compared)
    decision = compared.get("decision")
    if decision and as_json:
        from avdialog.reports.decision_text import decision_lines

        print(escape_unprintable("\n".join(decision_lines(decision))), file=sys.stderr)
    exit_with_gates({second: compared}, as_json)
    if decision:
        raise Exit(_EXIT_STATUS[decision["verdict"]])
