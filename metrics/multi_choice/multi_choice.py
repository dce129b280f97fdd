from typing import Any

from avdialog.benchmarks.multi.tasks import CHOICES
from avdialog.metrics import benchmark
from avdialog.reports.report import Report


class MultiChoice(benchmark.BenchmarkMetric):
    """One of MULTI-Bench's choice tasks: accuracy, set F1, chance and the majority baseline."""

    BENCHMARK = "multi"
    TASKS = CHOICES

    def present(self, report: Report) -> Any:
        result = super().present(report)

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
