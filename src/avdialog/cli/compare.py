"""The `compare` command."""

import json
from typing import Annotated

from typer import Argument, Option

import avdialog
from avdialog.cli import options
from avdialog.cli.output import exit_with_gates, handle_errors


def compare(
    first: Annotated[str, Argument(metavar="RUN", help="The first run's folder: the baseline.")],
    second: Annotated[str, Argument(metavar="RUN", help="The second run's folder.")],
    max_drop: Annotated[
        float | None,
        Option(metavar="POINTS", help="Exit with 3 if any task or aggregate falls by more."),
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
            max_drop=max_drop,
            rules=rules,
            judge=judge,
            failed_as_wrong=failed_as_wrong,
            benchmark=benchmark,
        )
    print(json.dumps(compared, indent=2) if as_json else compared)
    exit_with_gates({second: compared}, as_json)
