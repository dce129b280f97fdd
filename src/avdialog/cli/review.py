"""The `mine`, `review`, `agreement` and `experts` commands."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import avdialog
from avdialog.base.errors import InputError
from avdialog.base.imports import require_modules
from avdialog.base.progress import print_status
from avdialog.base.signals import stop_signals
from avdialog.cli import options
from avdialog.cli.output import INCOMPLETE, handle_errors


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
    with handle_errors(), stop_signals(pass_on=False):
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


def review(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN_OR_DIR...", help="Runs, to be mixed, or one mining folder."),
    ],
    ratings: Annotated[
        str | None, Option(metavar="FILE", help="Where to save; default RUN/ratings.csv.")
    ] = None,
    port: options.Port = None,
    data: options.MovedData = None,
    benchmark: options.BenchmarkFile = None,
    unreviewed: Annotated[
        bool, Option("--unreviewed", help="Mining folder: export unreviewed items too, marked.")
    ] = False,
) -> None:
    """Serve a page where people rate replies blind, or check mined items."""
    with handle_errors():
        require_modules("leaderboard", "the review page", "gradio")
        from avdialog.mining.folder import is_mining_folder

        mined = any(is_mining_folder(Path(folder).expanduser()) for folder in runs)
        if mined and (runs[1:] or ratings or data):
            raise InputError(
                "a mining folder is reviewed alone.",
                "leave out other folders, --ratings and --data.",
            )
        if unreviewed and not mined:
            raise InputError("--unreviewed is for a mining folder.", "leave it out.")
    if mined:
        _review_mined_items(runs[0], port, unreviewed)
        return
    with handle_errors():
        from avdialog.annotation.session import RatingSession

        session = RatingSession(runs, ratings=ratings, data=data, benchmark=benchmark)
        from avdialog.annotation.page import serve_review
        from avdialog.web.server import serve_until_stopped

        served = serve_review(session, port)
    files = ", ".join(str(file.path) for file in session.files)
    print_status(f"Ratings are saved in {files}. Stop with Ctrl+C.")
    print(served.url, flush=True)
    serve_until_stopped(served)


def _review_mined_items(folder: str, port: int | None, unreviewed: bool) -> None:
    with handle_errors():
        from avdialog.mining.review_page import MiningReview

        session = MiningReview(folder, unreviewed=unreviewed)
        from avdialog.mining.review_page import exported_text, serve_mine_review
        from avdialog.web.server import serve_until_stopped

        served = serve_mine_review(session, port)
    print_status(f"Decisions are saved in {session.log.path}. Stop with Ctrl+C, which exports.")
    print(served.url, flush=True)
    serve_until_stopped(served)
    with handle_errors():
        print_status(exported_text(session.finish()))


def agreement(
    run: options.Run,
    ratings: Annotated[
        str | None,
        Option(metavar="FILE|NAME", help="A table or a second judge; default RUN/ratings.csv."),
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="NAME", help="The judge to check; default the latest.")
    ] = None,
    data: options.MovedData = None,
    benchmark: options.BenchmarkFile = None,
    as_json: options.Json = False,
) -> None:
    """Compare a judge with people, or with a second judge."""
    with handle_errors():
        result = avdialog.agreement(run, ratings, judge=judge, data=data, benchmark=benchmark)
    print(json.dumps(result, indent=2, allow_nan=False) if as_json else result)


def experts(
    folder: Annotated[
        str, Argument(metavar="DIR", help="Conversations, and a table of ratings for each expert.")
    ],
    judge: Annotated[
        str | None, Option(metavar="M", help="Rates each conversation; default only saved ratings.")
    ] = None,
    rubric: Annotated[
        str | None, Option(metavar="FILE", help="Its criteria; default six of empathy.")
    ] = None,
    out: options.VerdictFolder = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    as_json: options.Json = False,
) -> None:
    """Measure a text judge against experts' ratings. Repeat the command to resume."""
    with handle_errors(), stop_signals(pass_on=False):
        from avdialog.annotation.experts import expert_agreement
        from avdialog.annotation.verdict_store import open_store

        store = open_store(judge, "experts", out, max_cost, concurrency)
        result = expert_agreement(folder, store, rubric)
    print(json.dumps(result, indent=2, allow_nan=False) if as_json else result)
    if not result["complete"]:
        raise typer.Exit(INCOMPLETE)
