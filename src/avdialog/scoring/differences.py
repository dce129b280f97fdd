"""Paired differences between two runs' scores and aggregates, with their intervals.

Every score of each run is one array, so that a benchmark's own formulas carry it to the
aggregates. Entry 0 is the score itself, and the resamples follow. Then each task has a stretch in
which it alone varies: one entry for each group, with the two runs' replies to that group
exchanged, and one in which the second run's score is nudged.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from avdialog.scoring.statistics import (
    RESAMPLES,
    Estimate,
    Statistics,
    effective_groups,
    group_sums,
    reduced,
    resampled,
    seeded,
    student,
)

#: With fewer groups, no finding rests on an interval.
FEWEST_GROUPS = 5
#: Less than this is rounding.
TINY = 1e-9
_NUDGE = 1e-6

Both = tuple[Statistics, Statistics]


@dataclass(frozen=True)
class Share:
    """One task's part in a difference."""

    #: What each of its groups adds to the difference.
    effects: Estimate
    #: Its `effective_groups`.
    groups: float
    #: How far the difference moves if the task's score goes from one bound to the other.
    width: float


class Pairing:
    """Two runs' statistics of the same items, by task."""

    def __init__(self, tasks: Mapping[str, Both]) -> None:
        sums = {task: _on_one_scale(*both) for task, both in tasks.items()}
        length = 1 + RESAMPLES + sum(len(ones) + 1 for ones, _ in sums.values())
        #: By task, and as `TASK.PART`: the scores that both runs have.
        self.scores: dict[str, tuple[Estimate, Estimate]] = {}
        self._stretches: list[tuple[slice, float]] = []
        start = 1 + RESAMPLES
        for task, (first, second) in tasks.items():
            ones, others = sums[task]
            own = slice(start, start + len(ones))
            start = own.stop + 1
            self._stretches.append((own, effective_groups(ones[:, -1])))
            drawn = np.hsplit(resampled(np.hstack([ones, others]), seeded(task)), [ones.shape[1]])
            befores = reduced(first, _rows(ones, drawn[0], others))
            afters = reduced(second, _rows(others, drawn[1], ones))
            for part in (part for part in befores if part in afters):
                if part == "score" and (first.no_total or second.no_total):
                    continue
                before, after = (_placed(side[part], own, length) for side in (befores, afters))
                low, high = first.bounds_of.get(part, first.bounds)
                after[own.stop] += _NUDGE * (high - low)
                self.scores[task if part == "score" else f"{task}.{part}"] = before, after

    def interval(self, first: Estimate, second: Estimate, level: float) -> tuple[float, float]:
        """Of `second` minus `first`, which are among `scores` or made from them."""
        gaps = second - first
        every = [
            Share((gaps[0] - gaps[own]) / 2, groups, abs(gaps[own.stop] - gaps[0]) / _NUDGE)
            for own, groups in self._stretches
        ]
        shares = [each for each in every if each.width > TINY or _moved(each.effects).any()]
        # Where a formula is flat, as a product is at 0, nothing shows which tasks it rests on.
        shares = shares or [Share(each.effects, each.groups, 100) for each in every]
        return ends(float(gaps[0]), float(gaps[1 : 1 + RESAMPLES].var()), shares, level)


def corrected(tests: int) -> float:
    """The level at which so many intervals all hold together at 95%, by Bonferroni's rule."""
    return 100 - 5 / max(tests, 1)


def exchanged(first: Statistics, second: Statistics, part: str) -> Estimate:
    """What each group, in sorted order, adds to the difference in one score."""
    ones, others = _on_one_scale(first, second)
    before = reduced(first, _rows(ones, ones[:0], others))[part]
    gaps = reduced(second, _rows(others, others[:0], ones))[part] - before
    effects: Estimate = (gaps[0] - gaps[1:]) / 2
    return effects


def ends(gap: float, variance: float, shares: Sequence[Share], level: float) -> tuple[float, float]:
    """The `level` percent interval of a difference whose resamples have this variance.

    It is Student's, since the resamples' own far tails are too thin to read.
    """
    effects = np.concatenate([share.effects for share in shares])
    moved = effects[_moved(effects)]
    width = max(sum(share.width for share in shares), abs(gap))
    if max(share.groups for share in shares) < 1 + TINY:
        return -width, width
    if len(moved):
        weights = np.array([len(s.effects) * s.effects.var() + TINY**2 for s in shares])
        weights /= weights.sum()
        groups = np.array([max(share.groups, 2) for share in shares])
        degrees = 1 / float((weights**2 / (groups - 1)).sum())
        variance *= float(weights @ (groups / (groups - 1)))
        variance += hidden_by_ties(*(share.effects for share in shares))
        reach = student(degrees, level) * variance**0.5
    else:
        # The rule of three: so large a share of the groups may disagree, and none be drawn.
        reach = max(s.width * (1 - (1 - level / 100) ** (1 / len(s.effects))) for s in shares)
    low, high = max(gap - reach, -width), min(gap + reach, width)
    return (low, high) if len(moved) >= FEWEST_GROUPS else (min(low, 0), max(high, 0))


def hidden_by_ties(*tasks: Estimate) -> float:
    """The variance of one more disagreement each way, as far as the groups' effects are tied.

    Without it, four flips one way and none the other would pass for a difference.
    """
    effects = np.concatenate(tasks)
    ties = sum(np.unique(each.round(9), return_counts=True)[1].max() - 1 for each in tasks)
    tied = ties / (len(effects) - len(tasks))
    return 2 * float(tied * (effects[_moved(effects)] ** 2).mean())


def _moved(effects: Estimate) -> np.typing.NDArray[np.bool_]:
    return np.abs(effects) > TINY


def _on_one_scale(first: Statistics, second: Statistics) -> tuple[Estimate, Estimate]:
    """Each group's sums, with as much weight in both runs, whatever their numbers of trials."""
    ones, others = group_sums(first), group_sums(second)
    return ones, others * (ones[:, -1].sum() / others[:, -1].sum())


def _rows(own: Estimate, drawn: Estimate, other: Estimate) -> Estimate:
    total = own.sum(axis=0)
    return np.vstack([total, drawn, total + (other - own)])


def _placed(values: Estimate, own: slice, length: int) -> Estimate:
    placed = np.full(length, values[0], float)
    placed[: 1 + RESAMPLES], placed[own] = values[: 1 + RESAMPLES], values[1 + RESAMPLES :]
    return placed
