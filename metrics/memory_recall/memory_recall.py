from typing import Any

from avdialog.benchmarks.multi.tasks import MEMORY
from avdialog.metrics import benchmark
from avdialog.reports.report import Report


class MemoryRecall(benchmark.BenchmarkMetric):
    """Recall of a planted fact by its distance in turns, beside a never-planted control."""

    BENCHMARK = "multi"
    TASKS = (MEMORY,)

    def present(self, report: Report) -> Any:
        result = super().present(report)
        # Other tables are about more than recall, and need more than a reference holds.
        details = {n: table for n, table in result["details"].items() if n in (MEMORY, "languages")}
        rows = details[MEMORY]["rows"]
        control = rows.get("never planted", {})
        return {
            **result,
            "details": details,
            "n": result["scored"],
            "by_distance": {
                int(name.split()[1]): row["recall"]
                for name, row in rows.items()
                if name.startswith("distance ")
            },
            "control": control.get("recall"),
            "control_names_a_value": control.get("names some value"),
            "finding": details[MEMORY]["finding"],
        }
