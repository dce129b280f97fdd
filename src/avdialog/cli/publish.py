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
) -> None:
    """Upload the metrics, datasets and leaderboard to the Hub."""
    with working():
        from avdialog.api import publishing
        from avdialog.api.publish_plan import make_plan
        from avdialog.data.hub_access import page_of

        plan = make_plan(namespace, data or (), public=public)
        plan = plan if dry_run else publishing.publish(plan)
    gated = [upload.target for upload in plan.datasets]
    width = max(len(target.repo) for target in plan.targets)
    lines = ["Would upload:" if dry_run else "Uploaded:"]
    for target in plan.targets:
        access = ("public" if target.public else "private") + ", gated" * (target in gated)
        lines.append(f"  {target.kind:7}  {target.repo:{width}}  {access:14}  {target.what}")
    board = f"The board: {page_of(plan.space.repo, 'space')}"
    last = publishing.token_step(plan) if dry_run else board
    print(printable("\n\n".join(["\n".join(lines), *plan.notes, last])))
