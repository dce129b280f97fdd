"""Scores of questions from a table: accuracy, its baselines, F1 and breakdowns."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from string import ascii_uppercase

import numpy as np

from avdialog.base.tables import normalise_name
from avdialog.benchmarks.metric import SCORE
from avdialog.benchmarks.qa.judges import is_open
from avdialog.data.items import Item
from avdialog.scoring.answers import parse_choices
from avdialog.scoring.figures import (
    IntervalEstimate,
    Observation,
    bootstrap_mean,
    exact_mean,
)
from avdialog.scoring.ratings import LEVELS
from avdialog.scoring.statistics import Estimate, Statistics, ratio

CHANCE, MAJORITY, RATING = "chance", "majority", "rating"
#: The start of the name of the mean over a column's categories.
MACRO = "macro_by_"

_F1_COUNTS = ("hit", "picked", "true")


@dataclass(frozen=True)
class Outcome:
    """What one reply earned."""

    item: Item
    points: float
    #: The option or the count that was read from it.
    picked: int | None = None
    #: "missing", "unanswered" or "".
    lack: str = ""
    #: The mean of a rubric's ratings.
    rating: float | None = None


def read_choices(replies: Sequence[tuple[Item, str]], lettered: bool) -> dict[str, int | None]:
    """Return by key the option that each reply picks.

    A lone "D" among the chords G, A#, D and E is a letter, unless more of the other replies are
    texts than letters.
    """
    lead, doubtful = 0, {}
    for item, text in replies:
        options, bare = item.hidden["options"], text.strip("*. \n")
        is_letter = len(bare) == 1 and bare in ascii_uppercase[: len(options)]
        lead += (bare in options or text.strip() in options) - is_letter
        if is_letter and bare in options:
            doubtful[item.key] = options.index(bare)
    picked = {}
    for item, text in replies:
        options = item.hidden["options"]
        chosen = [n for n in parse_choices(text, options, lettered=lettered) if options[n]]
        picked[item.key] = chosen[0] if chosen else None
    return picked | doubtful if lead > 0 else picked


def chance(item: Item) -> float:
    """Return the accuracy of a uniform guess among an item's options."""
    return 100 * len(item.hidden["right"]) / sum(map(bool, item.hidden["options"]))


def guess_accuracies(items: Sequence[Item]) -> list[float]:
    """Return what a guess earns on each item. Without options, it is another item's answer."""
    answers = [None if "options" in i.hidden else str(i.hidden["answer"]).casefold() for i in items]
    counts = Counter(answer for answer in answers if answer is not None)
    others = max(counts.total() - 1, 1)
    return [
        chance(item) if answer is None else 100 * (counts[answer] - 1) / others
        for item, answer in zip(items, answers, strict=True)
    ]


def majority(items: Sequence[Item]) -> list[bool]:
    """Return which items the best fixed answer gets right, be it a letter or a text."""
    fitting = [(("text", item.hidden["answer"]), *item.hidden.get("right", ())) for item in items]
    [(best, _)] = Counter(answer for some in fitting for answer in some).most_common(1)
    return [best in some for some in fitting]


def _baselines(items: Sequence[Item]) -> dict[str, list[float]]:
    """Return what a guess and the best fixed answer earn on each item, where they apply."""
    points = {}
    if all("options" in item.hidden for item in items):
        points[CHANCE] = list(map(chance, items))
    if items and not any(map(is_open, items)):
        points[MAJORITY] = [100.0 * right for right in majority(items)]
    return points


def statistics(outcomes: Sequence[Outcome], metrics: Collection[str], lowest: float) -> Statistics:
    """Collect the outcomes of one trial. `lowest` is the least that a rated reply can earn."""
    items = [outcome.item for outcome in outcomes]
    means = {SCORE: [outcome.points for outcome in outcomes], **_baselines(items)}
    if all(outcome.rating for outcome in outcomes):
        means[RATING] = [outcome.rating or 0 for outcome in outcomes]
    columns: dict[str, Sequence[float]] = dict(means)
    macro = None
    if items and (by := next(iter(items[0].hidden["by"]), None)):
        macro, weights = macro_name(by), _category_weights(items, by)
        columns |= {"weight": weights, "weighted": np.multiply(weights, means[SCORE]).tolist()}
    if metrics and CHANCE in means:
        columns |= _f1_columns(outcomes)
    collected = Statistics(
        partial(_reduce, list(means), macro, metrics if CHANCE in means else ()),
        counts=Counter(missing=0, unanswered=0),
        bounds=(lowest if RATING in means else 0.0, 100.0),
        bounds_of={RATING: (LEVELS[0], LEVELS[-1])},
    )
    for number, outcome in enumerate(outcomes):
        row = {name: values[number] for name, values in columns.items()}
        collected.add(outcome.item.group, row, outcome.item.key)
        collected.counts.update([outcome.lack] if outcome.lack else [])
    return collected


def macro_name(column: str) -> str:
    return MACRO + re.sub(r"\W", "_", normalise_name(column))


def _category_weights(items: Sequence[Item], column: str) -> list[float]:
    """Return the weights under which each category counts the same."""
    names = [item.hidden["by"].get(column, ()) for item in items]
    sizes = Counter(name for some in names for name in some)
    return [sum(1 / sizes[name] for name in some) for some in names]


def _f1_columns(outcomes: Sequence[Outcome]) -> dict[str, Sequence[float]]:
    """Return each class's hits, picks and labels. A class is a position among the options."""
    true = np.array([outcome.item.hidden["right"][0] for outcome in outcomes])
    chosen = [-1 if outcome.picked is None else outcome.picked for outcome in outcomes]
    picked = np.where([outcome.points > 0 for outcome in outcomes], true, chosen)
    columns: dict[str, Sequence[float]] = {}
    for n in range(max((len(outcome.item.hidden["options"]) for outcome in outcomes), default=0)):
        counts = (true == n) & (picked == n), picked == n, true == n
        columns |= {f"{name} {n}": c.tolist() for name, c in zip(_F1_COUNTS, counts, strict=True)}
    return columns


def _reduce(
    means: Sequence[str], macro: str | None, metrics: Collection[str], sums: Mapping[str, Estimate]
) -> dict[str, Estimate]:
    scores = {name: ratio(sums[name], sums["n"]) for name in means}
    if macro:
        scores[macro] = ratio(sums["weighted"], sums["weight"])
    if metrics:
        classes = range(sum(name.startswith("true ") for name in sums))
        hit, picked, true = (np.array([sums[f"{c} {n}"] for n in classes]) for c in _F1_COUNTS)
        f1 = 100 * ratio(2 * hit, picked + true)
        kinds = {
            "macro_f1": f1[(picked + true)[:, 0] > 0].mean(axis=0),
            "weighted_f1": ratio((f1 * true).sum(axis=0), true.sum(axis=0)),
            "f1_yes": f1[0],
        }
        scores |= {name: kinds[name] for name in metrics}
    return scores


def breakdown_row(items: Sequence[Item], rows: Statistics) -> dict[str, IntervalEstimate]:
    """Return one category's points, or its accuracy beside baselines of its own."""
    by_key = {item.key: item for item in items}
    points = rows.table()[:, rows.columns.index(SCORE)]
    samples = list(map(Observation, rows.groups, points))
    if RATING in rows.columns:
        return {"points": bootstrap_mean(samples, rows.bounds)}
    baselines = _baselines([by_key[key] for key in rows.keys])
    return {"accuracy": bootstrap_mean(samples)} | {n: exact_mean(p) for n, p in baselines.items()}
