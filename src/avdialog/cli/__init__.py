"""The command line: argument parsing and printing. Commands import the library when they run."""

import gc
import io
import sys

from avdialog.cli.app import app

__all__ = ["app", "main"]


def main(*, distributed: bool = False) -> None:
    """With `distributed`, a launcher's processes share `run`, `sweep`, `judge` and `mine`.

    The `avdialog` program does not, since a training job may call it and pass on its ranks.
    """
    # Items and replies are many small objects without cycles, which the default rescans often.
    gc.set_threshold(200_000, 10, 10)
    # Redirected on Windows, or in an ASCII locale, the output cannot hold every name in a table.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="avdialog", obj=distributed)
    finally:
        gc.freeze()  # or the interpreter scans them all once more as it exits
