"""How many items a task would let a margin decide, by simulating larger runs from a pilot's."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from avdialog.scoring.margin import MarginTest, Verdict, rare_loss_reach
from avdialog.scoring.statistics import (
    FEWEST_GROUPS,
    TINY,
    Estimate,
    count_ties,
    seeded_rng,
    t_quantile,
)

#: The aim for the chance that a run of the suggested size gives the verdict.
POWER = 0.82
#: The least for a run that keeps the pilot's items, and so their bad luck.
_POWER_IF_RESUMED = 0.76
#: No more items a task are suggested.
MOST_ITEMS = 10_000_000
_DRAWS = 4000
#: The variances that one group's difference may have, for a score from 0 to 1.
_VARIANCES = np.geomspace(1e-8, 1, 800)
#: With Jeffreys's 0.5, pilots of ten groups ask for too few items in `bench/margin.py`.
_PRIOR_EVENTS = 0.7


class SampleSize:
    """The chance of a verdict at any `--limit`. `items` is how many each task has in the pilot.

    All scores must pass together, so they are drawn together, with the correlations that the
    pilot's resamples show. Their variances are drawn too, since a small pilot hardly knows them.
    """

    def __init__(self, tests: Sequence[MarginTest], level: float, items: Mapping[str, int]) -> None:
        # An aggregate may be a task's score under another name.
        tests = list({_identity(test): test for test in tests}.values())
        self._level = level
        tasks = list(dict.fromkeys(task for test in tests for task in test.difference.shares))
        self._items = np.array([items[task] for task in tasks], float)
        self._tasks = tasks
        self._margins = np.array([test.margin for test in tests])
        self._gains = np.array([test.gain for test in tests])
        # Each has a row for each score and a column for each task.
        self._widths, self._groups, squares, fourths, moved, counts, ties = np.array(
            [[_moments(test, task) for task in tasks] for test in tests]
        ).transpose(2, 0, 1)
        #: The variance of a pilot whose every group differed by as much as it can.
        widest = self._widths**2 / self._groups
        weights = squares + TINY * widest + TINY**4
        self._weights = weights / weights.sum(axis=1, keepdims=True)
        self._most_variance = widest.sum(axis=1) + TINY**2
        self._measured = np.array([test.difference.resamples.var() for test in tests])
        self._measured *= (self._weights * self._groups / np.maximum(self._groups - 1, 1)).sum(1)
        squares, fourths, moved, counts = (x.sum(axis=1) for x in (squares, fourths, moved, counts))
        # With no disagreement to go by, the first is taken to be as large as can be.
        largest = ((self._widths / self._groups) ** 2).max(axis=1) + TINY**2
        seen = squares > TINY**2
        #: What one group that differs adds to the variance.
        self._each = np.where(seen, self._measured / np.maximum(moved, 1), largest) + TINY**2
        self._tied = ties.sum(axis=1) / counts
        # The variance is known as well as the mean of a Poisson count of so many events.
        events = seen / np.maximum(fourths / (squares**2 + TINY**4) - 1 / counts, 1 / counts)
        unit = np.where(seen, self._measured / np.maximum(events, TINY), largest) + TINY**2
        chances = _variance_posteriors(events, self._most_variance / unit, _peers(tests))

        correlations = _correlations([test.difference.resamples for test in tests])
        rng = seeded_rng("sample size")
        self._noise, luck = (
            rng.multivariate_normal(np.zeros(len(tests)), each, _DRAWS, method="eigh")
            for each in (correlations, correlations**2)
        )
        ranks = (luck.argsort(axis=0).argsort(axis=0) + 0.5) / _DRAWS
        drawn = [
            np.interp(own, chance.cumsum(), _VARIANCES)
            for own, chance in zip(ranks.T, chances, strict=True)
        ]
        self._drawn = np.column_stack(drawn) * self._most_variance
        # What widens the pilot's intervals beyond `_reach`, such as a part that few groups have.
        shown = np.array(
            [test.gain - min(test.sign * test.low, test.sign * test.high) for test in tests]
        )
        self._excess = np.maximum(shown - self._reach(self._items, self._measured**0.5), 0)

    def if_equal(self, most: Mapping[str, int] | None = None) -> int | None:
        """Return the limit at which a second model that equals the first would ship, if any.

        `most` is how many items the data has of each task.
        """

        def is_enough(items: Estimate) -> bool:
            kept, errors = self._project(items, self._drawn)
            room = self._margins - self._reach(items, errors) - self._excess * kept**2 - TINY
            noise = self._noise * errors
            resumed = kept * self._gains + noise * np.sqrt(1 - kept)
            return bool(
                (noise > -room).all(axis=1).mean() >= POWER
                and (resumed > -room).all(axis=1).mean() >= _POWER_IF_RESUMED
            )

        return self._least_limit(is_enough, most)

    def if_as_measured(self) -> tuple[Verdict, int] | None:
        """Return the verdict and its limit, were each true difference the measured one."""
        holds = bool((self._gains < -self._margins - TINY).any())

        def is_enough(items: Estimate) -> bool:
            kept, errors = self._project(items, self._measured)
            reach = self._reach(items, errors) + self._excess * kept**2 + TINY
            leads = self._gains + self._margins + self._noise * errors
            decided = (leads < -reach).any(axis=1) if holds else (leads > reach).all(axis=1)
            return bool(decided.mean() >= POWER)

        limit = self._least_limit(is_enough, None)
        return None if limit is None else ("hold" if holds else "ship", limit)

    def _least_limit(
        self, is_enough: Callable[[Estimate], bool], most: Mapping[str, int] | None
    ) -> int | None:
        """Find by bisection the least limit that is enough, to three figures."""
        caps = np.array([(most or {}).get(task, MOST_ITEMS) for task in self._tasks])
        low, high = float(self._items.min()), float(min(caps.max(), MOST_ITEMS))

        def at(limit: float) -> bool:
            return is_enough(np.maximum(self._items, np.minimum(limit, caps)))

        if (caps <= self._items).all() or not at(high):
            return None
        while high > 1.003 * low:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if at(middle) else (middle, high)
        step = 10 ** max(int(math.log10(high)) - 2, 0)
        return int(math.ceil(high / step) * step)

    def _project(self, items: Estimate, variances: Estimate) -> tuple[Estimate, Estimate]:
        """Return the pilot's share of each score at `items`, and the score's standard error."""
        kept = np.minimum(self._weights @ (self._items / items), 1)
        return kept, np.sqrt(variances * kept)

    def _reach(self, items: Estimate, errors: Estimate) -> Estimate:
        """Return how far an interval would reach, by the rules of `MarginTest.of`."""
        kept, groups = self._project(items, self._measured)[0], self._groups * items / self._items
        degrees = 1 / (self._weights**2 / np.maximum(groups - 1, 1)).sum(axis=1)
        quantiles = np.array([t_quantile(round(float(each), 1), self._level) for each in degrees])
        each = self._each * kept**2
        reach = quantiles * np.sqrt(errors**2 + 2 * self._tied * each)
        width, worst = self._widths.sum(axis=1), (self._widths / groups).max(axis=1) + TINY
        unseen = width * (1 - (1 - self._level / 100) ** (worst / (width + TINY)))
        reach = np.where(errors**2 < FEWEST_GROUPS * each, np.maximum(reach, unseen), reach)
        rare = rare_loss_reach(errors**2, np.zeros(1), (self._widths / (groups + 1)).max(axis=1))
        widest: Estimate = np.maximum(reach, rare)
        return widest


def _identity(test: MarginTest) -> tuple[object, ...]:
    difference = test.difference
    return *difference.shares, test.margin, test.sign, difference.resamples.round(6).tobytes()


def _peers(tests: Sequence[MarginTest]) -> Estimate:
    """Return 1 where a column's score is the first of a task that the row's does not rest on."""
    peers = np.zeros((len(tests), len(tests)))
    tasks = [list(test.difference.shares) for test in tests]
    for column, own in enumerate(tasks):
        if len(own) == 1 and own not in tasks[:column]:
            peers[:, column] = [own[0] not in each for each in tasks]
    return peers


def _moments(test: MarginTest, task: str) -> tuple[float, ...]:
    """Return what a score's variance is estimated from, in one task."""
    if (share := test.difference.shares.get(task)) is None:
        return 0, 1, 0, 0, 0, 0, 0
    effects, moved = share.effects, int((np.abs(share.effects) > TINY).sum())
    squares = (effects - effects.mean()) ** 2
    sums = squares.sum(), (squares**2).sum()
    return share.width, share.groups, *sums, moved, len(effects), count_ties(effects)


def _variance_posteriors(events: Estimate, most_events: Estimate, peers: Estimate) -> Estimate:
    """Return for each score the chance of each of `_VARIANCES`, as a share of its largest.

    A score's prior is a vague one, together with its peers' posteriors. Alone, the task that is
    noisiest by chance would set the limit for all, and far too high.
    """
    means = most_events[:, None] * _VARIANCES
    logs = events[:, None] * np.log(means) - means
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    prior = _VARIANCES**_PRIOR_EVENTS / (_VARIANCES**_PRIOR_EVENTS).sum()
    chances: Estimate = np.zeros_like(likelihoods)
    for _ in range(1 + int(peers.sum(axis=1).max())):
        chances = likelihoods * (prior + peers @ chances)
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def _correlations(resamples: Sequence[Estimate]) -> Estimate:
    """Return the correlations of the rows. One that does not vary is independent of the rest."""
    centred = np.array([each - each.mean() for each in resamples])
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    units = np.divide(centred, norms, out=np.zeros_like(centred), where=norms > TINY)
    correlations: Estimate = units @ units.T
    np.fill_diagonal(correlations, 1)
    return correlations
