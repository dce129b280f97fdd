"""The command line: argument parsing and printing. Commands import the library when they run."""

import gc

from avdialog.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    # Items and replies are many small objects without cycles, which the default rescans often.
    gc.set_threshold(200_000, 10, 10)
    app(prog_name="avdialog")
