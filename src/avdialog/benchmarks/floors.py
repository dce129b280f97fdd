"""Floors, measured by putting replies that understand nothing through a benchmark's scoring."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from avdialog.benchmarks.interface import Benchmark, Evidence, Summary
from avdialog.benchmarks.shown import Floor
from avdialog.data.items import Item
from avdialog.runs.journal import Line
from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import Estimate, Statistics, reduced

#: Each task is guessed at in as many trials as give this many guesses.
_GUESSES = 600
_GUESSED = (
    f"the score of {_GUESSES} or more seeded random replies a task, on these items and by these "
    "rules, so it may be a few points off"
)
LOWEST = Floor(RANGE[0], "the rubric's lowest rating, which no reply can fall below")


def guessed(
    benchmark: Benchmark,
    tasks: Mapping[str, Sequence[Item]],
    output: Callable[[Item, str], Mapping[str, Any]] = lambda _, text: {"text": text},
) -> dict[str, Estimate]:
    """The scores of `random_reply`, where they need no assessor. `output` makes its line's."""

    def trial(task: str, rng: random.Random) -> Statistics:
        replies = {}
        for item in tasks[task]:
            text = benchmark.random_reply(replace(item, hidden={}), rng)
            replies[item.key] = Line(item.key, output=output(item, text))
        return benchmark.statistics(task, tasks[task], Evidence(replies, {}, {}, (), ()))

    found: dict[str, Estimate] = {}
    for task, items in tasks.items():
        rng = random.Random(task)
        statistics = trial(task, rng)
        trials = math.ceil(_GUESSES / len(items))
        for _ in range(trials - 1) if statistics.groups and not statistics.unscored else ():
            statistics.pool(trial(task, rng))
        found |= scores_of(task, statistics)
    return found


def scores_of(task: str, statistics: Statistics) -> dict[str, Estimate]:
    """As `summarise` takes them, and without resamples."""
    if statistics.unscored or not statistics.groups:
        return {}
    totals = np.append(statistics.table().sum(axis=0), len(statistics.groups))
    scores = reduced(statistics, totals[None])
    return {
        task if name == "score" else f"{task}.{name}": values
        for name, values in scores.items()
        if name != "score" or not statistics.no_total
    }


def floors_of(scores: Summary, how: str = _GUESSED) -> dict[str, Floor]:
    known = {name: values for name, values in scores.items() if isinstance(values, np.ndarray)}
    return {name: Floor(float(values[0]), how, how == _GUESSED) for name, values in known.items()}
