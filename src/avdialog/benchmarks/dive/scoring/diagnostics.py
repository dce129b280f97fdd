"""DIVE's diagnostic tables: scores by task and condition, and latency."""

from collections.abc import Sequence

from avdialog.benchmarks.dive.scoring.scores import (
    InstanceResult,
    count_slots,
    percentiles,
    reduce_counts,
    results_by_task,
)
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.scoring.figures import DetailTable, IntervalEstimate
from avdialog.scoring.statistics import Statistics, bootstrap_scores, confidence_interval

_COLUMN_TITLES = {"decision": "decision", "quality": "quality", "score": "overall"}


def diagnostics(run: ScoringInputs) -> dict[str, DetailTable]:
    """Return the non-empty diagnostic tables of a run, by name."""
    by_task = results_by_task(run)
    parts = dict(by_task)
    for task, some in by_task.items():
        conditions = sorted({each.item.hidden.get("condition") or "" for each in some})
        if len(conditions) < 2 or not all(conditions):
            continue
        for name in conditions:
            parts[f"{task}, {name}"] = [r for r in some if r.item.hidden["condition"] == name]
    every = [result for some in by_task.values() for result in some]
    scores = {name: row for name, some in parts.items() if (row := _score_row(some))}
    timed = {**by_task, "all": every}
    latencies = {name: row for name, some in timed.items() if (row := _latency_row(some))}
    tables = {
        "conditions": DetailTable("By task and condition", scores),
        "latency": DetailTable("Latency in seconds", latencies, notes=_lag_notes(run)),
    }
    return {name: detail for name, detail in tables.items() if detail.rows or detail.notes}


def _score_row(results: Sequence[InstanceResult]) -> dict[str, IntervalEstimate]:
    statistics = Statistics(reduce_counts)
    for result in results:
        statistics.add(result.item.group, count_slots(result))
    scores = bootstrap_scores(statistics, results[0].item.task) if results else {}
    groups = len(set(statistics.groups))
    return {
        title: IntervalEstimate(
            float(scores[name][0]), *confidence_interval(scores[name]), len(results), groups
        )
        for name, title in _COLUMN_TITLES.items()
        if name in scores
    }


def _latency_row(results: Sequence[InstanceResult]) -> dict[str, IntervalEstimate]:
    kinds = {
        "response": [seconds for result in results for seconds in result.match.latencies()],
        "yield": [seconds for result in results for seconds in result.match.yield_latencies()],
    }
    return {
        name.replace("_", " "): IntervalEstimate(value, n=len(seconds))
        for kind, seconds in kinds.items()
        for name, value in percentiles(kind, seconds).items()
        if seconds
    }


def _lag_notes(run: ScoringInputs) -> list[str]:
    replies = (trial.replies.values() for trial in run.trials)
    lags = [reply.output["lag"] for some in replies for reply in some if "lag" in reply.output]
    if not lags:
        return []
    send, receive = (1000 * max(lag[side]["max"] for lag in lags) for side in ("send", "receive"))
    return [f"avdialog was at most {send:.0f} ms late in sending, and {receive:.0f} ms in hearing."]
