"""What a benchmark says of its scores: their meaning, their chance levels and their display."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import TINY, Estimate, Statistics, reduce_sums, score_name

#: A run's aggregates by name. None lacks a score that it needs, and a number has no interval.
Summary = Mapping[str, Estimate | float | None]
#: The name of a task's own score among its metrics.
SCORE = "score"
FROM_TASKS = "worked out from the tasks' chance levels"
LOWEST_RATING = "at least the rubric's lowest rating; a judge may rate a blind reply well above it"


@dataclass(frozen=True)
class Metric:
    """A task's score, a part of it, or an aggregate."""

    name: str
    description: str = ""
    _: KW_ONLY
    #: Its full name. By default that is `name`, with spaces and a capital.
    title: str = ""
    unit: str = "points"
    low: float = 0
    high: float = 100
    higher_is_better: bool = True
    #: What is scored without understanding anything, if that is known without the data.
    chance: float | None = None
    chance_reason: str = "as the benchmark states it"
    #: Whether `chance` is only the least that can be scored, so that real chance may be higher.
    chance_is_bound: bool = False
    #: Whether it rests on a formula that the benchmark's paper does not confirm.
    approximate: bool = False

    @property
    def chance_level(self) -> "ChanceLevel | None":
        if self.chance is None:
            return None
        most = self.high if self.chance_is_bound else None
        return ChanceLevel(self.chance, self.chance_reason, most=most)


def rated_metric(name: str, description: str, title: str = "", low: float = RANGE[0]) -> Metric:
    """Describe a score that is made from a rubric's ratings."""
    return Metric(
        name,
        description,
        title=title,
        low=low,
        chance=low,
        chance_reason=LOWEST_RATING,
        chance_is_bound=True,
    )


def percentile_metrics(name: str, title: str, span: str) -> tuple[Metric, ...]:
    """Describe the median and the 95th percentile of a time, which is that from `span`."""
    return tuple(
        Metric(
            f"{name}_{part}",
            f"The {what} of the time from {span}",
            title=f"{title}, {what}",
            unit="s",
            high=float("inf"),
            higher_is_better=False,
        )
        for part, what in (("median", "median"), ("p95", "95th percentile"))
    )


@dataclass(frozen=True)
class Display:
    """Which of a benchmark's scores its tables and plots show."""

    #: A board ranks by the first of these that its entries have.
    headline: tuple[str, ...] = ("overall",)
    #: The parts and counts that a task's row shows beside its score, and has as keys of its own.
    columns: tuple[str, ...] = ()
    #: The parts of a task's score that a board and a comparison show beside it.
    parts: tuple[str, ...] = ()
    #: A page's plots beside that of the tasks. By title: aggregates, and parts as `TASK.PART`.
    charts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The part that says what the best fixed answer earns on a task, if there is one.
    fixed_answer: str = ""


@dataclass(frozen=True)
class ChanceLevel:
    """A score that takes no understanding, and how it was found."""

    value: float
    how: str
    #: Whether it comes from a sample of guesses, and so has no sure decimal.
    sampled: bool = False
    #: If chance is known only to lie in a range that starts at `value`, the end of that range.
    most: float | None = None
    #: The decimals that it needs beyond those of a score out of 100.
    more_digits: int = 0

    @property
    def highest(self) -> float:
        return self.value if self.most is None else self.most


def point_scores(task: str, statistics: Statistics) -> dict[str, Estimate]:
    """Reduce statistics without resampling, to the task's score and its parts as `TASK.PART`."""
    if statistics.unscored or not statistics.groups:
        return {}
    totals = np.append(statistics.table().sum(axis=0), len(statistics.groups))
    return {
        score_name(task, name): values
        for name, values in reduce_sums(statistics, totals[None]).items()
        if name != SCORE or not statistics.no_total
    }


def as_chance_levels(scores: Summary, how: str, *, sampled: bool = False) -> dict[str, ChanceLevel]:
    """Return the chance level of each of `scores` that is an estimate."""
    known = {name: values for name, values in scores.items() if isinstance(values, np.ndarray)}
    return {name: ChanceLevel(float(values[0]), how, sampled) for name, values in known.items()}


def aggregate_chance_levels(
    levels: Mapping[str, ChanceLevel],
    tasks: Collection[str],
    summarise: Callable[[Mapping[str, Estimate]], Summary],
) -> dict[str, ChanceLevel]:
    """Return the aggregates of the tasks' chance levels.

    A task with no level may score anything by chance, so what needs it gets a range.
    """
    unknown = [task for task in tasks if task not in levels]
    loose = [task for task in tasks if task in unknown or levels[task].most is not None]
    ends = (
        {name: level.value for name, level in levels.items()} | dict.fromkeys(unknown, 0.0),
        {name: level.highest for name, level in levels.items()} | dict.fromkeys(unknown, 100.0),
    )
    lows, highs = (summarise({n: np.array([v]) for n, v in end.items()}) for end in ends)
    exact = [level for level in levels.values() if level.most is None]
    sampled = any(level.sampled for level in exact)
    hows = {level.how for level in exact}
    how = hows.pop() if len(hows) == 1 else FROM_TASKS
    ranged = (
        f"a range, since what blind replies earn on {', '.join(loose)} is not known: it takes the "
        "least and the most that they could"
    )
    upper = as_chance_levels(highs, how)
    found = {}
    for name, low in as_chance_levels(lows, how, sampled=sampled).items():
        least, most = sorted((low.value, upper.get(name, low).value))
        if most - least < TINY:
            found[name] = low
        elif least > 0 or most < 100:
            found[name] = ChanceLevel(least, ranged, sampled, most)
    return found
