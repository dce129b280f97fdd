"""The command line: argument parsing and printing. Commands import the library when they run."""

import gc

from avdialog.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    # Items and replies are many small objects without cycles, which the default rescans often.
    gc.set_threshold(200_000, 10, 10)
    try:
        app(prog_name="avdialog")
    finally:
        gc.freeze()  # or the interpreter scans them all once more as it exits
