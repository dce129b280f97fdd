"""How often `compare --margin` ships and holds, and whether its suggested size is right.

    python bench/margin.py [TRIALS] [ROW ...]

Runs are drawn as in `coverage.py`, and tested by the toolkit's own code. A trial has a pilot of
two equal models. If that cannot tell, runs of the size that it suggests are drawn: afresh, and by
adding to the pilot's items. The same is then done for a second model that is worse by the margin.
To save time, each comparison has 500 resamples, not 2,000. That only makes its interval noisier.

With several tasks, the worse model is worse in one. With "rare failures", the whole drop is that
about one item in 35 gets the lowest score. A worse model should ship, and an equal one be held, at
most 5% of the time, and an equal one should ship at the suggested size 75% to 90% of the time.
"""

import math
import runpy
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from avdialog.benchmarks.avi.scoring.scores import aggregates
from avdialog.benchmarks.avi.tasks import TASKS
from avdialog.scoring import differences, statistics
from avdialog.scoring.differences import PairedRuns, StatisticsPair, bonferroni_level
from avdialog.scoring.margin import MarginTest, joint_verdict
from avdialog.scoring.sample_size import SampleSize
from avdialog.scoring.statistics import Statistics, seeded_rng

COVERAGE = runpy.run_path(str(Path(__file__).with_name("coverage.py")))
World, KINDS = COVERAGE["World"], COVERAGE["KINDS"]
BINARY, RATED, CONTINUOUS, COUNTING = KINDS
#: The most that may ship when worse or be held when equal, and the band for the suggested size.
MOST, BAND = 5, (75, 90)

Runs = Mapping[str, StatisticsPair]


@dataclass(frozen=True)
class Case:
    title: str
    #: By task. A world's `groups` is the pilot's.
    worlds: tuple[tuple[str, World], ...]
    margin: float
    #: Whether the worse model fails outright on a few groups, and is otherwise equal.
    rare: bool = False
    #: Trials of each item, which differ by chance alone.
    repeats: int = 1
    #: Points that the first model loses by rare outright failures, and the second evenly.
    lopsided: float = 0
    #: False where runs of the suggested size would take too long to draw.
    follows: bool = True

    def draw(self, rng: np.random.Generator, groups: Mapping[str, int], worse: bool) -> Runs:
        """Draw both runs. A worse model is worse in the first task, and equal in any others."""
        return {
            task: self._task(replace(world, groups=groups[task]), rng, worse and not number)
            for number, (task, world) in enumerate(self.worlds)
        }

    def _task(self, world: World, rng: np.random.Generator, worse: bool) -> StatisticsPair:
        plain = replace(world, groups=0, sizes=(1, 1), gain=0)
        even_loss = self.lopsided + (self.margin if worse and not self.rare else 0)
        gain = _gain_for(plain, -even_loss) if even_loss else 0
        if self.repeats > 1:
            # A group is one item, and its trials share all but a tenth of their variance.
            world = replace(world, sizes=(self.repeats, self.repeats), within=0.9)
        first, second = replace(world, gain=gain).draw(rng)
        for run, loss in ((first, self.lopsided), (second, self.margin * (worse and self.rare))):
            if loss:
                least = run.bounds[0]
                fails = rng.random(world.groups) < loss / (_level(plain) - least)
                run.values = array(
                    "d", np.where(fails[np.array(run.groups, int)], least, run.values)
                )
        return first, second

    def items(self, runs: Runs) -> dict[str, int]:
        return {task: len(first.groups) // self.repeats for task, (first, _) in runs.items()}

    def groups_for(self, limit: int) -> dict[str, int]:
        """Return how many groups `--limit` takes in each task."""
        return {task: math.ceil(limit / np.mean(world.sizes)) for task, world in self.worlds}

    def tests(self, runs: Runs) -> tuple[list[MarginTest], float]:
        """Test each task, and with all of AVI-Bench's tasks each aggregate, as `compare` does."""
        pairing = PairedRuns(runs)
        pairs = list(pairing.scores.values())
        if runs.keys() == TASKS.keys():
            sides = ({task: both[side] for task, both in pairing.scores.items()} for side in (0, 1))
            ones, others = (aggregates(side, dominant=False).values() for side in sides)
            pairs += zip(ones, others, strict=True)
        level = bonferroni_level(len(pairs))
        paired = (pairing.difference(*pair) for pair in pairs)
        return [MarginTest.of(each, level, self.margin, True) for each in paired], level


@cache
def _level(world: World) -> float:
    return COVERAGE["truth"](world)[0]


@cache
def _gain_for(world: World, gap: float) -> float:
    """Return the shift of the latent values that changes the true score by `gap`."""
    return brentq(lambda g: COVERAGE["truth"](replace(world, gain=g))[1] - gap, -3, 0, xtol=1e-4)


def _joined(pilot: Runs, more: Runs) -> Runs:
    def join(old: Statistics, new: Statistics) -> Statistics:
        groups = [*old.groups, *(f"new {name}" for name in new.groups)]
        return replace(old, values=old.values + new.values, groups=groups)

    return {task: tuple(map(join, pilot[task], more[task])) for task in pilot}


def simulate(case: Case, trials: int) -> dict[str, float]:
    """Return each column's percentage, and the median of the suggested limits."""
    rng, found, limits = seeded_rng(describe(case)), defaultdict(list), []
    groups = {task: world.groups for task, world in case.worlds}

    def verdict(runs: Runs) -> str:
        return joint_verdict(case.tests(runs)[0])

    for _ in range(trials):
        for worse in (False, True):
            pilot = case.draw(rng, groups, worse)
            tests, level = case.tests(pilot)
            first = last = joint_verdict(tests)
            limit = None
            if first == "cannot_tell":
                limit = SampleSize(tests, level, case.items(pilot)).if_equal()
                limits += [limit] if limit and not worse else []
            if limit and case.follows:
                larger = case.groups_for(limit)
                more = {task: max(larger[task] - groups[task], 0) for task in groups}
                last = verdict(_joined(pilot, case.draw(rng, more, worse)))
            if worse:
                found["pilot ships"].append(first == "ship")
                if case.follows:
                    found["either ships"].append(last == "ship")
                continue
            found["max-drop"].append(any(test.gain < -case.margin for test in tests))
            found["held"].append("hold" in (first, last))
            if limit and case.follows:
                found["resumed"].append(last == "ship")
                found["afresh"].append(verdict(case.draw(rng, larger, False)) == "ship")
    shares = {name: 100 * float(np.mean(each)) for name, each in found.items()}
    return shares | ({"limit": float(np.median(limits))} if limits else {})


def one_task(title: str, margin: float, *, rare=False, repeats=1, lopsided=0, **world) -> Case:
    return Case(title, (("task", World(**world)),), margin, rare, repeats, lopsided)


def cases() -> Iterator[Case]:
    yield one_task("right or wrong", 2, groups=973)
    yield one_task("right or wrong", 5, groups=200)
    yield one_task("right or wrong", 5, groups=973)
    yield one_task("right or wrong", 10, groups=20)
    yield one_task("right or wrong", 10, groups=10)
    yield one_task("right or wrong", 5, groups=30, sizes=(1, 8))
    yield one_task("right or wrong", 10, groups=10, sizes=(6, 6), within=0.9)
    yield one_task("right or wrong, 3 repeats", 5, groups=100, repeats=3)
    yield one_task("right or wrong", 2, groups=100, level=0.97)
    yield one_task("right or wrong", 2, groups=200, between=0.99)
    for groups in (50, 300):
        yield one_task("right or wrong, rare failures", 2, rare=True, groups=groups, between=0.999)
    yield one_task(RATED, 3, kind=RATED, groups=30)
    yield one_task(RATED, 2, kind=RATED, groups=50, level=0.99)
    yield one_task(CONTINUOUS, 3, kind=CONTINUOUS, groups=20, sizes=(1, 4))
    yield one_task(
        f"{CONTINUOUS}, rare failures", 2, rare=True, kind=CONTINUOUS, groups=50, between=0.99
    )
    yield one_task(
        f"{CONTINUOUS}, the first fails rarely", 2, lopsided=3, kind=CONTINUOUS, between=0.99
    )
    yield one_task(COUNTING, 5, kind=COUNTING, groups=50)
    four = [World(groups=groups, level=level) for groups, level in [(50, 0.7), (200, 0.9)] * 2]
    yield Case("4 tasks, right or wrong", tuple(zip("abcd", four, strict=True)), 5)
    for groups in (20, 100):
        worlds = tuple((task, World(groups=groups)) for task in TASKS)
        yield Case("AVI-Bench, right or wrong", worlds, 10)
    kinds = {"choice": BINARY, "counting": COUNTING}
    for margin in (10, 2):
        worlds = tuple(
            (name, World(kinds.get(task.scheme, CONTINUOUS), 69 + number % 2))
            for number, (name, task) in enumerate(TASKS.items())
        )
        yield Case("AVI-Bench, mixed", worlds, margin, follows=margin > 2)


def describe(case: Case) -> str:
    """Return a row's first cells: the scores, the pilot's size and the margin."""
    world = case.worlds[0][1]
    fields = ("level", "within", "between")
    unusual = [f"{f} {getattr(world, f)}" for f in fields if getattr(world, f) != getattr(World, f)]
    size = str(world).rpartition(" | ")[2]
    if len(case.worlds) > 1:
        size = f"{sum(each.groups for _, each in case.worlds):,} in all"
    return f"{', '.join([case.title, *unusual])} | {size} | {case.margin:g}"


def main(most: int, rows: list[int]) -> None:
    def cell(share: float | None, lowest: float = 0, highest: float = MOST) -> str:
        if share is None:
            return "-"
        return f"{share:.1f}" if lowest <= round(share, 1) <= highest else f"**{share:.1f}**"

    titles = "Worse ships", "Or then", "Equal held", "`--max-drop`", "Limit", "Afresh", "Resumed"
    print(f"| Scores | Pilot | Margin | {' | '.join(titles)} |\n|---|---{'|--:' * 8}|")
    for number, case in enumerate(cases()):
        if rows and number not in rows:
            continue
        found = simulate(case, most if len(case.worlds) == 1 else most // 4)
        cells = [
            *(cell(found.get(name)) for name in ("pilot ships", "either ships", "held")),
            f"{found['max-drop']:.0f}",
            f"{found['limit']:,.0f}" if "limit" in found else "-",
            *(cell(found.get(name), *BAND) for name in ("afresh", "resumed")),
        ]
        print(f"| {describe(case)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    statistics.RESAMPLES = differences.RESAMPLES = 500
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, [int(row) for row in sys.argv[2:]])
