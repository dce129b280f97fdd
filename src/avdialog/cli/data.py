"""The `data` commands."""

from typing import Annotated

import typer
from typer import Argument, Option

from avdialog.cli.output import working

data_app = typer.Typer(help="Build datasets.", no_args_is_help=True, rich_markup_mode=None)


@data_app.command()
def build(
    script: Annotated[str, Argument(help="A name from `avdialog list`, or a script's path.")],
    out: Annotated[str, Option(metavar="DIR", help="A new folder.")],
    source: Annotated[
        str | None, Option(metavar="PATH", help="What to import: a folder or a Hub id.")
    ] = None,
    size: Annotated[int | None, Option(metavar="N", min=1, help="Items a task.")] = None,
    seed: Annotated[int | None, Option(metavar="S", help="The seed of an open suite.")] = None,
) -> None:
    """Write a dataset as Parquet with embedded media and a card."""
    with working():
        from avdialog.api.data import build

        sizes = build(script, out, source=source, size=size, seed=seed)
    print(f"{out}: {sum(sizes.values())} items of {', '.join(sizes)}")
