"""From outcomes to the decision, timing, quality and overall scores."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from avdialog.benchmarks.dive.outcomes import Outcome, outcomes, why_no_quality
from avdialog.benchmarks.interface import Basis, Evidence
from avdialog.benchmarks.lacking import absent
from avdialog.data.items import Item
from avdialog.scoring.statistics import Estimate, Statistics, sparse_ratio

#: Each is null where it is undefined. The summary has their means over the tasks.
RATES = ("window_response_rate", "early", "late", "missed", "decision", "latency")
GRADES = ("quality", "overall")
YIELD = "yield_latency"
_TIMINGS = dict(zip(RATES, ("on time", "early", "late", "missed"), strict=False))
_COUNTS = (
    *("speak", "silent", "kept", "false_alarms", "right", "credit", "graded"),
    *("delay", "delays", "yielding", "yields", *_TIMINGS.values()),
)
#: The range in seconds that a confidence interval assumes for an unobserved latency.
_LATENCY_BOUNDS = (0.0, 6.0)


def tally(outcome: Outcome) -> dict[str, float]:
    """Return one instance's additive counts: slots by timing, credit, latency and false alarms."""
    found, counts = outcome.match, dict.fromkeys(_COUNTS, 0.0)
    for number, slot in enumerate(found.slots):
        if not slot.speak:
            counts["silent"] += 1
            counts["kept"] += outcome.kept(number)
            continue
        timing = found.timing(number)
        counts["speak"] += 1
        counts[timing] += 1
        if outcome.right and outcome.right.get(number):
            counts["right"] += 1
            counts["credit"] += 1 if timing == "on time" else 0.5
    delays, yields = found.latencies(), found.yield_latencies()
    return counts | {
        "false_alarms": found.false_alarms,
        "graded": outcome.right is not None,
        "delay": sum(delays),
        "delays": len(delays),
        "yielding": sum(yields),
        "yields": len(yields),
    }


def reduce(sums: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Compute rates and scores from summed counts, omitting those that are undefined."""
    speak, answered = sums["speak"], sums["speak"] - sums["missed"]
    fractions = {name: (100 * sums[timing], speak) for name, timing in _TIMINGS.items()}
    fractions["decision"] = (
        50 * (answered * sums["silent"] + sums["kept"] * speak),
        speak * sums["silent"],
    )
    fractions["kept_silent"] = 100 * sums["kept"], sums["silent"]
    fractions["latency"] = sums["delay"], sums["delays"]
    fractions[YIELD] = sums["yielding"], sums["yields"]
    if sums["graded"][0] == sums["n"][0]:
        credit = sums["credit"]
        fractions["quality"] = 100 * sums["right"], answered
        fractions["score"] = 200 * credit, credit + speak + sums["false_alarms"]
    return {
        name: sparse_ratio(above, below) for name, (above, below) in fractions.items() if below[0]
    }


def _totals(scores: Mapping[str, Estimate]) -> dict[str, Estimate]:
    if "decision" not in scores:
        return {}
    return {"decision": (100 - scores["missed"] + scores["kept_silent"]) / 2}


def task_statistics(items: Sequence[Item], evidence: Evidence) -> Statistics:
    """Score one task's instances."""
    seconds = {"latency": _LATENCY_BOUNDS, YIELD: _LATENCY_BOUNDS}
    statistics = Statistics(reduce, bounds_of=seconds, totals=_totals)
    statistics.counts = Counter(false_alarms=0, missing=0)
    if why := why_no_quality(items, evidence):
        statistics.no_total = f"overall rests on quality, and {why}"
    for outcome in outcomes(items, evidence):
        statistics.add(outcome.item.group, tally(outcome), outcome.item.key)
        missing = absent([outcome.item], evidence)
        statistics.counts.update(false_alarms=outcome.match.false_alarms, missing=missing)
    return statistics


def outcomes_of(run: Basis) -> dict[str, list[Outcome]]:
    """Return the instance results of all a run's trials, by task."""
    return {
        task: [outcome for trial in run.trials for outcome in outcomes(items, trial)]
        for task, items in run.items.items()
    }


def percentiles(name: str, seconds: Sequence[float]) -> dict[str, float | None]:
    """Return the median and the 95th percentile, as `NAME_median` and `NAME_p95`."""
    shares = {f"{name}_median": 50, f"{name}_p95": 95}
    return {
        key: float(np.percentile(seconds, at)) if seconds else None for key, at in shares.items()
    }


def summary(scores: Mapping[str, Estimate], run: Basis) -> dict[str, Estimate | float | None]:
    """Return the run's summary: means over tasks, latency percentiles and counts."""
    by_task = outcomes_of(run)
    every = [outcome for some in by_task.values() for outcome in some]
    found: dict[str, Estimate | float | None] = {}
    for name in (*RATES, *GRADES):
        keys = (task if name == "overall" else f"{task}.{name}" for task in by_task)
        defined = [scores[key] for key in keys if key in scores]
        found[name] = np.mean(defined, axis=0) if defined else None
    # A mean over only those tasks that can be graded would pass for one over all.
    if any(outcome.right is None for outcome in every):
        found |= dict.fromkeys(GRADES)
    cues = {
        task: sum(len(o.match.yield_latencies()) for o in some) for task, some in by_task.items()
    }
    yielding = {task: n for task, n in cues.items() if f"{task}.{YIELD}" in scores}
    means = [scores[f"{task}.{YIELD}"] for task in yielding]
    found[YIELD] = np.average(means, axis=0, weights=list(yielding.values())) if means else None
    found |= percentiles("latency", [s for each in every for s in each.match.latencies()])
    found |= percentiles(YIELD, [s for each in every for s in each.match.yield_latencies()])
    found["false_alarms"] = sum(outcome.match.false_alarms for outcome in every)
    if not by_task or any(trial.left_out for trial in run.trials):
        found = dict.fromkeys(found)
    items = [item for some in run.items.values() for item in some]
    return found | {"instances": len(items), "missing": absent(items, run.trials[0])}
