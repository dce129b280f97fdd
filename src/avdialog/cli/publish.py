"""The `publish` command."""

from typing import Annotated

from typer import Argument, Option

from avdialog.base.progress import printable
from avdialog.cli.output import working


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
    with working():
        from avdialog.api import publishing
        from avdialog.api.publish_plan import limits, make_plan
        from avdialog.data.hub_access import page_of

        plan = make_plan(
            namespace,
            data or (),
            public=public,
            include=include or (),
            board=not no_board,
            metrics=not no_metrics,
        )
        plan, waiting, refusal = (plan, [], None) if dry_run else publishing.publish(plan)
    gated = [upload.target for upload in plan.datasets]
    width = max(len(target.repo) for target in plan.targets)
    lines = ["Would upload:" if dry_run else "Uploaded:"]
    for target in (target for target in plan.targets if target not in waiting):
        access = ("public" if target.public else "private") + ", gated" * (target in gated)
        lines.append(f"  {target.kind:7}  {target.repo:{width}}  {access:14}  {target.what}")
    blocks = ["\n".join(lines), *plan.notes, *(limits(plan) if dry_run else ())]
    if waiting:
        blocks.append(f"Not uploaded: {', '.join(target.repo for target in waiting)}")
    if plan.with_board and plan.space not in waiting:
        board = f"The board: {page_of(plan.space.repo, 'space')}"
        blocks.append(publishing.token_step(plan) if dry_run else board)
    print(printable("\n\n".join(blocks)))
    if refusal:
        with working():
            raise refusal
