"""Two runs, paired item by item. This needs no model, media or network."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from avdialog.benchmarks.interface import Benchmark, Summary
from avdialog.results.compared import Compared
from avdialog.results.flips import flips
from avdialog.results.media_digests import media_notes
from avdialog.results.origins import cautions
from avdialog.results.report import Report
from avdialog.results.settings import SCORING, differing
from avdialog.results.sharing import SIDES, Shared, share, unscored
from avdialog.scoring.differences import Pairing, corrected
from avdialog.scoring.statistics import FEWEST_GROUPS, TINY, Estimate

__all__ = ["Compared", "compare"]

Pair = tuple[Estimate, Estimate]


def compare(first: Report, second: Report) -> Compared:
    """`second` minus `first`. Only `flipped` tells of single items."""
    shared = share(first, second)
    benchmark = first.made_from.benchmark
    pairing = Pairing({task: each.statistics for task, each in shared.items() if each.statistics})
    shown = [name for task in shared for name in (task, *(f"{task}.{p}" for p in benchmark.parts))]
    pairs = {name: pairing.scores[name] for name in shown if name in pairing.scores}
    ones, others = (_aggregates(first, second, side, shared, pairing) for side in range(2))
    aggregates = {
        name: (one, other)
        for name, one in ones.items()
        if isinstance(one, np.ndarray) and isinstance(other := others.get(name), np.ndarray)
    }
    # An aggregate that is merely a task's score under another name is no further test.
    tests = len({id(one) for one, _ in (*pairs.values(), *aggregates.values())})
    level = corrected(tests)

    def row(pair: Pair | None, name: str) -> dict[str, Any]:
        if pair is None:
            return _row(None, None)
        span = pairing.interval(*pair, level)
        return _row(pair[0][0], pair[1][0], span, name in benchmark.lower_is_better)

    tasks = {}
    for task, each in shared.items():
        scored = each.statistics[0] if each.statistics else None
        parts = {
            p: row(pairs[name], p) for p in benchmark.parts if (name := f"{task}.{p}") in pairs
        }
        tasks[task] = row(pairs.get(task), task) | {
            "items": len(set(scored.keys)) if scored else 0,
            "groups": len(set(scored.groups)) if scored else 0,
            "parts": parts,
            "reason": None if task in pairs else each.reason or _no_total(each),
        }
    summary = {
        name: row(aggregates[name], name) if name in aggregates else _plain(one, others.get(name))
        for name, one in ones.items()
    }
    compared = Compared(
        benchmark=benchmark.name,
        runs=[
            {n: run[n] for n in ("model", "source", "signature", "complete")}
            for run in (first, second)
        ],
        complete=first["complete"] and second["complete"],
        level=level,
        tasks=tasks,
        summary=summary,
        settings=differing(first, second, {i.key for each in shared.values() for i in each.items}),
        flipped=dict(_flipped(benchmark, shared, pairing)),
    )
    compared["different"] = any(each["different"] for _, each in compared.rows())
    compared["lost"] = dict(_lost(first, second, shared))
    compared["notes"] = list(_notes(compared, first, second, shared))
    compared.lower_is_better = benchmark.lower_is_better
    return compared


def _row(
    first: float | None,
    second: float | None,
    span: tuple[float, float] | None = None,
    lower_is_better: bool = False,
) -> dict[str, Any]:
    first, second = (float(x) if isinstance(x, float) else x for x in (first, second))
    gap = None if first is None or second is None else second - first
    low, high = (None, None) if span is None else map(float, span)
    different = span is not None and not span[0] <= 0 <= span[1]
    return {
        "first": first,
        "second": second,
        "difference": 0.0 if gap and abs(gap) < TINY else gap,
        "low": low,
        "high": high,
        "different": different,
        "better": SIDES[(gap > 0) != lower_is_better] if gap and different else None,
    }


def _plain(*both: Estimate | float | None) -> dict[str, Any]:
    """A count or a percentile, which has no interval, or what one run lacks."""
    first, second = (each[0] if isinstance(each, np.ndarray) else each for each in both)
    return _row(first, second)


def _no_total(shared: Shared) -> str:
    reasons = [each.no_total for each in shared.statistics or ()]
    return unscored(reasons) or "its score is undefined on the items that the runs share"


def _aggregates(
    first: Report, second: Report, side: int, shared: Mapping[str, Shared], pairing: Pairing
) -> Summary:
    """As in a report, a task with an item undone enters no aggregate."""
    made = (first, second)[side].made_from
    items = {task: each.items for task, each in shared.items() if each.statistics}
    whole = first.made_from.estimates.keys() & second.made_from.estimates.keys()
    scores = {name: pair[side] for name, pair in pairing.scores.items() if name in whole}
    undone = not (first["complete"] and second["complete"])
    found = made.benchmark.summarise(scores, replace(made.basis, items=items))
    # What one run lacks for being incomplete, the other would give on other items.
    other = (second, first)[side]["summary"]
    return {n: None if undone and other.get(n) is None else each for n, each in found.items()}


def _flipped(
    benchmark: Benchmark, shared: Mapping[str, Shared], pairing: Pairing
) -> Iterator[tuple[str, dict[str, Any]]]:
    for task, each in shared.items():
        names = (*benchmark.parts, *benchmark.headline, *benchmark.columns)
        parts = (name for name in names if f"{task}.{name}" in pairing.scores)
        measure = "score" if task in pairing.scores else next(parts, None)
        if each.statistics and measure:
            yield task, flips(each.statistics, measure, measure in benchmark.lower_is_better)


def _lost(first: Report, second: Report, shared: Mapping[str, Shared]) -> Iterator[tuple[str, str]]:
    """The first run's tasks and scores that the second does not match, and why."""
    parts = first.made_from.benchmark.parts
    for task, each in shared.items():
        if each.lost:
            yield task, each.lost
        elif each.statistics:
            one, other = first["tasks"][task], second["tasks"][task]
            if one["score"] is not None and other["score"] is None:
                yield task, f"in the second run, {other['reason']}"
            for part in (p for p in parts if p in one["parts"] and p not in other["parts"]):
                yield f"{task}.{part}", "the second run has no such score"


def _notes(
    compared: Compared, first: Report, second: Report, shared: Mapping[str, Shared]
) -> Iterator[str]:
    for side, report in zip(SIDES, (first, second), strict=True):
        if not report["complete"]:
            yield f"The {side} run is incomplete, so this is not final. Repeat its command."
    if any(report.made_from.run.manifest.model.imported for report in (first, second)):
        yield "Replies that were made elsewhere carry no record of their prompts or model settings."
    if scoring := [each["name"] for each in compared["settings"] if each["kind"] == SCORING]:
        yield f"The runs are not scored alike ({', '.join(scoring)}). That alone can move a score."
    yield from media_notes(first, second)
    reasons, remarks = defaultdict(list), defaultdict(list)
    for task, row in compared["tasks"].items():
        if row["reason"]:
            reasons[row["reason"]].append(task)
        few = [f"under {FEWEST_GROUPS} groups are too few to show a difference"]
        for note in shared[task].notes + few * (0 < row["groups"] < FEWEST_GROUPS):
            remarks[note].append(task)
    yield from (
        f"No difference in score is given for {', '.join(t)}: {why}." for why, t in reasons.items()
    )
    yield from (f"{', '.join(tasks)}: {note}." for note, tasks in remarks.items())
    summary = compared["summary"]
    if lacking := [name for name, row in summary.items() if row["difference"] is None]:
        yield f"Not compared, as undefined or for lack of a complete score: {', '.join(lacking)}."
    if narrowed := [
        name
        for name, row in summary.items()
        if row["difference"] is not None
        and any(
            (own := report["summary"].get(name)) is None or abs(own - row[side]) > TINY
            for side, report in zip(SIDES, (first, second), strict=True)
        )
    ]:
        yield f"Over what the runs share, and so unlike their reports: {', '.join(narrowed)}."
    ones, others = (
        [*manifest.data.source.notes, *made.benchmark.cautions(manifest), *cautions(manifest)]
        for made in (first.made_from, second.made_from)
        for manifest in [made.run.manifest]
    )
    yield from (note for note in ones if note in others)
    yield from (f"First run: {note}" for note in ones if note not in others)
    yield from (f"Second run: {note}" for note in others if note not in ones)
