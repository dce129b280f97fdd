"""The command line: argument parsing and printing. Commands import the library when they run."""

from avdialog.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    app(prog_name="avdialog")
