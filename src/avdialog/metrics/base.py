"""Base classes of the `evaluate` modules, which score with the command line's own code."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import datasets
import evaluate

from avdialog.base.errors import InputError, MediaError, unknown_name_error
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.predictions import Predictions
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.dataset import Dataset, Source
from avdialog.data.items import Fingerprint, Item, by_task
from avdialog.engine.plan import RunConfig
from avdialog.engine.score import score_replies
from avdialog.reports.report import Report, make_report
from avdialog.scoring.json_parser import json_value

Read = TypeVar("Read")

_SOURCE = Source(name="references", description="the references given to the metric")
# Arrow holds 2 GiB of text at a time, and a prediction may hold sound.
_ROWS_AT_ONCE = 100


class JsonMetric(evaluate.Metric):  # type: ignore[misc]
    """A metric whose predictions and references are JSON values. Subclasses write `measure`."""

    INPUTS: ClassVar[str]
    NEEDS_REFERENCES: ClassVar[bool] = True
    #: The keywords of `compute`; None if `measure` checks them.
    KEYWORDS: ClassVar[Sequence[str] | None] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # On disk, two jobs with the default experiment id would share a lock file.
        kwargs["keep_in_memory"] = kwargs.get("num_process", 1) == 1
        if not kwargs["keep_in_memory"] and not kwargs.get("experiment_id"):
            raise InputError(
                "with num_process, two jobs on one disk would read each other's predictions.",
                "give experiment_id=NAME, the same in all of this job's processes and in no other.",
            )
        super().__init__(*args, **kwargs)

    def add(self, *, prediction: Any = None, reference: Any = None) -> None:
        """Add one prediction and its reference."""
        self.add_batch(predictions=[prediction], references=[reference])

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add predictions and their references."""
        predictions = _as_list(predictions, "predictions")
        if references is None and not self.NEEDS_REFERENCES:
            references = [None] * len(predictions)
        references = _as_list(references, "references")
        if len(predictions) != len(references):
            raise InputError(
                f"there are {len(predictions)} predictions and {len(references)} references.",
                "give one prediction for each reference, with None for a missing one.",
            )
        # As JSON, a missing reply survives `evaluate`'s check that a column holds strings.
        predictions = map_inputs("prediction", lambda one: _as_json(self.encode(one)), predictions)
        references = map_inputs("reference", _as_json, references)
        for start in range(0, max(len(predictions), 1), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            super().add_batch(predictions=predictions[rows], references=references[rows])

    def encode(self, prediction: Any) -> Any:
        """Convert a prediction to the JSON value that is stored until `measure`."""
        return prediction

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        """Compute the metric from the decoded predictions and references."""
        raise NotImplementedError

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description=type(self).__doc__ or "",
            citation="",
            inputs_description=self.INPUTS,
            features=datasets.Features({"predictions": text, "references": text}),
            license="MIT",
        )

    def _compute(
        self, predictions: Sequence[str], references: Sequence[str], **settings: Any
    ) -> Any:
        if not predictions:
            raise InputError("there are no predictions.", "give at least one.")
        for name in settings:
            if self.KEYWORDS is not None and name not in self.KEYWORDS:
                raise unknown_name_error(
                    "keyword", name, ("predictions", "references", *self.KEYWORDS)
                )
        return self.measure(
            [*map(json.loads, predictions)], [*map(json.loads, references)], settings
        )


class BenchmarkMetric(JsonMetric):
    """A metric that returns a benchmark's report or, if `TASKS` is set, one task's result."""

    BENCHMARK: ClassVar[str]
    TASKS: ClassVar[Sequence[str]] = ()
    INPUTS = """
    Args:
        predictions: raw replies; None is a missing one.
        references: the dataset's `reference` column, in the same order.
        Any other keyword is a setting of the benchmark, such as `rules`.
    """

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        benchmark = make_benchmark(self.BENCHMARK, settings)
        # A module of one task does not need to be told it.
        defaults = {"task": self.TASKS[0]} if len(self.TASKS) == 1 else {}
        items = read_items(benchmark, references, defaults)
        tasks = by_task(items)
        if self.TASKS and (len(tasks) != 1 or not tasks.keys() <= set(self.TASKS)):
            raise InputError(
                f"this metric scores one of {', '.join(self.TASKS)} at a time, "
                f"and the references are of {', '.join(tasks)}.",
                f'give one such task\'s rows, or use the metric "{self.BENCHMARK}".',
            )
        pairs = zip(items, predictions, strict=True)
        report = score_items(
            benchmark, items, benchmark.bound_format.read_metric_predictions(pairs)
        )
        if not self.TASKS:
            return report
        return report["tasks"][items[0].task] | {n: report[n] for n in ("details", "signature")}


class DiveMetric(BenchmarkMetric):
    """A DIVE metric that returns `KEYS` of the summary and each task. The first is `score`."""

    BENCHMARK = "dive"
    KEYWORDS = ()
    KEYS: ClassVar[Sequence[str]]
    INPUTS = """
    Args:
        predictions: for each instance, a list of {"start", "end", "text"} in seconds.
            An empty list is silence, and None is a missing prediction.
        references: the dataset's `reference` column, in the same order.
    """

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        report = super().measure(predictions, references, settings)
        summary = report["summary"]
        low, high = summary["intervals"].get(self.KEYS[0], (None, None))
        return {
            "score": summary[self.KEYS[0]],
            "low": low,
            "high": high,
            **{key: summary[key] for key in (*self.KEYS, "instances", "missing")},
            "tasks": {
                name: {key: task[key] for key in self.KEYS if key in task}
                for name, task in report["tasks"].items()
            },
            "signature": report["signature"],
        }


def score_items(
    benchmark: Benchmark, items: Sequence[Item], replies: Predictions, judge: Any = None
) -> Report:
    """Score replies to the items, and return the benchmark's report."""
    tasks = by_task(items)
    fingerprints = {task: str(Fingerprint(some)) for task, some in tasks.items()}
    dataset = Dataset(_SOURCE, tasks, fingerprints, lambda item: {})
    config = RunConfig(data=_SOURCE.name, judge=judge)
    result = score_replies(benchmark, dataset, replies, "predictions", config)
    return make_report(result)


def read_items(
    benchmark: Benchmark,
    references: Sequence[Any],
    defaults: Mapping[str, Any],
    inputs: Any = None,
) -> list[Item]:
    """Parse references into items, adding the dataset's `inputs` column if it is given."""

    def read(number: int) -> Item:
        reference = as_object(references[number], "`reference` column of a dataset with answers")
        return benchmark.bound_format.read_reference({**defaults, **reference}, number)

    items = map_inputs("reference", read, range(len(references)))
    if len({item.key for item in items}) < len(items):
        raise InputError("two references have the same key.", "give each row once.")
    if inputs is None:
        return items
    given = map_inputs(
        "input", lambda one: as_object(one, "`inputs` column"), _as_list(inputs, "inputs")
    )
    if len(given) != len(items):
        raise InputError(
            f"there are {len(given)} inputs and {len(items)} references.",
            "take both columns from the same rows.",
        )
    return [replace(item, inputs=one) for item, one in zip(items, given, strict=True)]


def as_object(value: Any, column: str) -> Mapping[str, Any]:
    """Return a column's value as a mapping, parsing it if it is JSON text."""
    parsed = json_value(value) if value and isinstance(value, str) else value
    if not isinstance(parsed, Mapping):
        raise InputError("it is not a JSON object.", f"give the {column}.")
    return parsed


def map_inputs(what: str, read: Callable[[Any], Read], values: Iterable[Any]) -> list[Read]:
    """Apply `read` to each value. An error names the position of the value at fault."""
    results = []
    for number, value in enumerate(values):
        try:
            results.append(read(value))
        except InputError as error:
            raise error.at(f"{what} {number}") from None
        except MediaError as error:
            raise InputError(f"{what} {number}: {error}") from None
    return results


def _as_list(values: Any, name: str) -> list[Any]:
    """Return the argument `name` as a list. Raise if it is a text, a mapping or a scalar."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"`{name}` is not a list.", "give a list with an entry for each row.")
    return list(values)


def _as_json(value: Any) -> str:
    def plain(other: Any) -> Any:
        return os.fspath(other) if isinstance(other, os.PathLike) else other.tolist()

    try:
        return json.dumps(value, default=plain)
    except (AttributeError, TypeError, ValueError, RecursionError):
        raise InputError(
            "it holds something other than texts, numbers, lists and dicts.",
            "see the metric's card for its inputs.",
        ) from None
