from avdialog.api import metric_base
from avdialog.benchmarks.avi.tasks import tasks_scored_by


class Localization(metric_base.BenchmarkMetric):
    """Overlap of predicted and true boxes, and how many instances are found."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("localization")
