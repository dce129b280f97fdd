from avdialog.benchmarks.avi.tasks import tasks_scored_by
from avdialog.metrics import benchmark


class ChoiceAccuracy(benchmark.BenchmarkMetric):
    """Accuracy on choice and count questions, where a wrong check zeroes its question."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("choice")
