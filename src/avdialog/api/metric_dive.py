"""The base class of DIVE's metrics."""

from collections.abc import Sequence
from typing import Any, ClassVar

from avdialog.api.metric_base import BenchmarkMetric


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
