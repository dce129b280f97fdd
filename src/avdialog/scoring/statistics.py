"""Per-item statistics, their reduction to scores, and bootstrap intervals over groups."""

import math
import zlib
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
#: With fewer groups, no finding rests on an interval, and their spread is not trusted.
FEWEST_GROUPS = 5
#: A difference below this is rounding error.
TINY = 1e-9
_MAX_DRAWS_AT_ONCE = 200_000
_NO_SPREAD = 0.01
#: Gives a normal distribution back the variance that it loses when cut to its central 95%.
_FOR_TAILS = 1.06

#: Entry 0 is the value on the data itself; the rest are its values on the resamples.
Estimate = NDArray[np.float64]
#: Maps the sums of the statistics to named scores on 0-100, "score" among them.
Reduce = Callable[[Mapping[str, Estimate]], Mapping[str, Estimate]]
Bounds = tuple[float, float]


def score_name(task: str, part: str) -> str:
    """Return the name of one of a task's scores in a run: `TASK.PART`, or `TASK` for its own."""
    return task if part == "score" else f"{task}.{part}"


@dataclass
class Statistics:
    """One task's additive statistics. Every row has the same names, and `n` is added to them."""

    reduce: Reduce
    columns: list[str] = field(default_factory=list)
    #: The rows, end to end.
    values: "array[float]" = field(default_factory=lambda: array("d"))
    groups: list[str] = field(default_factory=list)
    #: Each row's item, for the item browser and for comparisons.
    keys: list[str] = field(default_factory=list)
    #: Tallies for the report, such as how many replies held no answer.
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    #: Why the task has no score, if it has none.
    unscored: str | None = None
    #: Why `reduce` gives only parts of the score, if it does.
    no_total: str | None = None
    #: The least and the most that the score can be.
    bounds: Bounds = (0.0, 100.0)
    #: The bounds of those parts of the score whose bounds differ.
    bounds_of: Mapping[str, Bounds] = field(default_factory=dict)
    #: Computes the scores that are weighted means of other scores. A part that few groups have
    #: weighs as much as any, and its resamples do not show how uncertain it is.
    totals: Reduce = lambda scores: {}

    def add(self, group: str, row: Mapping[str, float], key: str = "") -> None:
        """Append one item's row. `group` is the unit with which it is resampled."""
        self.columns = self.columns or list(row)
        self.keys.append(key)
        self.groups.append(group)
        self.values.extend([row[name] for name in self.columns])

    def pool(self, other: "Statistics") -> None:
        """Add the rows of another trial of the same items."""
        for group, row, key in zip(other.groups, other.table(), other.keys, strict=True):
            self.add(group, dict(zip(other.columns, row, strict=True)), key)
        self.counts.update(other.counts)
        self.notes += [note for note in other.notes if note not in self.notes]
        self.unscored = self.unscored or other.unscored
        self.no_total = self.no_total or other.no_total

    def of(self, keys: Collection[str]) -> "Statistics":
        """Return the rows of the items with these keys, which reduce to their score alone."""
        chosen = [number for number, key in enumerate(self.keys) if key in keys]
        return replace(
            self,
            values=array("d", self.table()[chosen].tobytes()),
            groups=[self.groups[number] for number in chosen],
            keys=[self.keys[number] for number in chosen],
            counts=Counter(),
            notes=[],
        )

    def table(self) -> Estimate:
        """Return the rows as an array of shape (rows, columns)."""
        return np.array(self.values).reshape(len(self.groups), len(self.columns))

    def sums(self) -> dict[str, float]:
        """Return each column's sum over all rows."""
        return dict(zip(self.columns, self.table().sum(axis=0), strict=True))


def ratio(above: Estimate, below: Estimate) -> Estimate:
    """Return `above / below`, and 0 where `below` is 0."""
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)


def sparse_ratio(above: Estimate, below: Estimate) -> Estimate:
    """Return `above / below`. A resample whose `below` is 0 gets the ratio on the full data."""
    return np.divide(above, below, out=np.full_like(above, above[0] / below[0]), where=below > 0)


def sparse_means(names: Iterable[str], sums: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Return each column's mean over the rows that have it, which the column `NAME n` counts."""
    return {n: sparse_ratio(sums[n], sums[f"{n} n"]) for n in names if sums[f"{n} n"][0]}


def mean_of(scores: Mapping[str, Estimate | None], names: Iterable[str]) -> Estimate | None:
    """Return the mean of the named scores, or None if one of them is absent or None."""
    values = [scores.get(name) for name in names]
    known = [each for each in values if each is not None]
    return np.mean(known, axis=0) if len(known) == len(values) else None


def bootstrap_scores(statistics: Statistics, name: str) -> dict[str, Estimate]:
    """Compute the scores on the data and on bootstrap resamples of its groups, seeded by `name`.

    The resamples are widened where groups are few or nearly all agree, since a plain bootstrap's
    interval is too narrow there. `scipy.stats.bootstrap` cannot do that, and takes half a second
    to import.
    """
    by_group = group_sums(statistics)
    rng = seeded_rng(name)
    sums = np.vstack([by_group.sum(axis=0), resample_sums(by_group, rng)])
    scores = reduce_sums(statistics, sums)
    # Even places fall and odd ones rise in every task, as if what is unseen were common to them.
    places = rng.random(RESAMPLES) + np.arange(RESAMPLES) % 2
    plain, few = dict(scores), {}
    for part, (sizes, tied) in score_supports(statistics).items():
        values, bounds = scores[part], statistics.bounds_of.get(part, statistics.bounds)
        score, groups = float(values[0]), effective_groups(sizes)
        if np.ptp(values) < _NO_SPREAD:
            drawn, order, weight = np.full(RESAMPLES, score), np.argsort(places), 1.0
        else:
            drawn, order = _calibrate(values, groups, bounds), np.argsort(values[1:], stable=True)
            weight = 1.0 if groups < FEWEST_GROUPS else tied**0.5
        drawn[order] = _widen_for_unseen(drawn[order], score, groups, bounds, weight)
        scores[part] = np.append(score, drawn)
        if groups < FEWEST_GROUPS:
            few[part] = scores[part]
    for part, values in statistics.totals(plain | few).items():
        if part not in few:
            bounds = statistics.bounds_of.get(part, statistics.bounds)
            scores[part][1:] = (scores[part] + (values - plain[part]))[1:].clip(*bounds)
    return scores


class ScoreSupport(NamedTuple):
    """The rows that affect one score. A Partner-Bench dimension, say, may have only a few."""

    #: How many of these rows each group has, in sorted order.
    sizes: Estimate
    #: How nearly they all agree: 1 if they do, and 0 if no two do.
    tied: float


def score_supports(statistics: Statistics) -> dict[str, ScoreSupport]:
    """Find the rows that affect each score: those whose addition to the sums changes it."""
    table, numbers = _rows_and_group_indexes(statistics)
    total = table.sum(axis=0)
    # The mean row, each sum raised by another amount: a row that equals it would move nothing.
    raised = np.sqrt(np.arange(1, len(total) + 1) / len(total))
    nearby = total / len(table) * (1 + raised / 5) + raised / 100
    supports = {}
    for part, values in reduce_sums(statistics, np.vstack([total, nearby, nearby + table])).items():
        effects = values[2:] - values[1]
        affects = np.abs(effects) > TINY
        # Where a formula is flat, nothing shows which rows it rests on.
        affects |= not affects.any()
        sizes = np.bincount(numbers, affects).astype(float)
        supports[part] = ScoreSupport(sizes, count_ties(effects[affects]) / max(sizes.sum() - 1, 1))
    return supports


def count_ties(values: Estimate) -> int:
    """Count the repeats of the most common value."""
    return int(np.unique(values.round(9), return_counts=True)[1].max()) - 1


def group_sums(statistics: Statistics) -> Estimate:
    """Sum the rows by group, with `n` last. Groups are sorted, so item order changes nothing."""
    table, numbers = _rows_and_group_indexes(statistics)
    sums = np.zeros((numbers.max(initial=-1) + 1, table.shape[1]))
    np.add.at(sums, numbers, table)
    return sums


def _rows_and_group_indexes(statistics: Statistics) -> tuple[Estimate, NDArray[np.intp]]:
    """Return the rows with `n` last, and the index of each row's group among the sorted groups."""
    table = np.column_stack([statistics.table(), np.ones(len(statistics.groups))])
    names = sorted(set(statistics.groups))
    return table, np.fromiter((bisect_left(names, group) for group in statistics.groups), np.intp)


def reduce_sums(statistics: Statistics, sums: Estimate) -> dict[str, Estimate]:
    """Compute the scores for each row of sums. The first row is that of the full data."""
    return dict(statistics.reduce(dict(zip([*statistics.columns, "n"], sums.T, strict=True))))


def seeded_rng(name: str) -> np.random.Generator:
    """Return an RNG whose seed is derived from `name`."""
    return np.random.default_rng(zlib.crc32(name.encode()))


def scores_by_item(statistics: Statistics) -> dict[str, dict[str, float]]:
    """Return, by key, the scores that each item would get as a task of its own, trials pooled."""
    sums: dict[str, Estimate] = {}
    for key, row in zip(statistics.keys, statistics.table(), strict=True):
        sums[key] = sums.get(key, 0) + np.append(row, 1)

    @cache  # most items share their sums with many others
    def alone(row: tuple[float, ...]) -> dict[str, float]:
        return {
            name: float(own[0]) for name, own in reduce_sums(statistics, np.array([row])).items()
        }

    return {key: alone(tuple(row)) for key, row in sums.items()}


def confidence_interval(values: Estimate, level: float | None = None) -> tuple[float, float]:
    """Return the 95% confidence interval, or the plain central `level` percent of the resamples.

    Either is widened to contain the value itself.
    """
    half = (level or 95) / 2
    least, low, middle, high, most = np.percentile(values[1:], [0, 50 - half, 50, 50 + half, 100])
    if level is None:
        # A formula such as the lesser of two scores is biased, and its resamples doubly so.
        back = 2 * (values[0] - middle)
        low, high = max(low + min(back, 0), least), min(high + max(back, 0), most)
    return float(min(low, values[0])), float(max(high, values[0]))


def resample_sums(by_group: Estimate, rng: np.random.Generator) -> Estimate:
    """Return the column sums of each bootstrap resample of the rows."""
    groups = len(by_group)
    step = max(1, _MAX_DRAWS_AT_ONCE // groups)
    blocks, columns = [], by_group.T.copy()
    for start in range(0, RESAMPLES, step):
        size = min(step, RESAMPLES - start)
        draws = rng.integers(groups, size=(size, groups)) + groups * np.arange(size)[:, None]
        weights = np.bincount(draws.ravel(), minlength=size * groups).reshape(size, groups)
        # einsum, since BLAS would start its threads for a product this small.
        blocks.append(np.einsum("rg,cg->rc", weights.astype(float), columns))
    return np.vstack(blocks)


def _calibrate(values: Estimate, groups: float, bounds: Bounds) -> Estimate:
    """Widen resamples so that their central 95% is `_wilson_interval`.

    Their own is too narrow in small samples.

    Only the tails move. To stretch the rest would shift every aggregate, and widen it needlessly.
    """
    groups, score = max(groups, 2), float(values[0])
    spread = score + (groups / (groups - 1)) ** 0.5 * (values[1:] - score)
    reach = t_quantile(groups - 1) * float(spread.std())
    if bounds[0] - _NO_SPREAD < values.min() and values.max() < bounds[1] + _NO_SPREAD:
        low, high = _wilson_interval(score, reach, bounds)
    else:  # A score may pass its usual bounds, as a word error rate does.
        low = max(score - reach, min(bounds[0], values.min()))
        high = min(score + reach, bounds[1] if values.max() < bounds[1] + _NO_SPREAD else math.inf)
    order, tail = np.argsort(spread, kind="stable"), RESAMPLES // 40 + 1
    spread = score + _FOR_TAILS * (spread - score)
    spread[order[:tail]], spread[order[-tail:]] = low, high
    drawn: Estimate = spread.clip(low, high)
    return drawn


def _wilson_interval(score: float, reach: float, bounds: Bounds) -> Bounds:
    """Return Wilson's interval, for as many independent items as give a t interval's `reach`.

    Near a bound it leans away from it, since a score that is high by luck also shows less spread.

    >>> [round(end, 1) for end in _wilson_interval(90, 1.96 * (90 * 10 / 50) ** 0.5, (0, 100))]
    [78.6, 95.7]
    """
    room = max((score - bounds[0]) * (bounds[1] - score), _NO_SPREAD)
    pull, half = reach**2 / room, (bounds[1] - bounds[0]) / 2
    centre = (score + pull * (bounds[0] + half)) / (1 + pull)
    reach = math.hypot(reach, pull * half) / (1 + pull)
    return max(centre - reach, bounds[0]), min(centre + reach, bounds[1])


@lru_cache(maxsize=1024)
def t_quantile(degrees: float, level: float = 95) -> float:
    """Return the two-sided `level` percent quantile of Student's t, for 1 or more `degrees`.

    It is ours because importing SciPy's takes 0.34 s, a fifth of `avdialog score`.

    >>> round(t_quantile(1), 1), round(t_quantile(2), 2), round(t_quantile(9), 3)
    (12.7, 4.3, 2.262)
    >>> round(t_quantile(3, 99.9), 2)
    12.92
    """
    # With t = sqrt(degrees) * tan(angle), the density is a power of the cosine.
    angles = np.linspace(0, min(math.pi / 2, 8 / degrees**0.5), 2001)
    mass = np.cumsum(np.append(0, np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees - 1)))
    return math.sqrt(degrees) * math.tan(np.interp(level / 100 * mass[-1], mass, angles))


def effective_groups(sizes: Estimate) -> float:
    """Return Kish's effective number of groups: how many of equal size would tell as much."""
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def unseen_share(groups: float, level: float = 95) -> float:
    """Return the share of a population that so many groups may all miss, by the rule of three.

    >>> round(unseen_share(100), 3)
    0.03
    """
    return float(1 - (1 - level / 100) ** (1 / groups))


def _widen_for_unseen(
    ordered: Estimate, score: float, groups: float, bounds: Bounds, weight: float
) -> Estimate:
    """Widen sorted resamples where groups that agree, or nearly, would claim certainty.

    A share of Beta(1, groups) of the population may still lie at either bound, of which `weight`
    is allowed for. So 20 right of 20 has a lower bound near 86.
    """
    ranks = np.linspace(-1, 1, len(ordered))
    share = weight * (1 - (1 - np.abs(ranks)) ** (1 / groups))
    bound = np.where(ranks < 0, min(bounds[0], score), max(bounds[1], score))
    least = score + share * (bound - score)
    # Only if the interval needs it: otherwise a score's skew would shift every aggregate.
    tail = len(ordered) // 40
    if ordered[tail] > least[tail]:
        ordered = np.where(ranks < 0, np.minimum(ordered, least), ordered)
    if ordered[-tail - 1] < least[-tail - 1]:
        ordered = np.where(ranks > 0, np.maximum(ordered, least), ordered)
    return ordered
