from avdialog.benchmarks.avi.tasks import tasks_scored_by
from avdialog.metrics import benchmark


class Localization(benchmark.BenchmarkMetric):
    """Overlap of predicted and true boxes, and how many instances are found."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("localization")
