"""What a sweep ends in: its report, whose text is one table, and its page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, describe_user_error
from avdialog.models.python.calls import redact_keys
from avdialog.reports.html.steps import write_step_page
from avdialog.reports.overview import Overview, OverviewRun
from avdialog.reports.report import PrintableDict, Report
from avdialog.sweeps.folder import PAGE
from avdialog.sweeps.grid import SweepRun


@dataclass(frozen=True)
class Outcome:
    """A run's report, or why it has none. With neither, it was not begun."""

    run: SweepRun
    folder: Path
    report: Report | None = None
    error: str | None = None
    #: Why it ended early, if it did.
    stopped: str | None = None


class SweepReport(PrintableDict):
    """The object that `sweep --json` prints. `str()` gives its table."""

    def _blocks(self) -> list[list[str]]:
        stopped = [f"Stopped early: {self['stopped']}. Repeat the command to go on."]
        page = [f"Scores over steps: {self['page']}"]
        blocks = self.overview().blocks()
        return [*blocks, stopped if self["stopped"] else [], page if self["page"] else []]

    def overview(self) -> Overview:
        names = ("model", "benchmark", "report", "error", "step", "series", "gone")
        return Overview([OverviewRun(**{n: run[n] for n in names}) for run in self["runs"]])


def sweep_report(outcomes: Sequence[Outcome], out: Path, stopped: str | None) -> SweepReport:
    """Return a sweep's report, and write its page unless some runs were not begun."""
    report = SweepReport(
        complete=all(each.report and each.report["complete"] for each in outcomes),
        stopped=stopped,
        page=None,
        runs=[
            run_fields(each.run, each.folder) | {"error": each.error, "report": each.report}
            for each in outcomes
        ],
    )
    # Those runs may be finished ones, whose points the earlier page has.
    if all(each.report or each.error for each in outcomes):
        write_step_page(report.overview(), out / PAGE)
        report["page"] = str(out / PAGE)
    return report


def run_fields(run: SweepRun, folder: Path) -> dict[str, Any]:
    """Return what names a run in a report or an estimate."""
    model = run.model
    return {
        "model": model.name,
        "series": model.series,
        "step": model.step,
        "gone": model.is_gone,
        "benchmark": run.benchmark,
        "folder": str(folder),
    }


def describe_failure(error: BaseException) -> str:
    """Return why a run failed, on one line."""
    text = str(error) if isinstance(error, InputError) else describe_user_error(error)
    return redact_keys(" ".join(text.split()))
