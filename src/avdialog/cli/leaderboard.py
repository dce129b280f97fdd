"""The `submit`, `leaderboard`, `seal` and `publish` commands, and `judge` on a leaderboard."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from avdialog.base.errors import InputError
from avdialog.base.imports import require_modules
from avdialog.base.progress import escape_unprintable, print_status
from avdialog.cli import options
from avdialog.cli.output import BAD_INPUT, INCOMPLETE, handle_errors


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
    avi_entry: Annotated[
        str | None,
        Option(metavar="FILE", help="Write a --paper run's entry for AVI-Bench's own leaderboard."),
    ] = None,
    benchmark: options.BenchmarkFile = None,
) -> None:
    """Write a run's replies and verdicts as one file for a leaderboard."""
    with handle_errors():
        if not (to or eval_results) and avi_entry is None:
            raise InputError("there is nowhere to submit to.", "give --to a folder or Hub dataset.")
        if eval_dataset and not eval_results:
            raise InputError("--eval-dataset is for --eval-results.", "give both, or neither.")
        from avdialog.engine.report import score_stored

        result = score_stored(run, benchmark=benchmark)
    # First, so that nothing is sent for a run or a file that it refuses.
    if avi_entry is not None:
        with handle_errors():
            from avdialog.leaderboard.avi_entry import write_avi_entry

            written = write_avi_entry(result, avi_entry, name=name, board=to)
        print(written)
    if eval_results:
        with handle_errors():
            from avdialog.hub.eval_results import write_eval_results

            written = write_eval_results(result, eval_results, eval_dataset)
        print(written)
    if to:
        with handle_errors():
            from avdialog.leaderboard import submit as submitting

            written = submitting.submit(result, to, name=name, audio=with_audio)
        print(written)
    if not result.complete:
        print_status(
            "warning: the run is incomplete, so a board will show it as partial, with no rank."
        )
        raise typer.Exit(INCOMPLETE)
    if to and submitting.leaves_out_items(result):
        print_status(
            "note: the run leaves out some items, so a board shows it as partial, with no rank."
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
    benchmarks: Annotated[
        list[str] | None,
        Option("--benchmark", metavar="FILE", help="Also rank the benchmark in this file."),
    ] = None,
) -> None:
    """Serve a leaderboard that scores each submission again."""
    with handle_errors():
        require_modules("leaderboard", "the leaderboard", "gradio")
        from avdialog.leaderboard.board import open_board

        board = open_board(results, data or (), files=benchmarks or ())
        for why in board.skipped:
            print_status(f"warning: {why}")
        from avdialog.leaderboard.page.app import serve_board
        from avdialog.web.server import serve_until_stopped

        served = serve_board(board, port)
    print_status(f"Entries are kept in {results}. Stop with Ctrl+C.")
    print(served.url, flush=True)
    serve_until_stopped(served)


def seal(
    results: Annotated[str, Argument(help="A board's folder or Hub dataset.")],
    files: Annotated[
        list[str] | None, Argument(help="In judged/; default all that no pull request wrote.")
    ] = None,
) -> None:
    """Vouch for a board's stored verdicts as your own, so that it uses them."""
    with handle_errors():
        from avdialog.leaderboard.verdicts import seal_board

        sealed, left, note = seal_board(results, files or ())
    lines = [f"Sealed {path}: {', '.join(assessors)}" for path, assessors in sealed.items()]
    lines += [f"Not sealed, {path}: {why}" for path, why in left.items()]
    print(escape_unprintable("\n".join(lines) or "The verdicts are sealed already."))
    if note:
        print_status(note)
    if left:
        raise typer.Exit(INCOMPLETE)


def is_board(location: str) -> bool:
    with handle_errors():
        from avdialog.leaderboard import board

        return board.is_board(location)


def judge_entries(
    results: str,
    data: str | None,
    judge: str | None,
    pairs: list[str] | None,
    benchmark: str | None,
    other_flags: bool,
    **more: Any,
) -> None:
    """Judge every entry of a leaderboard, and print each one's outcome."""
    with handle_errors():
        if data is None:
            raise InputError(
                f"{results} is not a run. If it is a leaderboard, its references are needed.",
                "give them with --data, such as partner_open.",
            )
        if other_flags:
            raise InputError("a board is judged whole.", "leave out --tasks, --limit and --json.")
        from avdialog.leaderboard.verdicts import judge_board

        options.import_benchmark(benchmark)
        outcomes = judge_board(results, data, judge, settings=options.settings(pairs), **more)
    for name, undone, unavailable in outcomes:
        lines = [f"{name}: {f'not finished: {undone}' if undone else 'judged'}"]
        lines += [f"  {role} was not assessed: {why}" for role, why in unavailable.items()]
        print(escape_unprintable("\n".join(lines)))
    if any(outcome.undone for outcome in outcomes):
        print_status("Finished verdicts are kept: repeat the command to go on.")
        raise typer.Exit(INCOMPLETE)


def publish(
    namespace: Annotated[str, Argument(help="Your user or organisation on the Hub.")],
    data: Annotated[
        list[str] | None,
        Option(metavar="DATA", help="A built dataset or Hub id; repeat it. Default: open suites."),
    ] = None,
    public: Annotated[
        bool, Option("--public", help="Make it all public, but for private answers.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the uploads; build and send nothing.")
    ] = False,
    include: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A file or folder that you added to avdialog's; repeat it."),
    ] = None,
    no_board: Annotated[
        bool, Option("--no-board", help="Leave out the board's Space, which needs a paid plan.")
    ] = False,
    no_metrics: Annotated[
        bool, Option("--no-metrics", help="Leave out the metrics' Spaces.")
    ] = False,
) -> None:
    """Upload the metrics, datasets and leaderboard to the Hub."""
    with handle_errors():
        from avdialog.data.hub import repo_url
        from avdialog.hub import publish as publishing
        from avdialog.hub.plan import make_plan, upload_warnings

        plan = make_plan(
            namespace,
            data or (),
            public=public,
            include=include or (),
            board=not no_board,
            metrics=not no_metrics,
        )
        plan, waiting, refusals = (plan, [], []) if dry_run else publishing.publish(plan)
    gated = [upload.target for upload in plan.datasets]
    width = max(len(target.repo) for target in plan.targets)
    lines = ["Would upload:" if dry_run else "Uploaded:"]
    for target in (target for target in plan.targets if target not in waiting):
        access = "public" if target.public else "private"
        if target in gated:
            access += ", gated"
        lines.append(f"  {target.kind:7}  {target.repo:{width}}  {access:14}  {target.what}")
    blocks = ["\n".join(lines), *plan.notes, *(upload_warnings(plan) if dry_run else ())]
    if waiting:
        blocks.append(f"Not uploaded: {', '.join(target.repo for target in waiting)}")
    if plan.with_board and plan.space not in waiting:
        board = f"The board: {repo_url(plan.space.repo, 'space')}"
        blocks.append(publishing.token_step(plan) if dry_run else board)
    print(escape_unprintable("\n\n".join(blocks)))
    for refusal in refusals:
        print_status(f"error: {refusal}")
    if refusals:
        raise typer.Exit(BAD_INPUT)
