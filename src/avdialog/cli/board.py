"""`submit`, `leaderboard` and `seal`, and `judge` on a board."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import avdialog
from avdialog.base.errors import InputError
from avdialog.base.extras import require
from avdialog.base.progress import printable, say
from avdialog.cli import options
from avdialog.cli.output import INCOMPLETE, working


def submit(
    run: options.Run,
    to: Annotated[
        str | None,
        Option(metavar="FOLDER_OR_REPO", help="A folder, or a Hub dataset for a pull request."),
    ] = None,
    with_audio: Annotated[bool, Option("--with-audio", help="Add the replies' speech.")] = False,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="On the board; default the model's.")
    ] = None,
    eval_results: Annotated[
        str | None,
        Option(metavar="FOLDER_OR_REPO", help="Write the Hub's .eval_results for this model repo."),
    ] = None,
    eval_dataset: Annotated[
        str | None, Option(metavar="ID", help="The Hub id of the data, for --eval-results.")
    ] = None,
) -> None:
    """Write a run's replies and verdicts as one file for a leaderboard."""
    with working():
        if not (to or eval_results):
            raise InputError("there is nowhere to submit to.", "give --to a folder or Hub dataset.")
        if eval_dataset and not eval_results:
            raise InputError("--eval-dataset is for --eval-results.", "give both, or neither.")
        report = avdialog.report(run)
    if eval_results:
        with working():
            from avdialog.api.eval_results import write_eval_results

            written = write_eval_results(report, eval_results, eval_dataset)
        print(written)
    if to:
        with working():
            from avdialog.api import submitting

            written = submitting.submit(report, to, name=name, audio=with_audio)
        print(written)
    tasks = report.made_from.run.manifest.data.tasks.values()
    if not report["complete"]:
        say("warning: the run is incomplete, so a board will show it as partial, with no rank.")
        raise typer.Exit(INCOMPLETE)
    if to and any(0 < task.selected < task.available for task in tasks):
        say(
            "note: the run leaves out some items. If --limit did that, a board shows it as partial."
        )


def leaderboard(
    results: Annotated[
        str, Option(metavar="FOLDER_OR_REPO", help="Where the submissions are kept.")
    ] = "results",
    data: Annotated[
        list[str] | None,
        Option("--data", metavar="DATA", help="The references; default the open suites."),
    ] = None,
    port: options.Port = None,
) -> None:
    """Serve a leaderboard that scores each submission again."""
    with working():
        require("leaderboard", "the leaderboard", "gradio")
        from avdialog.api.board import open_board

        board = open_board(results, data or ())
        for why in board.skipped:
            say(f"warning: {why}")
        from avdialog.ui.leaderboard.page import serve_board
        from avdialog.ui.serving import wait

        served = serve_board(board, port)
    say(f"Entries are kept in {results}. Stop with Ctrl+C.")
    print(served.url, flush=True)
    wait(served)


def seal(
    results: Annotated[str, Argument(help="A board's folder or Hub dataset.")],
    files: Annotated[
        list[str] | None, Argument(help="In judged/; default all that no pull request wrote.")
    ] = None,
) -> None:
    """Vouch for a board's stored verdicts as your own, so that it uses them."""
    with working():
        from avdialog.api.board_sealing import seal_board

        sealed, left, note = seal_board(results, files or ())
    lines = [f"Sealed {path}: {', '.join(assessors)}" for path, assessors in sealed.items()]
    lines += [f"Not sealed, {path}: {why}" for path, why in left.items()]
    print(printable("\n".join(lines) or "The verdicts are sealed already."))
    if note:
        say(note)
    if left:
        raise typer.Exit(INCOMPLETE)


def is_board(location: str) -> bool:
    with working():
        from avdialog.api import board

        return board.is_board(location)


def judge_entries(
    results: str,
    data: str | None,
    judge: str | None,
    pairs: list[str] | None,
    other_flags: bool,
    **more: Any,
) -> None:
    with working():
        if data is None:
            raise InputError(
                f"{results} is not a run. If it is a leaderboard, its references are needed.",
                "give them with --data, such as partner_open.",
            )
        if other_flags:
            raise InputError("a board is judged whole.", "leave out --tasks, --limit and --json.")
        from avdialog.api.board_judging import judge_board

        outcomes = judge_board(results, data, judge, settings=options.settings(pairs), **more)
    for name, undone, unavailable in outcomes:
        lines = [f"{name}: {f'not finished: {undone}' if undone else 'judged'}"]
        lines += [f"  {role} was not assessed: {why}" for role, why in unavailable.items()]
        print(printable("\n".join(lines)))
    if any(outcome.undone for outcome in outcomes):
        say("Finished verdicts are kept: repeat the command to go on.")
        raise typer.Exit(INCOMPLETE)
