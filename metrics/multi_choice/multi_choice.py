from typing import Any

from avdialog.benchmarks.multi.tasks import CHOICES
from avdialog.metrics import base


class MultiChoice(base.BenchmarkMetric):
    """One of MULTI-Bench's choice tasks: accuracy, set F1, chance and the majority baseline."""

    BENCHMARK = "multi"
    TASKS = CHOICES
    KEYWORDS = ("recogniser",)

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        result = super().measure(predictions, references, settings)

        def whole_task(table: str) -> Any:
            """A table's first row, if there is such a table."""
            return next(iter(result["details"].get(table, {}).get("rows", {}).values()), {})

        every, several = whole_task("choices"), whole_task("several_answers")
        return {
            **result,
            "n": result["scored"],
            **{name: every.get(name) for name in ("accuracy", "chance", "majority")},
            "exact_set": several.get("exact set"),
            "set_f1": several.get("set F1"),
        }
