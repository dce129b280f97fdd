"""The base of the modules in `metrics/`. They score through the command line's own code."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import datasets
import evaluate

from avdialog.api.scoring import score_replies
from avdialog.base.errors import InputError
from avdialog.benchmarks.interface import Benchmark
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.dataset import Dataset, Source
from avdialog.data.items import Fingerprint, Item, by_task
from avdialog.scoring.literals import json_value

_SOURCE = Source(name="references", description="the references given to the metric")
_INPUTS = """
Args:
    predictions: raw replies; None is a missing one.
    references: the dataset's `reference` column, in the same order.
    Any other keyword is a setting of the benchmark, such as `rules`.
"""


class BenchmarkMetric(evaluate.Metric):  # type: ignore[misc]
    """A benchmark's whole table or, if `TASKS` names some, the result of one of those."""

    BENCHMARK: ClassVar[str]
    TASKS: ClassVar[Sequence[str]] = ()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # On disk, two jobs with the default experiment id would share a lock file.
        kwargs["keep_in_memory"] = kwargs.get("num_process", 1) == 1
        super().__init__(*args, **kwargs)

    def add(self, *, prediction: Any = None, reference: Any = None) -> None:
        """Add one reply and its reference."""
        self.add_batch(predictions=[prediction], references=[reference])

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add replies and their references."""
        if len(predictions) != len(references):
            raise InputError(
                f"there are {len(predictions)} predictions and {len(references)} references.",
                "give one prediction for each reference, with None for a missing one.",
            )
        # As JSON, a missing reply survives `evaluate`'s check that a column holds strings.
        super().add_batch(
            predictions=[json.dumps(reply) for reply in predictions],
            references=[each if isinstance(each, str) else json.dumps(each) for each in references],
        )

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description=type(self).__doc__ or "",
            citation="",
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": text, "references": text}),
            license="MIT",
        )

    def _compute(
        self, predictions: Sequence[str], references: Sequence[str], **settings: Any
    ) -> dict[str, Any]:
        benchmark = make_benchmark(self.BENCHMARK, settings)
        items = [_item(benchmark, text, number) for number, text in enumerate(references)]
        tasks = by_task(items)
        if len({item.key for item in items}) < len(items):
            raise InputError("two references have the same key.", "give each row once.")
        if self.TASKS and (len(tasks) != 1 or not tasks.keys() <= set(self.TASKS)):
            raise InputError(
                f"this metric scores one of {', '.join(self.TASKS)} at a time, "
                f"and the references are of {', '.join(tasks) or 'no task'}.",
                f'give one such task\'s rows, or use the metric "{self.BENCHMARK}".',
            )
        replies = benchmark.imported(zip(items, map(json.loads, predictions), strict=True))
        fingerprints = {task: str(Fingerprint(some)) for task, some in tasks.items()}
        dataset = Dataset(_SOURCE, tasks, fingerprints, lambda item: {})
        report = score_replies(benchmark, dataset, replies, "predictions", _SOURCE.name)
        if not self.TASKS:
            return report
        return report["tasks"][items[0].task] | {n: report[n] for n in ("details", "signature")}


def _item(benchmark: Benchmark, text: str, number: int) -> Item:
    reference = json_value(text) if text else None
    try:
        if not isinstance(reference, Mapping):
            raise InputError(
                "it is not a JSON object.", "give the `reference` column of a dataset with answers."
            )
        return benchmark.read_reference(reference, number)
    except InputError as error:
        raise error.at(f"reference {number}") from None
