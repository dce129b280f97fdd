"""Per-item statistics, their reduction to scores, and intervals by resampling groups."""

import zlib
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
_MAX_DRAWS_AT_ONCE = 200_000
_NO_SPREAD = 0.01
_NORMAL, _STUDENT = 1.959964, (12.706, 4.303, 3.182, 2.776)

#: Entry 0 is the value on the data itself; the rest are its values on the resamples.
Estimate = NDArray[np.float64]
#: From the sums of the statistics to named scores on 0-100, "score" among them.
Reduce = Callable[[Mapping[str, Estimate]], Mapping[str, Estimate]]
Bounds = tuple[float, float]


@dataclass
class Statistics:
    """One task's additive statistics. Every row has the same names, and `n` is added to them."""

    reduce: Reduce
    columns: list[str] = field(default_factory=list)
    #: The rows, end to end.
    values: "array[float]" = field(default_factory=lambda: array("d"))
    groups: list[str] = field(default_factory=list)
    #: Tallies for the report, such as how many replies held no answer.
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    #: Why the task has no score, if it has none.
    unscored: str | None = None
    #: Why `reduce` gives only parts of the score, if it does.
    no_total: str | None = None
    #: The least and the most that the score can be.
    bounds: Bounds = (0.0, 100.0)

    def add(self, group: str, row: Mapping[str, float]) -> None:
        self.columns = self.columns or list(row)
        self.groups.append(group)
        self.values.extend([row[name] for name in self.columns])

    def pool(self, other: "Statistics") -> None:
        """Take in another trial of the same items."""
        for group, row in zip(other.groups, other.table(), strict=True):
            self.add(group, dict(zip(other.columns, row, strict=True)))
        self.counts.update(other.counts)
        self.notes += [note for note in other.notes if note not in self.notes]
        self.unscored = self.unscored or other.unscored
        self.no_total = self.no_total or other.no_total

    def table(self) -> Estimate:
        return np.array(self.values).reshape(len(self.groups), len(self.columns))


def ratio(above: Estimate, below: Estimate) -> Estimate:
    """`above / below`, and 0 where `below` is 0."""
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)


def estimate(statistics: Statistics, name: str) -> dict[str, Estimate]:
    """Reduce the statistics, and again on resamples of their groups, seeded by `name`."""
    columns = statistics.columns
    table = np.column_stack([statistics.table(), np.ones(len(statistics.groups))])
    # Sorted names, so that the order of the items does not change the draws.
    names = sorted(set(statistics.groups))
    by_group = np.zeros((len(names), table.shape[1]))
    numbers = (bisect_left(names, group) for group in statistics.groups)
    np.add.at(by_group, np.fromiter(numbers, int), table)

    rng = np.random.default_rng(zlib.crc32(name.encode()))
    sums = np.vstack([by_group.sum(axis=0), *_resampled_sums(by_group, rng)])
    scores = dict(statistics.reduce(dict(zip([*columns, "n"], sums.T, strict=True))))
    if "score" in scores:
        score, bounds = scores["score"], statistics.bounds
        if np.ptp(score) < _NO_SPREAD:
            scores["score"] = _allow_for_unseen(score[0], len(names), bounds, rng)
        else:
            scores["score"] = _widened(score, len(names), bounds)
    return scores


def interval(values: Estimate, level: float = 95) -> tuple[float, float]:
    """The central `level` percent of the resamples, stretched to hold the value itself."""
    low, high = np.percentile(values[1:], [50 - level / 2, 50 + level / 2])
    return float(min(low, values[0])), float(max(high, values[0]))


def _resampled_sums(by_group: Estimate, rng: np.random.Generator) -> list[Estimate]:
    groups = len(by_group)
    step = max(1, _MAX_DRAWS_AT_ONCE // groups)
    blocks, columns = [], by_group.T.copy()
    for start in range(0, RESAMPLES, step):
        size = min(step, RESAMPLES - start)
        draws = rng.integers(groups, size=(size, groups)) + groups * np.arange(size)[:, None]
        weights = np.bincount(draws.ravel(), minlength=size * groups).reshape(size, groups)
        # einsum, since BLAS would start its threads for a product this small.
        blocks.append(np.einsum("rg,cg->rc", weights.astype(float), columns))
    return blocks


def _widened(values: Estimate, groups: int, bounds: Bounds) -> Estimate:
    """Resamples spread as far as a t interval would be, since few groups give too little spread.

    The factor is 1.58 for 5 groups, 1.10 for 20 and 1.02 for 100.
    """
    factor = _student(groups - 1) / _NORMAL * (groups / (groups - 1)) ** 0.5
    spread: Estimate = values[0] + factor * (values - values[0])
    # A score may pass its usual bounds, as a word error rate does.
    return spread.clip(min(bounds[0], values.min()), max(bounds[1], values.max()))


def _student(degrees: int) -> float:
    """The 97.5th percentile of Student's t. SciPy's would add half a second to every report."""
    if degrees <= len(_STUDENT):
        return _STUDENT[degrees - 1]
    return _NORMAL + 2.3723 / degrees + 2.8225 / degrees**2 + 2.556 / degrees**3


def _allow_for_unseen(
    score: float, groups: int, bounds: Bounds, rng: np.random.Generator
) -> Estimate:
    """Resamples for groups that all agree, where the bootstrap would claim certainty.

    A share of Beta(1, groups) of the population may still lie at either bound. This gives the
    rule of three: 20 right of 20 has a lower bound near 86.
    """
    share = rng.beta(1, groups, RESAMPLES)
    bound = np.resize(bounds, RESAMPLES)
    return np.concatenate([[score], score + share * (bound - score)])
