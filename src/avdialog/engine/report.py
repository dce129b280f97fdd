"""`compare`: two runs, paired item by item."""

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.engine.score import report
from avdialog.reports.compare import RunComparison
from avdialog.reports.compare import compare as compare_reports
from avdialog.reports.gates import check_drop
from avdialog.reports.result import Report


def compare(
    first: Location | Report,
    second: Location | Report,
    *,
    max_drop: float | None = None,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
) -> RunComparison:
    """`second` minus `first`. Each is a run's folder, or what `run`, `score` or `report` returned.

    With `max_drop`, the result's `gate` says whether it passed. The other arguments are those of
    `report`, for the runs that are given as folders.
    """

    def scored(run: Location | Report) -> Report:
        if not isinstance(run, dict):
            return report(run, rules=rules, judge=judge, failed_as_wrong=failed_as_wrong)
        if not hasattr(run, "made_from"):
            raise InputError("a copy of a report has no items to pair.", "give the run's folder.")
        if rules or judge or failed_as_wrong:
            raise InputError(
                "a report is scored already, so rules, judge and failed_as_wrong cannot change it.",
                "give them to `avdialog.report`, or give the run's folder.",
            )
        return run

    compared = compare_reports(scored(first), scored(second))
    if max_drop is not None:
        compared["gate"] = check_drop(compared, max_drop)
    return compared
