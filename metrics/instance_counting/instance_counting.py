from avdialog.api import metric_base
from avdialog.benchmarks.avi.tasks import tasks_scored_by


class InstanceCounting(metric_base.BenchmarkMetric):
    """Which classes a reply names, and how near its counts are."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("counting")
