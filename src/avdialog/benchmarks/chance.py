"""Floors, measured by putting replies that understand nothing through a benchmark's scoring."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from avdialog.benchmarks.base import Benchmark, Summary, TrialOutputs
from avdialog.benchmarks.views import ChanceLevel
from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import Estimate, Statistics, reduce_sums

#: Each task is guessed at in as many trials as give this many guesses.
_GUESSES = 600
_GUESSED = (
    f"the score of {_GUESSES} or more seeded random replies a task, on these items and by these "
    "rules, so it may be a few points off"
)
LOWEST = ChanceLevel(RANGE[0], "the rubric's lowest rating, which no reply can fall below")


def random_scores(
    benchmark: Benchmark,
    tasks: Mapping[str, Sequence[Item]],
    output: Callable[[Item, str], Mapping[str, Any]] = lambda _, text: {"text": text},
) -> dict[str, Estimate]:
    """The scores of `random_reply`, where they need no assessor. `output` makes its line's."""

    def trial(task: str, rng: random.Random) -> Statistics:
        replies = {}
        for item in tasks[task]:
            text = benchmark.random_reply(replace(item, hidden={}), rng)
            replies[item.key] = JournalRecord(item.key, output=output(item, text))
        return benchmark.statistics(task, tasks[task], TrialOutputs(replies, {}, {}, (), ()))

    found: dict[str, Estimate] = {}
    for task, items in tasks.items():
        rng = random.Random(task)
        statistics = trial(task, rng)
        trials = math.ceil(_GUESSES / len(items))
        for _ in range(trials - 1) if statistics.groups and not statistics.unscored else ():
            statistics.pool(trial(task, rng))
        found |= point_scores(task, statistics)
    return found


def point_scores(task: str, statistics: Statistics) -> dict[str, Estimate]:
    """As `summarise` takes them, and without resamples."""
    if statistics.unscored or not statistics.groups:
        return {}
    totals = np.append(statistics.table().sum(axis=0), len(statistics.groups))
    scores = reduce_sums(statistics, totals[None])
    return {
        task if name == "score" else f"{task}.{name}": values
        for name, values in scores.items()
        if name != "score" or not statistics.no_total
    }


def as_chance_levels(scores: Summary, how: str = _GUESSED) -> dict[str, ChanceLevel]:
    known = {name: values for name, values in scores.items() if isinstance(values, np.ndarray)}
    return {
        name: ChanceLevel(float(values[0]), how, how == _GUESSED) for name, values in known.items()
    }
