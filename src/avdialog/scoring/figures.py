"""Means, rates and differences with confidence intervals, for the detail tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, pvariance
from typing import Any, NamedTuple

import numpy as np

from avdialog.scoring.differences import Share, ends
from avdialog.scoring.statistics import FEWEST_GROUPS as FEWEST_GROUPS
from avdialog.scoring.statistics import (
    Bounds,
    Estimate,
    Statistics,
    estimate,
    interval,
    ratio,
    unseen,
)

PERCENT = (0.0, 100.0)
_NO_SPREAD = 0.01


class Sample(NamedTuple):
    """One weighted value, and the group with which it is resampled."""

    group: str
    value: float
    weight: float = 1.0


@dataclass(frozen=True)
class Figure:
    """A value with its confidence interval.

    `n` counts the observations, and `groups` the units that were resampled. With no observation,
    there is no value.
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    groups: int = 0

    def is_surely_below(self, limit: float) -> bool:
        return self.groups >= FEWEST_GROUPS and self.high is not None and self.high < limit

    def is_surely_above(self, limit: float) -> bool:
        return self.groups >= FEWEST_GROUPS and self.low is not None and self.low > limit


@dataclass(frozen=True)
class Detail:
    """A breakdown or diagnostic table of estimates, by row and then by column."""

    title: str
    rows: Mapping[str, Mapping[str, Figure]]
    #: The fault in the model that the table shows, if it shows one.
    finding: str | None = None
    notes: Sequence[str] = field(default_factory=list)
    #: Whether a report on several runs should show how far they differ in it.
    spread: bool = False
    #: The rows that make a curve, in order.
    plotted: Sequence[str] = field(default_factory=list)
    #: The finding's data, for programs to read.
    facts: Mapping[str, Any] = field(default_factory=dict)


def exact(values: Sequence[float]) -> Figure:
    """Return the mean of a property of the dataset, which needs no confidence interval."""
    return Figure(fmean(values), n=len(values)) if values else Figure()


def mean(samples: Iterable[Sample], bounds: Bounds = PERCENT, seed: str = "") -> Figure:
    """Return the weighted mean with its confidence interval.

    `bounds` are the minimum and maximum of a value.

    >>> mean([Sample("a", 100), Sample("a", 0), Sample("b", 80)]).value
    60.0
    """
    samples = [sample for sample in samples if sample.weight]
    if not samples:
        return Figure()
    return _figure(_estimate(samples, bounds, seed), len(samples), len({s.group for s in samples}))


def paired(
    first: Iterable[Sample], second: Iterable[Sample], bounds: Bounds = PERCENT, level: float = 95
) -> Figure:
    """Estimate `first` minus `second` over the groups that have both. `n` counts those groups.

    It uses a t interval, which holds its level in the far tails where a bootstrap does not.

    >>> first = [Sample("a", 80), Sample("b", 20)]
    >>> paired(first, [Sample("a", 50)]).value
    30.0
    """
    ones, others = _by_group(first), _by_group(second)
    gaps = [ones[group] - others[group] for group in ones if group in others]
    if not gaps:
        return Figure()
    gap, count, width = fmean(gaps), len(gaps), bounds[1] - bounds[0]
    if gap and count >= FEWEST_GROUPS and max(gaps) - min(gaps) <= _NO_SPREAD:
        # With the unseen groups as far the other way, this excludes 0 just when a sign test does.
        reach = unseen(count, level) * 2 * abs(gap)
        return Figure(gap, max(gap - reach, -width), min(gap + reach, width), count, count)
    share = Share(np.divide(gaps, count), count, width)
    return Figure(gap, *ends(gap, pvariance(gaps) / count, [share], width, level), count, count)


def unpaired(first: Sequence[Sample], second: Sequence[Sample], bounds: Bounds = PERCENT) -> Figure:
    """Estimate `first` minus `second`, resampling each separately.

    `groups` is the smaller side's count.
    """
    if not (first and second):
        return Figure()
    ones, others = _estimate(first, bounds, "first"), _estimate(second, bounds, "second")
    # Reversed, or the allowance for unseen groups would move both sides alike, and cancel.
    gap = ones - np.append(others[0], others[:0:-1])
    groups = min(len({sample.group for sample in side}) for side in (first, second))
    return _figure(gap, len(first) + len(second), groups)


def fall(change: Figure, finding: str, least: float = 0) -> dict[str, Any]:
    """Return a detail table's `finding` if `change` is a significant drop of at least `least`.

    A drop over too few groups gives a note instead.
    """
    if change.value is None or change.value >= 0 or -change.value < least:
        return {}
    if change.is_surely_below(0):
        return {"finding": finding}
    if change.groups < FEWEST_GROUPS:
        return {"notes": [f"It falls, but {change.groups} groups are too few to be sure."]}
    return {"notes": []}


def _by_group(samples: Iterable[Sample]) -> dict[str, float]:
    values = defaultdict(list)
    for sample in samples:
        values[sample.group].append(sample.value)
    return {group: fmean(each) for group, each in values.items()}


def _estimate(samples: Iterable[Sample], bounds: Bounds, seed: str) -> Estimate:
    statistics = Statistics(lambda sums: {"score": ratio(sums["sum"], sums["weight"])})
    statistics.bounds = bounds
    for group, value, weight in samples:
        statistics.add(group, {"sum": value * weight, "weight": weight})
    return estimate(statistics, seed)["score"]


def _figure(values: Estimate, n: int, groups: int) -> Figure:
    return Figure(float(values[0]), *interval(values), n, groups)
