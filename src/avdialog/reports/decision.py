"""The release decision of `compare --margin`: ship, hold or cannot tell."""

from collections.abc import Iterator
from typing import Any

from avdialog.reports.compare import Comparison, one_point
from avdialog.reports.further_items import items_needed
from avdialog.reports.run_diff import SIDES
from avdialog.scoring.margin import MarginTest, joint_verdict


def decide(comparison: Comparison, margin: float) -> dict[str, Any]:
    """Return the `decision` of a comparison that was made with this margin."""
    tests = comparison.tests
    marked = {*comparison.first.contradicted, *comparison.second.contradicted}
    verdict = joint_verdict([test for name, test in tests.items() if name not in marked])
    unsound, gaps = list(_unsound(comparison)), list(_gaps(comparison))
    if doubted := [name for name in tests if name in marked]:
        gaps.append(
            f"A judge's verdicts contradict the items' checks in {', '.join(doubted)}. Test it "
            "with `avdialog doctor --judge M`, or judge both runs with another."
        )
    # A gap keeps the second run from shipping, but a drop that is shown elsewhere still holds it.
    if unsound or (gaps and verdict == "ship"):
        verdict = "cannot_tell"
    lacks_items = verdict == "cannot_tell" and not (unsound or gaps)
    return {
        "verdict": verdict,
        "margin": margin,
        "scores": {name: _as_json(test) for name, test in tests.items()},
        "obstacles": [*unsound, *gaps],
        "unchecked": dict(_unchecked(comparison)),
        "needed": items_needed(comparison) if lacks_items else None,
    }


def _as_json(test: MarginTest) -> dict[str, Any]:
    return {
        "verdict": test.verdict,
        "low": float(test.low),
        "high": float(test.high),
        "threshold": -test.sign * test.margin + 0.0,
        "higher_is_better": test.sign > 0,
    }


def _unsound(comparison: Comparison) -> Iterator[str]:
    """Yield why the differences may not be the models', so that they can decide nothing."""
    for side, result in zip(SIDES, (comparison.first, comparison.second), strict=True):
        if not result.complete:
            yield f"The {side} run is incomplete. Repeat its command to finish it."
    if unlike := comparison.scoring_differences:
        yield (
            f"The runs are not scored alike ({', '.join(unlike)}). Give --rules or --judge, or "
            "judge one again."
        )


def _gaps(comparison: Comparison) -> Iterator[str]:
    """Yield what could hide a drop from the intervals."""
    first, second = comparison.first, comparison.second
    for name, why in comparison.lost.items():
        yield f"{name} is not compared: {why}."
    if first.complete and second.complete:
        for name, each in comparison.aggregates.items():
            had_interval = name in first.estimates and each.first is not None
            in_points = one_point(first.benchmark.get_metric(name)) is not None
            if had_interval and in_points and each.second is None and not comparison.lost:
                yield f"{name} is not compared: the second run has no such score."
        # Under --failed-as-wrong, the first run's failures lower the bar for the second.
        failed = [{key for t in each.trials for key in t.failed} for each in (first, second)]
        if alone := (failed[0] - failed[1]) & {item.key for item in second.run.items}:
            yield (
                f"Items that failed only in the first run count as wrong ({len(alone)}), which "
                "favours the second. Repeat the first's command."
            )
    if not comparison.tests:
        yield "No score that a margin applies to can be compared."


def _unchecked(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Yield each task and compared score that the margin does not decide, with the reason."""
    for name, task in comparison.tasks.items():
        if task.reason and name not in comparison.lost:
            yield name, task.reason
    for name, each in comparison.differences():
        if each.change and name not in comparison.tests:
            why = "it has no interval" if each.change.low is None else "its scale has no bound"
            yield name, f"{why}, and the second run is worse" if each.better == "first" else why
