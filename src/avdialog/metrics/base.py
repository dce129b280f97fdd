"""The base class of the `evaluate` modules, and the reading of their references."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import datasets
import evaluate

from avdialog.base.errors import InputError, MediaError, unknown_name_error
from avdialog.base.paths import cache_dir
from avdialog.base.writers import digest, write_text
from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import UNSPOKEN_MARK
from avdialog.data.items import Item
from avdialog.scoring.json_parser import json_value

Read = TypeVar("Read")

#: As JSON texts: the predictions, and each reference paired with its row's `inputs`.
_Columns = tuple[Sequence[str], Sequence[str]]

#: How many seconds processes wait for each other. `evaluate`'s 100 are too few for a slow model.
_PATIENCE = 6 * 3600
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
        super().__init__(*args, **{"timeout": _PATIENCE, **kwargs})
        self._added = 0
        #: The rows of a `compute` that failed, for the next.
        self._kept: _Columns | None = None

    def add(
        self, *, prediction: Any = None, reference: Any = None, inputs: Any = None, **plural: Any
    ) -> None:
        """Add one prediction and its reference, and perhaps the row's `inputs`."""
        # `evaluate.combine` names both in the plural.
        for name in plural.keys() - {"predictions", "references"}:
            raise unknown_name_error("keyword", name, ("prediction", "reference", "inputs"))
        self.add_batch(
            predictions=[plural.get("predictions", prediction)],
            references=[plural.get("references", reference)],
            inputs=None if inputs is None else [inputs],
        )

    def add_batch(
        self, *, predictions: Any = None, references: Any = None, inputs: Any = None
    ) -> None:
        """Add predictions and their references. A faulty row is refused now, with its batch."""
        columns = self._encode_rows(predictions, references, inputs)
        for number, row in enumerate(zip(*columns, strict=True), self._added):
            self.check_row(number, json.loads(row[0]), json.loads(row[1])[0])
        self._write(columns)

    def compute(self, *, predictions: Any = None, references: Any = None, **settings: Any) -> Any:
        """Score the rows that were added and those that are given. If it fails, call it again."""
        added, is_given = self._added, predictions is not None or references is not None
        if is_given:
            inputs = None if added else settings.pop("inputs", None)
            self._write(self._encode_rows(predictions, references, inputs))
        elif self._kept:
            return self._score(self._kept, settings, len(self._kept[0]))
        elif not added:  # the other processes wait for this one's file
            self._write(([], []))
        self._added = 0
        # Scoring is outside this call, so that a failure leaves no file or lock behind.
        columns = super().compute()
        if columns is None:
            return None
        return self._score(columns, settings, added if is_given else len(columns[0]))

    def check_row(self, number: int, prediction: Any, reference: Any) -> None:
        """Raise `InputError` for an added row that could not be scored, before more are made."""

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

    def _compute(self, predictions: Sequence[str], references: Sequence[str]) -> _Columns:
        return predictions, references

    def _encode_rows(self, predictions: Any, references: Any, inputs: Any) -> _Columns:
        predictions = _as_list(predictions, "predictions")
        if references is None and not self.NEEDS_REFERENCES:
            references = [None] * len(predictions)
        references = _as_list(references, "references")
        if len(predictions) != len(references):
            raise InputError(
                f"there are {len(predictions)} predictions and {len(references)} references.",
                "give one prediction for each reference, with None for a missing one.",
            )
        count = len(references)
        inputs = [None] * count if inputs is None else _as_list(inputs, "inputs", count)
        # As JSON, a missing reply survives `evaluate`'s check that a column holds strings.
        return (
            map_inputs("prediction", lambda p: _as_json(self.encode(p)), predictions, self._added),
            map_inputs("reference", _as_json, zip(references, inputs, strict=True), self._added),
        )

    def _write(self, columns: _Columns) -> None:
        predictions, references = columns
        for start in range(0, max(len(predictions), 1), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            super().add_batch(predictions=predictions[rows], references=references[rows])
        self._added, self._kept = self._added + len(predictions), None

    def _score(self, columns: _Columns, settings: dict[str, Any], keep: int) -> Any:
        """Call `measure`. If that fails, keep the first rows, which the caller may not have."""
        predictions, references = columns
        self._kept = (predictions[:keep], references[:keep]) if keep else None
        try:
            result = self._measure_columns(columns, settings)
        except BaseException as error:
            if self._kept:  # a script ends here, and its replies may have been paid for
                error.add_note(_save_unscored(self._kept))
            raise
        self._kept = None
        return result

    def _measure_columns(self, columns: _Columns, settings: dict[str, Any]) -> Any:
        rows = _decode(columns)
        predictions, references = rows.pop("predictions"), rows.pop("references")
        if not predictions:
            raise InputError("there are no predictions.", "give at least one.")
        settings = rows | settings
        for name in settings:
            if self.KEYWORDS is not None and name not in self.KEYWORDS:
                raise unknown_name_error(
                    "keyword", name, ("predictions", "references", *self.KEYWORDS)
                )
        return self.measure(predictions, references, settings)


def _decode(columns: _Columns) -> dict[str, list[Any]]:
    """Return stored rows as the arguments of `add_batch`, with `inputs` only if some has them."""
    predictions, pairs = ([*map(json.loads, column)] for column in columns)
    rows = {"predictions": predictions, "references": [reference for reference, _ in pairs]}
    if any(inputs is not None for _, inputs in pairs):
        rows["inputs"] = [inputs for _, inputs in pairs]
    return rows


def _save_unscored(columns: _Columns) -> str:
    """Write added rows to the cache, and say how to score them."""
    rows = _decode(columns)
    path = cache_dir() / "unscored" / f"{digest(rows)}.json"
    try:
        write_text(path, json.dumps(rows))
    except InputError as error:
        return f"The added rows are kept for the next `compute`, but could not be saved: {error}"
    return (
        "The added rows are kept for the next `compute`. In a new process, first call "
        f"`metric.add_batch(**json.load(open({str(path)!r})))`."
    )


def read_item(
    benchmark: Benchmark, reference: Any, defaults: Mapping[str, Any], number: int
) -> Item:
    """Parse the reference of row `number` into an item with no inputs."""
    fields = {**defaults, **as_object(reference, "`reference` column of a dataset with answers")}
    fields.pop(UNSPOKEN_MARK, None)
    return benchmark.bound_format.read_reference(fields, number)


def read_items(
    benchmark: Benchmark,
    references: Sequence[Any],
    defaults: Mapping[str, Any],
    inputs: Any = None,
) -> list[Item]:
    """Parse references into items, adding the dataset's `inputs` column if it is given."""
    numbers = range(len(references))
    items = map_inputs(
        "reference", lambda n: read_item(benchmark, references[n], defaults, n), numbers
    )
    refuse_repeats(items)
    if inputs is None:
        return items
    given = _as_list(inputs, "inputs", len(items))

    def with_inputs(number: int) -> Item:
        item = replace(items[number], inputs=as_object(given[number], "`inputs` column"))
        benchmark.bound_format.check_inputs(item)
        return item

    return map_inputs("input", with_inputs, numbers)


def refuse_repeats(items: Sequence[Item]) -> None:
    """Raise if two references are of one item."""
    first: dict[str, int] = {}
    for number, item in enumerate(items):
        if first.setdefault(item.key, number) != number:
            raise InputError(
                f"references {first[item.key]} and {number} have the same key, {item.key}.",
                "give each row once. A distributed sampler repeats rows, which Accelerate's "
                "`gather_for_metrics` takes out again.",
            )


def as_object(value: Any, column: str) -> Mapping[str, Any]:
    """Return a column's value as a mapping, parsing it if it is JSON text."""
    parsed = json_value(value) if value and isinstance(value, str) else value
    if not isinstance(parsed, Mapping):
        raise InputError("it is not a JSON object.", f"give the {column}.")
    return parsed


def map_inputs(
    what: str, read: Callable[[Any], Read], values: Iterable[Any], first: int = 0
) -> list[Read]:
    """Apply `read` to each value. An error names the position of the value at fault."""
    results = []
    for number, value in enumerate(values, first):
        try:
            results.append(read(value))
        except InputError as error:
            raise error.at(f"{what} {number}") from None
        except MediaError as error:
            raise InputError(f"{what} {number}: {error}") from None
    return results


def _as_list(values: Any, name: str, count: int | None = None) -> list[Any]:
    """Return the argument `name` as a list. Raise unless it is one, of `count` entries."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"`{name}` is not a list.", "give a list with an entry for each row.")
    listed = list(values)
    if count not in (None, len(listed)):
        raise InputError(
            f"there are {len(listed)} {name} and {count} references.",
            "take both columns from the same rows.",
        )
    return listed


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
