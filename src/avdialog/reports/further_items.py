"""The items that would let a margin decide: how many, from which data, and at what cost."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.mappings import grouped
from avdialog.catalog.suite_names import LARGEST_SIZE, SuiteName
from avdialog.reports.compare import Comparison
from avdialog.reports.result import EvalResult
from avdialog.reports.run_diff import SIDES
from avdialog.reports.trials import run_arms
from avdialog.runs.journal import (
    RECOGNISER,
    UNASKED,
    VOICE,
    Jobs,
    Journal,
    UsageTotals,
    repeat_variants,
)
from avdialog.scoring.sample_size import SampleSize

#: By task: what one party used for each job in which it took part.
JobUsage = Mapping[str, Sequence[Mapping[str, float]]]

_MEASURES = ("input_tokens", "output_tokens", "cost")


def items_needed(comparison: Comparison) -> dict[str, Any]:
    """Return a decision's `needed`. Its `limit` is None if no size would ship an equal model."""
    tests = list(comparison.tests.values())
    tasks = {task for test in tests for task in test.difference.shares}
    shared = {task: count for task, count in comparison.selected.items() if task in tasks}
    records = comparison.second.run.manifest.data.tasks
    available = {task: records[task].available for task in shared}
    sizes = SampleSize(tests, comparison.level, shared)
    fitting = sizes.if_equal(available)
    limit = fitting or sizes.if_equal()
    measured = sizes.if_as_measured()
    needed: dict[str, Any] = {
        "limit": limit,
        "too_few": {},
        "advice": [],
        **dict.fromkeys(("data", "items", "cost", "runs")),
        "as_measured": measured and {"verdict": measured[0], "limit": measured[1]},
    }
    if limit is None:
        return needed
    if not fitting:
        needed["too_few"] = {task: count for task, count in available.items() if count < limit}
        needed["data"] = _larger_suite(comparison.second, limit)
    needed["advice"] = list(_advice(comparison.second, needed))
    one, other, resumed = comparison.first, comparison.second, bool(fitting)
    runs = _further_run(one, other, limit, resumed), _further_run(other, one, limit, resumed)
    costs = [party["cost"] for run in runs for party in run["usage"].values()]
    return needed | {
        "items": sum(run["items"] for run in runs),
        "cost": None if None in costs or not costs else sum(costs),
        "runs": dict(zip(SIDES, runs, strict=True)),
    }


def _larger_suite(result: EvalResult, size: int) -> str | None:
    """Return the `--data` of an open suite with `size` items a task, if there can be one."""
    benchmark = result.benchmark
    if not benchmark.open_suite or size > LARGEST_SIZE:
        return None
    name = Path(result.run.manifest.data.location).name
    is_suite = re.split("[@:]", name)[0] == benchmark.open_suite.partition("@")[0]
    try:
        named = SuiteName.parse(name if is_suite else "")
    except InputError:  # a folder that is only named like a suite
        named = SuiteName("")
    return str(replace(named, suite=benchmark.open_suite, size=size))


def _advice(result: EvalResult, needed: Mapping[str, Any]) -> Iterator[str]:
    """Yield what to type to get the items."""
    limit, manifest, suite = needed["limit"], result.run.manifest, result.benchmark.open_suite
    by_count = grouped((count, task) for task, count in needed["too_few"].items())
    if counts := "; ".join(f"{n:,} of {', '.join(tasks)}" for n, tasks in by_count.items()):
        yield f"The data has too few: {counts}."
    if not counts:
        yield f"Repeat both runs' commands with --limit {limit}. They keep what they have."
    elif not suite:
        yield "Run both models on data with that many, or accept a wider margin."
    else:
        build = f"what `avdialog data build {suite.partition('@')[0]} --size {limit}` writes"
        data = f"--data {needed['data']}" if needed["data"] else build
        yield f"Run both models on {data}, with no --limit and a new --out."
        if manifest.data.source.name != suite:
            yield "That suite's items are of another kind, so the size and cost are rough for it."
    # The manifest counts a task's items before these narrow them.
    if "only" in manifest.conditions or manifest.conditions.get("lang", "all") != "all":
        yield "Only the kinds of item that these runs select count, so the data may need more."


def _further_run(
    result: EvalResult, other: EvalResult, limit: int, resumed: bool
) -> dict[str, Any]:
    """Return the items that a run lacks, and their usage. On other data, it lacks them all."""
    records = result.run.manifest.data.tasks
    further = {
        task: max(min(limit, records[task].available) - each.items, 0) if resumed else limit
        for task, each in result.tasks.items()
    }
    usage = _usage(result, further)
    # A judge or user whose every reply came from the cache was paid for in the other run.
    unknown = [party for party, used in usage.items() if party != "model" and used["cost"] is None]
    if unknown and result.run.manifest.conditions == other.run.manifest.conditions:
        theirs = _usage(other, further)
        for party in (party for party in unknown if party in theirs):
            if usage[party]["input_tokens"] is None:
                usage[party] = theirs[party]
    return {"items": sum(further.values()), "usage": usage}


def _usage(result: EvalResult, further: Mapping[str, int]) -> dict[str, dict[str, Any]]:
    """Estimate by party what further items of each task would use."""
    if not any(further.values()):
        return {}
    growth = {task: further.get(task, 0) / each.items for task, each in result.tasks.items()}
    usage: dict[str, dict[str, Any]] = {}
    for party, totals, jobs in _parties(result):
        if estimate := _extrapolate(totals, jobs, growth):
            # A voice or recogniser may serve both the model and a judge.
            earlier = usage.get(party, dict.fromkeys(estimate, 0))
            usage[party] = {
                name: None if None in (value, earlier[name]) else value + earlier[name]
                for name, value in estimate.items()
            }
    if result.run.manifest.model.imported:
        usage["model"] = dict.fromkeys(("requests", *_MEASURES))
    return usage


def _parties(result: EvalResult) -> Iterator[tuple[str, UsageTotals, JobUsage]]:
    """Yield the model, the simulated user, the latest judges, and paid voices and recognisers."""
    run = result.run
    jobs = Jobs(run.items, repeat_variants(run.manifest.repeats), run_arms(result.benchmark, run))
    journals: list[tuple[str, Journal, bool]] = [("model", run.replies, True)]
    for role, record in run.manifest.assessors.items():
        if not record.unavailable:
            journals.append((role, run.verdicts(record), record.judge))
    for owner, journal, is_model in journals:
        for party, used in _job_usage(journal, jobs).items():
            totals = journal.usage_totals[party]
            # Other assessors, such as FENSE, run on this machine.
            if is_model or totals.usage["priced"]:
                yield party or owner, totals, used


def _job_usage(journal: Journal, jobs: Jobs) -> Mapping[str, JobUsage]:
    """Return by party, and then by task, the usage of each job."""
    found: defaultdict[str, defaultdict[str, list[Mapping[str, float]]]]
    found = defaultdict(lambda: defaultdict(list))
    # The journal has only the totals of these, so each job is taken to have its share.
    shared = [party for party in (VOICE, RECOGNISER) if party in journal.usage_totals]
    for item, variant in jobs:
        if final := journal.get(item.key, variant):
            used = {p: Counter(each) for p, each in journal.steps_usage(item.key, variant).items()}
            if not final.output.get(UNASKED):
                used.setdefault("", Counter()).update(final.usage)
            for party in (*used, *shared):
                found[party][item.task].append(used.get(party, {}))
    return found


def _extrapolate(
    totals: UsageTotals, jobs: JobUsage, growth: Mapping[str, float]
) -> dict[str, float | None]:
    """Scale one party's usage by each task's growth. What was never recorded is None.

    A cached reply was free, and a new one will not be, so it counts as the mean of the others.
    """
    further = {task: len(some) * growth[task] for task, some in jobs.items()}
    requests_a_job = totals.usage["replies"] / sum(map(len, jobs.values()))
    if not (requests := round(requests_a_job * sum(further.values()))):
        return {}
    estimate: dict[str, float | None] = {"requests": requests}
    asked = totals.usage["replies"] - totals.usage["cached"]
    for name in _MEASURES:
        recorded = totals.usage["priced"] if name == "cost" else asked
        if name not in totals.usage or recorded <= 0:
            estimate[name] = None
            continue
        total, typical = 0.0, requests_a_job * totals.usage[name] / recorded
        for task, some in jobs.items():
            known = [each[name] for each in some if name in each and not each.get("cached")]
            total += further[task] * (fmean(known) if known else typical)
        estimate[name] = total if name == "cost" else round(total)
    return estimate
