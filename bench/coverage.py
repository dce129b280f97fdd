"""How often intervals cover the truth, and how often two runs are called different, in simulation.

    python bench/coverage.py [TRIALS]

Each item has a normal latent value, of which a part belongs to its group and a part to the run.
Scores are made from those values and reduced by the toolkit's own code. The truth is the same
reduction of a million items. The values of one group correlate at 0.5 ("within"), and those of the
two runs at 0.6 ("between"), unless a row says otherwise. "Level" is the share of them above 0.

Columns give how often a 95% interval covers the truth (the aim is 92 to 98), how often two runs of
one model are called different (at most 7), and how often a better model is found. With 1,000
trials, a figure near 95 has a standard error of 0.7.
"""

import sys
from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from avdialog.benchmarks.avi.scoring.case import instance_score
from avdialog.benchmarks.avi.scoring.scores import aggregates
from avdialog.benchmarks.avi.tasks import STAGES, TASKS
from avdialog.scoring.differences import PairedRuns, bonferroni_level
from avdialog.scoring.figures import Observation, paired_difference
from avdialog.scoring.statistics import (
    Estimate,
    Statistics,
    bootstrap_scores,
    confidence_interval,
    seeded_rng,
)

BAND = (92, 98)
_POPULATION = 1_000_000


def _mean(sums: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {"score": sums["value"] / sums["n"]}


def _counting(sums: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {"score": 100 * instance_score(sums["value"], sums["n"], 0.3)}


#: From latent values to each item's statistic, and the reduction of those.
KINDS: dict[str, tuple[Callable[[Estimate], Estimate], Callable[..., dict[str, Estimate]]]] = {
    "right or wrong": (lambda z: 100.0 * (z > 0), _mean),
    "rated 1 to 5": (lambda z: 20 * np.clip(np.round(3 + z), 1, 5), _mean),
    "continuous": (lambda z: 100 * ndtr(z), _mean),
    "1 - tanh(RMSE)": (lambda z: np.clip(np.round(1.5 - z), 0, 7) ** 2, _counting),
}


@dataclass(frozen=True)
class World:
    kind: str = "right or wrong"
    groups: int = 50
    #: The least and the most items in a group.
    sizes: tuple[int, int] = (1, 1)
    #: The share of latent values above 0: for right or wrong, the first run's accuracy.
    level: float = 0.7
    #: The correlation of latent values within a group, and between the two runs.
    within: float = 0.5
    between: float = 0.6
    #: What the second run adds to each latent value.
    gain: float = 0.2
    #: If named, the figure is this aggregate of AVI-Bench, and each of its tasks is drawn alike.
    aggregate: str | None = None

    def __str__(self) -> str:
        least, most = self.sizes
        size = str(least) if least == most else f"{least}-{most}"
        name = f"{self.aggregate} of {len(self.tasks)} tasks" if self.aggregate else self.kind
        extra = f", within {self.within}" * (self.within != World.within)
        extra += f", between {self.between}" * (self.between != World.between)
        return f"{name}, level {self.level}{extra} | {self.groups} x {size}"

    @property
    def tasks(self) -> list[str]:
        return list(STAGES.get(self.aggregate, TASKS)) if self.aggregate else ["task"]

    def values(self, rng: np.random.Generator) -> tuple[Estimate, list[Estimate]]:
        """Each item's group, and its statistic in each run."""
        sizes = rng.integers(*self.sizes, self.groups, endpoint=True)
        group = np.repeat(np.arange(self.groups), sizes)

        def latent() -> Estimate:
            own, shared = rng.normal(size=len(group)), rng.normal(size=self.groups)[group]
            return self.within**0.5 * shared + (1 - self.within) ** 0.5 * own

        common = ndtri(self.level) + self.between**0.5 * latent()
        runs = (common + (1 - self.between) ** 0.5 * latent() + gain for gain in (0, self.gain))
        return group, [KINDS[self.kind][0](each) for each in runs]

    def draw(self, rng: np.random.Generator) -> tuple[Statistics, Statistics]:
        group, runs = self.values(rng)
        names, reduce = list(map(str, group)), KINDS[self.kind][1]
        bounds = (20.0, 100.0) if self.kind == "rated 1 to 5" else (0.0, 100.0)
        first, second = (
            Statistics(reduce, ["value"], array("d", run), names, bounds=bounds) for run in runs
        )
        return first, second

    def figure(self, scores: Mapping[str, Estimate]) -> Estimate:
        found = aggregates(scores, dominant=False)[self.aggregate] if self.aggregate else None
        return scores["task"] if found is None else found


@cache
def truth(world: World) -> tuple[float, float]:
    _, runs = replace(world, groups=_POPULATION, sizes=(1, 1)).values(seeded_rng("truth"))
    sums = ({"value": run.sum(keepdims=True), "n": np.array([len(run)])} for run in runs)
    scores = (KINDS[world.kind][1](each)["score"] for each in sums)
    first, second = (world.figure(dict.fromkeys(world.tasks, score))[0] for score in scores)
    return first, second - first


def coverage(world: World, trials: int) -> dict[str, float]:
    """In percent, of the 95% intervals of a score, of a comparison and of `paired`."""
    rng, (score, gap) = seeded_rng(str(world)), truth(replace(world, groups=0, sizes=(1, 1)))
    hits: dict[str, list[bool]] = {"score": [], "difference": [], "paired": []}
    for _ in range(trials):
        runs = {task: world.draw(rng) for task in world.tasks}
        scores = {task: bootstrap_scores(first, task)["score"] for task, (first, _) in runs.items()}
        low, high = confidence_interval(world.figure(scores))
        hits["score"].append(low <= score <= high)
        pairing = PairedRuns(runs)
        sides = ({task: both[side] for task, both in pairing.scores.items()} for side in (0, 1))
        low, high = pairing.difference(*map(world.figure, sides)).interval(95)
        hits["difference"].append(low <= gap <= high)
        if not world.aggregate and KINDS[world.kind][1] is _mean:
            first, second = (list(map(Observation, run.groups, run.values)) for run in runs["task"])
            figure = paired_difference(second, first, runs["task"][0].bounds)
            hits["paired"].append(figure.low <= gap <= figure.high)
    return {name: 100 * float(np.mean(each)) for name, each in hits.items() if each}


def called_different(world: World, trials: int) -> float:
    """In percent, the comparisons in which any task or aggregate is called different."""
    rng, calls = seeded_rng(f"{world} {world.gain}"), 0
    for _ in range(trials):
        pairing = PairedRuns({task: world.draw(rng) for task in world.tasks})
        pairs = list(pairing.scores.values())
        if world.aggregate:
            sides = ({task: both[side] for task, both in pairing.scores.items()} for side in (0, 1))
            both = zip(*(aggregates(s, dominant=False).values() for s in sides), strict=True)
            pairs += [pair for pair in both if pair[0] is not None]
        spans = (pairing.difference(*pair).interval(bonferroni_level(len(pairs))) for pair in pairs)
        calls += any(not low <= 0 <= high for low, high in spans)
    return 100 * calls / trials


def worlds() -> Iterator[World]:
    for groups, sizes in ((5, (4, 4)), (10, (4, 4)), (20, (1, 1)), (20, (1, 12)), (50, (3, 3))):
        yield World(groups=groups, sizes=sizes)
    yield World(groups=200)
    yield World(groups=30, sizes=(8, 8), within=0.9)
    yield World(groups=30, sizes=(8, 8), within=0.1)
    for level, groups, sizes in ((0.9, 30, (1, 1)), (0.95, 30, (4, 4)), (0.97, 100, (1, 1))):
        yield World(groups=groups, sizes=sizes, level=level)
    yield World(groups=100, sizes=(2, 2), level=0.05)
    yield World(groups=100, between=0.98)
    yield World(groups=100, between=0.999, gain=0.03)
    for kind in list(KINDS)[1:]:
        for groups, sizes in ((5, (4, 4)), (10, (1, 1)), (30, (1, 6)), (100, (1, 1))):
            yield World(kind, groups, sizes)
    yield World("rated 1 to 5", 30, (2, 2), level=0.99)
    yield World("continuous", 30, (2, 2), level=0.05)
    for groups, sizes in ((5, (2, 2)), (10, (2, 2)), (30, (1, 4))):
        yield World(groups=groups, sizes=sizes, aggregate="overall")
    yield World(groups=20, level=0.95, aggregate="overall")
    yield World("continuous", 20, aggregate="overall")
    yield World(groups=30, aggregate="L2")
    yield World("continuous", 10, (1, 3), aggregate="sensation")
    yield World("continuous", 3, (1, 4))
    yield World("rated 1 to 5", 2, aggregate="sensation")
    for groups in (2, 10):
        yield World(groups=groups, sizes=(2, 2), aggregate="L3")


def main(most: int) -> None:
    def cell(share: float | None, lowest: float = BAND[0], highest: float = BAND[1]) -> str:
        if share is None:
            return "-"
        return f"{share:.1f}" if lowest <= round(share, 1) <= highest else f"**{share:.1f}**"

    titles = ("Score", "Difference", "`paired`", "One model", "True gain", "Found")
    print(f"| Scores | Groups x items | {' | '.join(titles)} |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for world in worlds():
        trials = most // 2 if len(world.tasks) == len(TASKS) else most
        covered = coverage(world, trials)
        better = replace(world, gain=0.5)
        cells = [
            *(cell(covered.get(name)) for name in ("score", "difference", "paired")),
            cell(called_different(replace(world, gain=0), trials), 0, 7),
            f"{truth(replace(better, groups=0, sizes=(1, 1)))[1]:.1f}",
            f"{called_different(better, trials // 5):.0f}",
        ]
        kind = f"{world.kind}: " if world.aggregate else ""
        print(f"| {kind}{world} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
