"""`compare`: two runs, paired item by item."""

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.engine.score import score_stored
from avdialog.reports.compare import compare as compare_results
from avdialog.reports.comparison_report import RunComparison, make_comparison_report
from avdialog.reports.gates import check_drop
from avdialog.reports.report import Report
from avdialog.reports.result import EvalResult


def compare(
    first: Location | Report,
    second: Location | Report,
    *,
    max_drop: float | None = None,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
) -> RunComparison:
    """Compare two runs item by item. A difference is `second` minus `first`.

    Each is a run's folder, or what `run`, `score` or `report` returned. With `max_drop`, the
    result's `gate` says whether it passed. The other arguments are those of `report`, for the runs
    that are given as folders.
    """

    def scored(run: Location | Report) -> EvalResult:
        if not isinstance(run, dict):
            return score_stored(run, rules=rules, judge=judge, failed_as_wrong=failed_as_wrong)
        if not isinstance(run, Report) or run.result is None:
            raise InputError("a copy of a report has no items to pair.", "give the run's folder.")
        if rules or judge or failed_as_wrong:
            raise InputError(
                "a report is scored already, so rules, judge and failed_as_wrong cannot change it.",
                "give them to `avdialog.report`, or give the run's folder.",
            )
        return run.result

    comparison = compare_results(scored(first), scored(second))
    compared = make_comparison_report(comparison)
    if max_drop is not None:
        compared["gate"] = check_drop(comparison, max_drop)
    return compared
