"""What a benchmark says of its scores: their meaning, their chance levels and their display."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import Estimate, Statistics, reduce_sums, score_name

#: A run's aggregates by name. None lacks a score that it needs, and a number has no interval.
Summary = Mapping[str, Estimate | float | None]
#: The name of a task's own score among its metrics.
SCORE = "score"


@dataclass(frozen=True)
class Metric:
    """A task's score, a part of it, or an aggregate."""

    name: str
    description: str = ""
    _: KW_ONLY
    unit: str = "points"
    low: float = 0
    high: float = 100
    higher_is_better: bool = True
    #: What is scored without understanding anything, if that is known without the data.
    chance: float | None = None
    chance_reason: str = "as the benchmark states it"
    #: Whether it rests on a formula that the benchmark's paper does not confirm.
    approximate: bool = False


def rated_metric(name: str, description: str) -> Metric:
    """Describe a score that is made from a rubric's ratings."""
    reason = "the rubric's lowest rating, which no reply can fall below"
    return Metric(name, description, low=RANGE[0], chance=RANGE[0], chance_reason=reason)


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


@dataclass(frozen=True)
class ChanceLevel:
    """A score that takes no understanding, and how it was found."""

    value: float
    how: str
    #: Whether it comes from a sample of guesses, and so has no sure decimal.
    sampled: bool = False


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
