"""The command that mines videos."""

import json
from typing import Annotated

import typer
from typer import Argument, Option

import avdialog
from avdialog.cli import options
from avdialog.cli.output import INCOMPLETE, working


def mine(
    context: typer.Context,
    videos: Annotated[
        str, Argument(metavar="VIDEOS", help="A folder, one video, a manifest or a topic tree.")
    ],
    out: Annotated[str, Option(metavar="DIR", help="The mining folder, and then the dataset.")],
    model: Annotated[
        str | None, Option(metavar="M", help="For stages 4 and 5; it should hear and see.")
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="M", help="Rates stage 5's replies; default the model.")
    ] = None,
    until: Annotated[
        str | None,
        Option(
            metavar="STAGE", help="1 to 6, or source, listen, speakers, filter, contrast, review."
        ),
    ] = None,
    pairs: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A threshold or a model's name."),
    ] = None,
    concurrency: options.Concurrency = None,
    max_cost: Annotated[
        float | None, Option(metavar="X", help="Stop before the folder costs more; needs prices.")
    ] = None,
    unreviewed: Annotated[
        bool, Option("--unreviewed", help="Export unchecked items too, marked as such.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Turn videos into Partner-Bench items. Repeat the command to resume."""
    with working():
        funnel = avdialog.mine(
            videos,
            out,
            model=model,
            judge=judge,
            until=until,
            concurrency=concurrency,
            max_cost=max_cost,
            unreviewed=unreviewed,
            settings=options.settings(pairs),
            distributed=bool(context.obj),
        )
    if funnel:  # Of several processes, only the first reports.
        print(json.dumps(funnel, indent=2) if as_json else funnel)
        if not funnel["complete"]:
            raise typer.Exit(INCOMPLETE)
