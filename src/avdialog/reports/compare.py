"""Paired comparison of two runs. This needs no model, media or network."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import Metric, Summary
from avdialog.models.video_input import describe_video_input
from avdialog.reports.contradictions import distinct_findings
from avdialog.reports.media_digests import media_notes
from avdialog.reports.result import EvalResult, Score
from avdialog.reports.run_diff import (
    ASKING,
    SCORING,
    SIDES,
    FlippedItems,
    SettingDifference,
    SharedTask,
    differing_settings,
    flipped_items,
    shared_tasks,
    unscored_reason,
)
from avdialog.reports.signature import provenance_warnings
from avdialog.scoring.differences import PairedRuns, bonferroni_level
from avdialog.scoring.margin import MarginTest
from avdialog.scoring.statistics import FEWEST_GROUPS, TINY, Estimate, score_name

Pair = tuple[Estimate, Estimate]

_VIDEO_SETTING = re.compile(r"(see\.|answer\.)?(fps|max_frames|interleave)")


@dataclass(frozen=True)
class Difference:
    """One score in both runs, and the second minus the first."""

    first: float | None
    second: float | None
    change: Score | None
    #: Whether the interval of the change excludes 0.
    different: bool
    #: The run that is significantly better, "first" or "second", if one is.
    better: str | None


@dataclass(frozen=True)
class TaskDifference:
    """The differences in one task's score and parts, on the items that both runs scored."""

    score: Difference
    items: int
    groups: int
    parts: Mapping[str, Difference]
    #: Why the scores are not compared, if they are not.
    reason: str | None


@dataclass(frozen=True)
class Comparison:
    """The paired comparison of two runs."""

    first: EvalResult
    second: EvalResult
    #: The confidence level of each interval, in percent.
    level: float
    tasks: Mapping[str, TaskDifference]
    aggregates: Mapping[str, Difference]
    settings: Sequence[SettingDifference]
    #: By task. No other field names single items.
    flipped: Mapping[str, FlippedItems]
    #: The first run's tasks and scores that the second does not cover, each with the reason.
    lost: Mapping[str, str]
    notes: Sequence[str] = ()
    #: With a margin: by name, the test of each score that it applies to.
    tests: Mapping[str, MarginTest] = field(default_factory=dict)
    #: By task, how many items both runs selected, which is what `--limit` counts.
    selected: Mapping[str, int] = field(default_factory=dict)

    def differences(self) -> Iterator[tuple[str, Difference]]:
        """Yield the difference in each task, `TASK.PART` and aggregate, after its name."""
        for name, task in self.tasks.items():
            yield name, task.score
            yield from ((f"{name}.{part}", each) for part, each in task.parts.items())
        yield from self.aggregates.items()

    @property
    def scoring_differences(self) -> list[str]:
        """The names of the differing settings that decide how replies are scored."""
        return [each.name for each in self.settings if each.kind == SCORING]


def compare(first: EvalResult, second: EvalResult, margin: float | None = None) -> Comparison:
    """Compare two runs on the items that both scored. A difference is second minus first.

    With a `margin`, the scores that it applies to have the intervals of their `MarginTest`.
    """
    shared = shared_tasks(first, second)
    benchmark = first.benchmark
    pairing = PairedRuns(
        {task: each.statistics for task, each in shared.items() if each.statistics}
    )
    shown = [*shared, *(f"{task}.{part}" for task in shared for part in benchmark.display.parts)]
    pairs = {name: pairing.scores[name] for name in shown if name in pairing.scores}
    ones, others = (_shared_aggregates(first, second, side, shared, pairing) for side in range(2))
    aggregates = {
        name: (one, other)
        for name, one in ones.items()
        if isinstance(one, np.ndarray) and isinstance(other := others.get(name), np.ndarray)
    }
    # An aggregate that is merely a task's score under another name is no further test.
    level = bonferroni_level(len({id(one) for one, _ in (*pairs.values(), *aggregates.values())}))
    tests: dict[str, MarginTest] = {}

    def difference(pair: Pair | None, name: str) -> Difference:
        if pair is None:
            return _difference(None, None)
        metric = benchmark.get_metric(name)
        is_own_formula = name in aggregates and benchmark.has_own_aggregates()
        paired = pairing.difference(*pair, metric.high - metric.low if is_own_formula else 0)
        if margin is None or (point := one_point(metric)) is None:
            return _difference(*pair, paired.interval(level), not metric.higher_is_better)
        tests[name] = test = MarginTest.of(paired, level, margin * point, metric.higher_is_better)
        return _difference(*pair, (test.low, test.high), not metric.higher_is_better)

    tasks = {}
    for task, each in shared.items():
        scored = each.statistics[0] if each.statistics else None
        names = {part: f"{task}.{part}" for part in benchmark.display.parts}
        tasks[task] = TaskDifference(
            difference(pairs.get(task), task),
            items=len(set(scored.keys)) if scored else 0,
            groups=len(set(scored.groups)) if scored else 0,
            parts={part: difference(pairs[n], n) for part, n in names.items() if n in pairs},
            reason=None if task in pairs else each.reason or _no_total_reason(each),
        )
    summary = {
        name: difference(aggregates[name], name)
        if name in aggregates
        else _difference(one, others.get(name))
        for name, one in ones.items()
    }
    keys = {item.key for each in shared.values() for item in each.items}
    comparison = Comparison(
        first,
        second,
        level,
        tasks,
        summary,
        settings=differing_settings(first, second, keys),
        flipped=dict(_flipped(benchmark, shared, pairing)),
        lost=dict(_lost(first, second, shared)),
        tests=tests,
        selected={task: len(each.items) for task, each in shared.items()},
    )
    return replace(comparison, notes=list(_notes(comparison, shared)))


def one_point(metric: Metric) -> float | None:
    """Return what a margin of one point is in a metric's own unit. None if it has no bound.

    >>> one_point(Metric("rated", low=20)), one_point(Metric("stars", low=1, high=5))
    (1.0, 0.04)
    """
    if metric.high == 100:
        return 1.0
    span = metric.high - metric.low
    return span / 100 if math.isfinite(span) else None


def _difference(
    one: Estimate | float | None,
    other: Estimate | float | None,
    interval: tuple[float, float] | None = None,
    lower_is_better: bool = False,
) -> Difference:
    """Subtract two scores. A count or a percentile has no `interval`."""
    first, second = _point_value(one), _point_value(other)
    if first is None or second is None:
        return Difference(first, second, None, different=False, better=None)
    gap = second - first
    change = Score(0.0 if gap and abs(gap) < TINY else gap, *map(float, interval or ()))
    different = interval is not None and not interval[0] <= 0 <= interval[1]
    better = SIDES[(gap > 0) != lower_is_better] if gap and different else None
    return Difference(first, second, change, different, better)


def _point_value(score: Estimate | float | None) -> float | None:
    if isinstance(score, np.ndarray):
        return float(score[0])
    return float(score) if isinstance(score, float) else score  # a count stays an int


def _no_total_reason(shared: SharedTask) -> str:
    reasons = [each.no_total for each in shared.statistics or ()]
    return unscored_reason(reasons) or "its score is undefined on the items that the runs share"


def _shared_aggregates(
    first: EvalResult,
    second: EvalResult,
    side: int,
    shared: Mapping[str, SharedTask],
    pairing: PairedRuns,
) -> Summary:
    """Compute one run's aggregates on the shared items. An incomplete task enters none."""
    result = (first, second)[side]
    items = {task: each.items for task, each in shared.items() if each.statistics}
    whole = first.estimates.keys() & second.estimates.keys()
    scores = {name: pair[side] for name, pair in pairing.scores.items() if name in whole}
    incomplete = not (first.complete and second.complete)
    totals = result.benchmark.summarise(scores, replace(result.inputs, items=items))
    # What one run lacks for being incomplete, the other would give on other items.
    other = (second, first)[side].aggregates
    return {n: None if incomplete and other.get(n) is None else each for n, each in totals.items()}


def _flipped(
    benchmark: Benchmark, shared: Mapping[str, SharedTask], pairing: PairedRuns
) -> Iterator[tuple[str, FlippedItems]]:
    for task, shared_task in shared.items():
        names = (*benchmark.display.parts, *benchmark.display.headline, *benchmark.display.columns)
        parts = (name for name in names if f"{task}.{name}" in pairing.scores)
        measure = "score" if task in pairing.scores else next(parts, None)
        if shared_task.statistics and measure:
            lower_is_better = not benchmark.get_metric(score_name(task, measure)).higher_is_better
            yield task, flipped_items(shared_task.statistics, measure, lower_is_better)


def _lost(
    first: EvalResult, second: EvalResult, shared: Mapping[str, SharedTask]
) -> Iterator[tuple[str, str]]:
    """Yield each task or score of the first run that the second does not cover, with the reason."""
    parts = first.benchmark.display.parts
    for task, shared_task in shared.items():
        if shared_task.lost:
            yield task, shared_task.lost
        elif shared_task.statistics:
            one, other = first.tasks[task], second.tasks[task]
            if one.score and not other.score:
                yield task, f"in the second run, {other.reason}"
            for part in (p for p in parts if p in one.parts and p not in other.parts):
                yield f"{task}.{part}", "the second run has no such score"


def _notes(comparison: Comparison, shared: Mapping[str, SharedTask]) -> Iterator[str]:
    results = comparison.first, comparison.second
    for side, result in zip(SIDES, results, strict=True):
        if not result.complete:
            yield f"The {side} run is incomplete, so this is not final. Repeat its command."
    if imported := [r.run.manifest for r in results if r.run.manifest.model.imported]:
        prompts = "" if all(manifest.prompts for manifest in imported) else "prompts or "
        yield f"Replies that were made elsewhere carry no record of their {prompts}model settings."
    if scoring := comparison.scoring_differences:
        yield f"The runs are not scored alike ({', '.join(scoring)}). That alone can move a score."
    yield from _video_input_notes(comparison)
    yield from media_notes(*results)
    reasons, remarks = defaultdict(list), defaultdict(list)
    for name, task in comparison.tasks.items():
        if task.reason:
            reasons[task.reason].append(name)
        for note in shared[name].notes:
            remarks[note].append(name)
        if 0 < task.groups < FEWEST_GROUPS:
            remarks[f"under {FEWEST_GROUPS} groups are too few to show a difference"].append(name)
    for why, tasks in reasons.items():
        yield f"No difference in score is given for {', '.join(tasks)}: {why}."
    yield from (f"{', '.join(tasks)}: {note}." for note, tasks in remarks.items())
    undefined, narrowed = [], []
    for name, difference in comparison.aggregates.items():
        if difference.first is None or difference.second is None:
            undefined.append(name)
        elif any(
            (score := result.aggregates.get(name)) is None or abs(score.value - value) > TINY
            for result, value in zip(results, (difference.first, difference.second), strict=True)
        ):
            narrowed.append(name)
    if undefined:
        yield f"Not compared, as undefined or for lack of a complete score: {', '.join(undefined)}."
    if narrowed:
        yield f"Over what the runs share, and so unlike their reports: {', '.join(narrowed)}."
    ones, others = map(_cautions, results)
    yield from (note for note in ones if note in others)
    yield from (f"First run: {note}" for note in ones if note not in others)
    yield from (f"Second run: {note}" for note in others if note not in ones)


def _video_input_notes(comparison: Comparison) -> Iterator[str]:
    """Say in words how each run gives its model a video, if a rate or interleaving differs."""
    asking = (each.name for each in comparison.settings if each.kind == ASKING)
    if not any(map(_VIDEO_SETTING.fullmatch, asking)):
        return
    results = comparison.first, comparison.second
    one, other = (describe_video_input(each.run.manifest.model.settings) for each in results)
    if one and other and one != other:
        yield (
            f"The first run gives a video as {one}; the second as {other}. "
            "That alone can move a score."
        )


def _cautions(result: EvalResult) -> list[str]:
    manifest = result.run.manifest
    cautions = [*manifest.data.source.notes, *result.benchmark.cautions(manifest)]
    return [*distinct_findings(result.contradicted), *cautions, *provenance_warnings(manifest)]
