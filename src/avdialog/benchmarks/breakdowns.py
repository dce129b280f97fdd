"""Each task's score by difficulty, by subtask, or by any other category of its items."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.data.dataset import Dataset
from avdialog.data.items import Fingerprint, Item
from avdialog.data.row_reader import RowFields
from avdialog.scoring.figures import DetailTable, IntervalEstimate
from avdialog.scoring.statistics import Statistics

if TYPE_CHECKING:
    from avdialog.benchmarks.base import Benchmark

#: The fields of `hidden` by which every benchmark's scores are broken down.
FIELDS = DIFFICULTY, SUBTASK = ("difficulty", "subtask")
#: The field of `hidden` that holds, by column, the categories that a user asked for.
BY = "by"
NO_CATEGORY = "(none)"
#: A breakdown has a bootstrap for each value of its column.
MAX_CATEGORIES = 500
#: The key in a breakdown's `facts` that gives, by task, each category's row name.
ROW_NAMES = "categories"

_LEVELS = ("easy", "medium", "hard")
#: AVI-Bench's layout has no field for a difficulty, so a subtask may end in one.
_WITH_LEVEL = re.compile(rf"(?:(.*)/)?({'|'.join(_LEVELS)})")


def read_categories(fields: RowFields) -> dict[str, str]:
    """Return the difficulty and subtask that a row has. Absent ones change no fingerprint."""
    return {name: text for name in FIELDS if (text := fields.text(name, "").strip())}


def without(item: Item, *fields: str) -> Item:
    """Return an item without these fields of its labels."""
    if all(item.hidden.get(name) is None for name in fields):
        return item
    return replace(item, hidden={n: item.hidden[n] for n in item.hidden if n not in fields})


def with_legacy_reader(dataset: Dataset) -> Dataset:
    """Let runs resume that were made when a row's difficulty and subtask were not read."""

    def read() -> Dataset:
        tasks = {t: [without(item, *FIELDS) for item in some] for t, some in dataset.tasks.items()}
        fingerprints = {task: str(Fingerprint(some)) for task, some in tasks.items()}
        return replace(dataset, tasks=tasks, fingerprints=fingerprints)

    return replace(dataset, legacy_reader=read)


def named_categories(by: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return a question's `by` as it is stored: a list of names for each column.

    >>> named_categories({"level": 2, "topic": ["art", "law"], "source": None})
    {'level': ['2'], 'topic': ['art', 'law'], 'source': ['(none)']}
    """
    if not isinstance(by, Mapping):
        raise InputError("its `by` is no dict.", 'write, say, by={"difficulty": row["level"]}.')
    named = {}
    for column, value in by.items():
        values = value if isinstance(value, list | tuple) else [value]
        names = (str(each).strip() for each in values if each is not None)
        named[str(column)] = list(dict.fromkeys(filter(None, names))) or [NO_CATEGORY]
    return named


def categories_of(hidden: Mapping[str, Any]) -> dict[str, Sequence[str]]:
    """Return by column the categories of an item with these labels.

    >>> categories_of({"subtask": "count/hard"})
    {'difficulty': ['hard'], 'subtask': ['count']}
    """
    level = hidden.get(DIFFICULTY)
    # A stream's condition says what kind of instance it is.
    subtask = str(hidden.get(SUBTASK) or hidden.get("condition") or "")
    if joined := _WITH_LEVEL.fullmatch(subtask):
        subtask, level = joined[1], level or joined[2]
    own = {
        name: [str(value)] for name, value in zip(FIELDS, (level, subtask), strict=True) if value
    }
    return {**own, **hidden.get(BY, {})}


def breakdowns(
    benchmark: "Benchmark", run: ScoringInputs, statistics: Mapping[str, Statistics]
) -> dict[str, DetailTable]:
    """Return a table `by_COLUMN` for each column by which some task's items differ.

    A category is scored on its rows of the task's own `statistics`. Its items are not scored again,
    since a rule may look at other items, as AVI's checks and its penalty for repeats do.
    """
    left_out = {key for trial in run.trials for key in trial.left_out}
    rows: dict[str, dict[str, dict[str, dict[str, IntervalEstimate]]]] = defaultdict(dict)
    for name, items in run.items.items():
        whole, task = statistics[name], benchmark.get_task(name)
        if whole.unscored or not whole.groups:
            continue
        counted = left_out.union(whole.keys)
        for column, parts in _split([item for item in items if item.key in counted]).items():
            rows[column][name] = {
                category: task.breakdown_row(some, whole.of({item.key for item in some}))
                for category, some in parts.items()
            }
    in_order = sorted(rows, key=lambda column: column != DIFFICULTY and column in FIELDS)
    return {f"by_{column}": _table(benchmark, column, rows[column]) for column in in_order}


def _split(items: Sequence[Item]) -> dict[str, dict[str, list[Item]]]:
    """Return one task's items by column and category, without columns that tell nothing."""
    labels = [categories_of(item.hidden) for item in items]
    asked_for = {column for item in items for column in item.hidden.get(BY, ())}
    columns = {}
    for column in dict.fromkeys(column for each in labels for column in each):
        parts = defaultdict(list)
        for item, each in zip(items, labels, strict=True):
            for name in each.get(column, [NO_CATEGORY]):
                parts[name].append(item)
        if len(parts) > MAX_CATEGORIES:
            columns[column] = {f"(more than {MAX_CATEGORIES} values)": list(items)}
        elif len(parts) > 1 or column in asked_for:
            columns[column] = {name: parts[name] for name in sorted(parts, key=in_order)}
    return columns


def in_order(name: str) -> tuple[int, str]:
    """Return the key that sorts categories by the alphabet, but levels from the easiest."""
    return (_LEVELS.index(name.lower()) if name.lower() in _LEVELS else len(_LEVELS)), name


def _table(
    benchmark: "Benchmark",
    column: str,
    by_task: Mapping[str, Mapping[str, Mapping[str, IntervalEstimate]]],
) -> DetailTable:
    rows: dict[str, Mapping[str, IntervalEstimate]] = {}
    row_names, means, notes = {}, {}, []
    for task in (task for task in benchmark.task_names if task in by_task):
        parts = by_task[task]
        start = f"{task}, " if len(benchmark.task_names) > 1 else ""
        row_names[task] = {name: start + name for name in parts}
        rows |= {start + name: row for name, row in parts.items()}
        firsts = (next(iter(row.values()), IntervalEstimate()) for row in parts.values())
        if benchmark.averages_categories:
            means[task] = fmean(each.value for each in firsts if each.value is not None)
            if len(parts) > 1:
                whose = f" for {task}" if start else ""
                notes.append(f"The mean of the categories{whose} is {means[task]:.2f}.")
    facts = {ROW_NAMES: row_names} | ({"mean_of_categories": means} if means else {})
    return DetailTable(f"By {column}", rows, notes=notes, facts=facts)
