"""The `sweep` command."""

import json
from typing import Annotated

import typer
from typer import Argument, Option

import avdialog
from avdialog.base.signals import stop_signals
from avdialog.cli import options
from avdialog.cli.output import exit_with_gates, handle_errors


def sweep(
    context: typer.Context,
    plan: Annotated[str, Argument(metavar="PLAN.toml", help="The models and the benchmarks.")],
    out: Annotated[str, Option(metavar="DIR", help="The folder of the runs and their page.")],
    max_cost: Annotated[
        float | None,
        Option(metavar="X", help="One limit for all the runs, in place of the plan's."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate what is left to do.")] = False,
    as_json: options.Json = False,
) -> None:
    """Run models or checkpoints on benchmarks. Repeat it to resume, or to add new checkpoints."""
    with handle_errors(), stop_signals(pass_on=False):
        result = avdialog.sweep(
            plan, out, max_cost=max_cost, dry_run=dry_run, distributed=bool(context.obj)
        )
    if result:  # Of several processes, only the first reports.
        print(json.dumps(result, indent=2) if as_json else result)
        exit_with_gates({out: result}, as_json)
