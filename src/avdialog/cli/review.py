"""The commands that check a judge, or mined items."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import avdialog
from avdialog.base.errors import InputError
from avdialog.base.extras import require
from avdialog.base.progress import say
from avdialog.cli import options
from avdialog.cli.output import working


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
    unreviewed: Annotated[
        bool, Option("--unreviewed", help="Mining folder: export unreviewed items too, marked.")
    ] = False,
) -> None:
    """Serve a page where people rate replies blind, or check mined items."""
    with working():
        require("leaderboard", "the review page", "gradio")
        from avdialog.mining.folder import is_mine

        mined = any(is_mine(Path(folder).expanduser()) for folder in runs)
        if mined and (runs[1:] or ratings or data):
            raise InputError(
                "a mining folder is reviewed alone.",
                "leave out other folders, --ratings and --data.",
            )
        if unreviewed and not mined:
            raise InputError("--unreviewed is for a mining folder.", "leave it out.")
    if mined:
        _check_items(runs[0], port, unreviewed)
        return
    with working():
        from avdialog.api.reviewing import Review

        opened = Review(runs, ratings=ratings, data=data)
        from avdialog.ui.review import serve_review
        from avdialog.ui.serving import wait

        served = serve_review(opened, port)
    files = ", ".join(str(file.path) for file in opened.files)
    say(f"Ratings are saved in {files}. Stop with Ctrl+C.")
    print(served.url, flush=True)
    wait(served)


def _check_items(folder: str, port: int | None, unreviewed: bool) -> None:
    with working():
        from avdialog.api.mine_review import MineReview

        opened = MineReview(folder, unreviewed=unreviewed)
        from avdialog.ui.mine_review import exported_text, serve_mine_review
        from avdialog.ui.serving import wait

        served = serve_mine_review(opened, port)
    say(f"Decisions are saved in {opened.log.path}. Stop with Ctrl+C, which exports.")
    print(served.url, flush=True)
    wait(served)
    with working():
        say(exported_text(opened.finish()))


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
    as_json: options.Json = False,
) -> None:
    """Compare a judge with people, or with a second judge."""
    with working():
        result = avdialog.agreement(run, ratings, judge=judge, data=data)
    print(json.dumps(result, indent=2, allow_nan=False) if as_json else result)
