from avdialog.benchmarks.avi.tasks import tasks_scored_by
from avdialog.metrics import benchmark


class InstanceCounting(benchmark.BenchmarkMetric):
    """Which classes a reply names, and how near its counts are."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("counting")
