"""Paired differences between two runs' scores and aggregates, with confidence intervals.

Every score of each run is one array, so that a benchmark's own formulas carry it to the aggregates.
Entry 0 is the score itself, and the resamples follow. Then each task has a block in which it alone
varies: one entry for each group, with the two runs' replies to that group swapped, and one for each
of its scores, in which the second run's is nudged. In the last two entries, every score is at its
minimum and at its maximum.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from avdialog.scoring.statistics import (
    FEWEST_GROUPS,
    RESAMPLES,
    TINY,
    Estimate,
    Statistics,
    count_ties,
    effective_groups,
    group_sums,
    reduce_sums,
    resample_sums,
    score_name,
    score_supports,
    seeded_rng,
    t_quantile,
    unseen_share,
)

_NUDGE = 1e-6

StatisticsPair = tuple[Statistics, Statistics]


@dataclass(frozen=True)
class TaskContribution:
    """One task's contribution to the difference between two runs."""

    #: What each of its groups adds to the difference.
    effects: Estimate
    #: The `effective_groups` of those that its score rests on.
    groups: float
    #: How far the difference moves if the task's score goes from one bound to the other.
    width: float


@dataclass(frozen=True)
class PairedDifference:
    """The second run's score minus the first's, with what its interval is made from."""

    gap: float
    #: Its values on the resamples.
    resamples: Estimate
    #: By task, for the tasks that it rests on.
    shares: Mapping[str, TaskContribution]
    #: The most by which the two scores can differ.
    width: float
    #: The parts of the shares that few groups have.
    rare: Sequence[TaskContribution]

    def interval(self, level: float) -> tuple[float, float]:
        """Return its `level` percent confidence interval."""
        variance, shares = float(self.resamples.var()), list(self.shares.values())
        return difference_interval(self.gap, variance, shares, self.width, level, self.rare)


class PairedRuns:
    """Two runs' scores on the same items, by task, as the arrays that this module describes."""

    def __init__(self, tasks: Mapping[str, StatisticsPair]) -> None:
        scored = {task: _paired_scores(task, *both) for task, both in tasks.items()}
        counts = {task: len(set(first.groups)) for task, (first, _) in tasks.items()}
        length = 1 + RESAMPLES + sum(counts.values()) + sum(map(len, scored.values())) + 2
        #: By task, and as `TASK.PART`: the scores that both runs have.
        self.scores: dict[str, tuple[Estimate, Estimate]] = {}
        #: By task: its groups' entries, how many rows each has in each of its scores, and
        #: each score's rare parts.
        self._blocks: dict[str, tuple[slice, Estimate, list[list[TaskContribution]]]] = {}
        start = 1 + RESAMPLES
        for task, (first, second) in tasks.items():
            own = slice(start, start + counts[task])
            supports = score_supports(first), score_supports(second)
            sizes = np.zeros((len(scored[task]), counts[task]))
            for number, (part, sides) in enumerate(scored[task].items()):
                before, after = (_full_array(side, own, length) for side in sides)
                low, high = first.bounds_of.get(part, first.bounds)
                after[own.stop + number] += _NUDGE * (high - low)
                # A score may pass its usual bounds, as a latency does.
                drawn = np.array(sides)[:, : 1 + RESAMPLES]
                before[-2:] = after[-2:] = min(low, drawn.min()), max(high, drawn.max())
                self.scores[score_name(task, part)] = before, after
                sizes[number] = min((each[part].sizes for each in supports), key=effective_groups)
            self._blocks[task] = own, sizes, _rare_parts(first, scored[task], sizes)
            start = own.stop + len(sizes)

    def difference(self, first: Estimate, second: Estimate, span: float = 0) -> PairedDifference:
        """Return `second` minus `first`.

        Both are among `scores`, or computed from them. `span` is the size of their range, for a
        formula that does not rise with every score, as a difference of two does not.
        """
        gaps, every, rare = second - first, {}, []
        for task, (own, sizes, parts) in self._blocks.items():
            if not len(sizes):
                continue
            widths = np.abs(gaps[own.stop : own.stop + len(sizes)] - gaps[0]) / _NUDGE
            groups = effective_groups(sizes[widths.argmax()])
            effects = (gaps[0] - gaps[own]) / 2
            every[task] = TaskContribution(effects, groups, float(widths.sum()))
            for some, scale in zip(parts, widths, strict=True):
                rare += [
                    TaskContribution(s.effects * scale, s.groups, s.width * scale) for s in some
                ]
        shares = {t: s for t, s in every.items() if s.width > TINY or _nonzero(s.effects).any()}
        width = max(round(float(abs(first[-1] - first[-2])), 9), span)
        # Where a formula is flat, as a product is at 0, nothing shows which tasks it rests on.
        shares = shares or {task: replace(each, width=width) for task, each in every.items()}
        return PairedDifference(float(gaps[0]), gaps[1 : 1 + RESAMPLES], shares, width, rare)


def bonferroni_level(tests: int) -> float:
    """Return the confidence level at which `tests` intervals hold jointly at 95% (Bonferroni)."""
    return 100 - 5 / max(tests, 1)


def group_effects(first: Statistics, second: Statistics, part: str) -> Estimate:
    """Return what each group, in sorted order, adds to the difference in the score `part`."""
    ones, others = _on_one_scale(first, second)
    before = _swap_scores(first, ones, ones[:0], second, others)[part]
    after = _swap_scores(second, others, others[:0], first, ones)[part]
    effects: Estimate = (after[0] - before[0] - (after - before)[1:]) / 2
    return effects


def difference_interval(
    gap: float,
    variance: float,
    shares: Sequence[TaskContribution],
    width: float,
    level: float,
    rare: Sequence[TaskContribution] = (),
) -> tuple[float, float]:
    """Return the `level` percent confidence interval of a difference with this bootstrap variance.

    It is a t interval, since the resamples' own far tails are too thin to read. `width` is the most
    by which the two scores can differ. `rare` are parts of the shares that few groups have.
    """
    effects = np.concatenate([share.effects for share in shares])
    moved, width, reach = np.count_nonzero(_nonzero(effects)), max(width, abs(gap)), 0.0
    if max(share.groups for share in shares) < 1 + TINY:
        return -width, width
    if moved:
        weights = np.array([len(s.effects) * s.effects.var() + TINY**2 for s in shares])
        weights /= weights.sum()
        groups = np.array([max(share.groups, 2) for share in shares])
        degrees = 1 / float((weights**2 / (groups - 1)).sum())
        variance *= float(weights @ (groups / (groups - 1)))
        variance += _hidden_by_ties(*(share.effects for share in shares))
        reach = t_quantile(degrees, level) * variance**0.5
    few = [s for s in shares if moved < FEWEST_GROUPS or s.groups < FEWEST_GROUPS]
    sides = zip(_unseen_reach(few, level), _unseen_reach(rare, level), strict=True)
    down, up = (math.hypot(max(reach, whole), parts) for whole, parts in sides)
    low, high = max(gap - down, -width), min(gap + up, width)
    return (low, high) if moved >= FEWEST_GROUPS else (min(low, 0), max(high, 0))


def _unseen_reach(shares: Sequence[TaskContribution], level: float) -> tuple[float, float]:
    """Return how far down and up unseen groups could move a difference, by the rule of three."""
    width = sum(share.width for share in shares)
    if width < TINY:
        return 0, 0
    gap = float(np.clip(sum(share.effects.sum() for share in shares), -width, width))
    # Tasks pool their groups, each counted as if it weighed as much as the heaviest.
    share = unseen_share(width / max(each.width / each.groups for each in shares), level)
    return share * (width + gap), share * (width - gap)


def _hidden_by_ties(*tasks: Estimate) -> float:
    """Return the variance of one more disagreement each way, scaled by how tied the effects are.

    Without it, four flips one way and none the other would pass for a difference.
    """
    effects = np.concatenate(tasks)
    tied = sum(map(count_ties, tasks)) / (len(effects) - len(tasks))
    return 2 * float(tied * (effects[_nonzero(effects)] ** 2).mean())


def _nonzero(effects: Estimate) -> np.typing.NDArray[np.bool_]:
    return np.abs(effects) > TINY


def _paired_scores(task: str, first: Statistics, second: Statistics) -> dict[str, list[Estimate]]:
    """Compute each score that both runs have: on the data, the resamples and each group swap."""
    ones, others = _on_one_scale(first, second)
    drawn = np.hsplit(resample_sums(np.hstack([ones, others]), seeded_rng(task)), [ones.shape[1]])
    befores = _swap_scores(first, ones, drawn[0], second, others)
    afters = _swap_scores(second, others, drawn[1], first, ones)
    missing = {"score"} if first.no_total or second.no_total else set()
    return {p: [befores[p], afters[p]] for p in befores if p in afters and p not in missing}


def _rare_parts(
    statistics: Statistics, scored: Mapping[str, list[Estimate]], sizes: Estimate
) -> list[list[TaskContribution]]:
    """For each score with enough groups, return its parts that have too few, scaled from 0 to 1."""
    few = dict(zip(scored, map(effective_groups, sizes), strict=True))
    few = {part: groups for part, groups in few.items() if groups < FEWEST_GROUPS}
    rare: dict[str, list[TaskContribution]] = {part: [] for part in scored}
    for part, groups in few.items():
        low, high = statistics.bounds_of.get(part, statistics.bounds)
        gap = (scored[part][1] - scored[part][0])[:1] / (high - low)
        raised = {name: np.array([0.0, name == part]) for name in scored}
        for total, (before, after) in statistics.totals(raised).items():
            if after != before and total in rare and total not in few:
                rare[total].append(
                    TaskContribution((after - before) * gap, groups, abs(after - before))
                )
    return list(rare.values())


def _swap_scores(
    own: Statistics, sums: Estimate, drawn: Estimate, other: Statistics, theirs: Estimate
) -> dict[str, Estimate]:
    """Compute a run's scores on the data, on `drawn`, and with each group swapped for `other`'s.

    A column that the other run lacks keeps this run's sums.
    """
    columns = dict(zip([*other.columns, "n"], theirs.T, strict=True))
    named = zip([*own.columns, "n"], sums.T, strict=True)
    swapped = np.column_stack([columns.get(name, column) for name, column in named])
    total = sums.sum(axis=0)
    return reduce_sums(own, np.vstack([total, drawn, total + (swapped - sums)]))


def _on_one_scale(first: Statistics, second: Statistics) -> tuple[Estimate, Estimate]:
    """Return both runs' group sums, scaled to equal weight whatever their numbers of trials."""
    ones, others = group_sums(first), group_sums(second)
    return ones, others * (ones[:, -1].sum() / others[:, -1].sum())


def _full_array(values: Estimate, own: slice, length: int) -> Estimate:
    placed = np.full(length, values[0], float)
    placed[: 1 + RESAMPLES], placed[own] = values[: 1 + RESAMPLES], values[1 + RESAMPLES :]
    return placed
