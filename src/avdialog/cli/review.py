"""The commands that check a judge."""

import json
from typing import Annotated

from typer import Argument, Option

import avdialog
from avdialog.base.extras import require
from avdialog.base.progress import say
from avdialog.cli import options
from avdialog.cli.output import working


def review(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Folders of runs, to be mixed.")],
    ratings: Annotated[
        str | None, Option(metavar="FILE", help="Where to save; default RUN/ratings.csv.")
    ] = None,
    port: Annotated[
        int | None, Option(metavar="N", min=1, max=65535, help="Default: the first free from 7860.")
    ] = None,
    seed: Annotated[int, Option(metavar="S", help="Of the order.")] = 0,
    data: options.MovedData = None,
) -> None:
    """Serve a page where people rate replies blind."""
    with working():
        require("leaderboard", "the review page", "gradio")
        from avdialog.api.reviewing import Review

        opened = Review(runs, ratings=ratings, seed=seed, data=data)
        from avdialog.ui.review import serve_review
        from avdialog.ui.serving import wait

        served = serve_review(opened, port)
    files = ", ".join(str(file.path) for file in opened.files)
    say(f"Ratings are saved in {files}. Stop with Ctrl+C.")
    print(served.url, flush=True)
    wait(served)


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
