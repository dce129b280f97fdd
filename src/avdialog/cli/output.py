"""Printing reports, and turning errors into exit statuses."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any

import typer

from avdialog.base.errors import InputError
from avdialog.base.progress import escape_unprintable, print_status

INCOMPLETE = 1
BAD_INPUT = 2
NOT_MET = 3


@contextmanager
def handle_errors(*, resumes: bool = True) -> Iterator[None]:
    """Turn an error into one message and an exit status, and keep standard output clean.

    `resumes` says whether the command's finished work survives an interruption.
    """
    try:
        # A user's model or a library may print, which would corrupt `--json`.
        with redirect_stdout(sys.stderr):
            yield
    except InputError as error:
        print_status(f"error: {error}")
        raise typer.Exit(BAD_INPUT) from None
    except OSError as error:
        print_status(f"error: {error}\nFix: check the path, its permissions and the free space.")
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt as stop:
        kept = ["Finished work is kept: repeat the command to go on."] if resumes else []
        print_status(" ".join(["Stopped.", *getattr(stop, "__notes__", kept)]))
        raise typer.Exit(INCOMPLETE) from None


def print_reports(reports: Mapping[str, Mapping[str, Any]], as_json: bool) -> None:
    """Print the reports, by the names of their runs, and exit with their status.

    The text of several is one table.
    """
    from avdialog.reports.overview import overview_of
    from avdialog.reports.report import (
        between_run_tables,
        detail_blocks,
        details_as_json,
        results_of,
    )

    spread = details_as_json(between_run_tables(results_of(reports).values()))
    if as_json:
        combined = {"runs": reports, "between_runs": spread}
        gates = [report["gate"]["passed"] for report in reports.values() if "gate" in report]
        output = {**combined, "passed": all(gates)} if gates else combined
        print(json.dumps(next(iter(reports.values())) if len(reports) == 1 else output, indent=2))
    else:
        tables = (escape_unprintable("\n".join(block)) for block in detail_blocks(spread))
        shown = overview_of(reports) if len(reports) > 1 else next(iter(reports.values()))
        print("\n\n".join([str(shown), *tables]))
    exit_with_gates(reports, as_json)


def exit_with_gates(results: Mapping[str, Mapping[str, Any]], as_json: bool) -> None:
    """Print the gates of these reports or comparisons, and exit with their status."""
    gates = {name: result["gate"] for name, result in results.items() if "gate" in result}
    if gates:
        from avdialog.reports.gates import gate_lines

        lines = (
            f"{name}: {line}" if len(gates) > 1 else line
            for name, gate in gates.items()
            for line in gate_lines(gate)
        )
        print(
            escape_unprintable("\n".join(["", *lines])), file=sys.stderr if as_json else sys.stdout
        )
    if not all(result.get("complete", True) for result in results.values()):
        raise typer.Exit(INCOMPLETE)
    if not all(gate["passed"] for gate in gates.values()):
        raise typer.Exit(NOT_MET)
