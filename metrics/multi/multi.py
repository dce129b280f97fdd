from avdialog.benchmarks.multi.tasks import SPOKEN
from avdialog.metrics import benchmark
from avdialog.reports.report import Report


class Multi(benchmark.BenchmarkMetric):
    """MULTI-Bench's whole table: four choice tasks, dialogues, memory and the diagnostics."""

    BENCHMARK = "multi"

    def present(self, report: Report) -> Report:
        assert report.result is not None
        run = report.result.run
        talks = filter(
            None, (run.replies.get(item.key) for item in run.items if item.task in SPOKEN)
        )
        turns = (turn for talk in talks for turn in talk.output.get("turns", ()))
        if not all(turn["user"] for turn in turns) and report["details"].pop("mixing", None):
            report["notes"].append(
                'Language mixing needs the user\'s lines: add data=DATA, or inputs=rows["inputs"].'
            )
        return report
