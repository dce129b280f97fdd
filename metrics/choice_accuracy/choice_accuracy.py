from avdialog.api import metric_base
from avdialog.benchmarks.avi.tasks import tasks_scored_by


class ChoiceAccuracy(metric_base.BenchmarkMetric):
    """Accuracy on choice and count questions, where a wrong check zeroes its question."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("choice")
