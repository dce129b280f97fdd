from avdialog.api import metric_base
from avdialog.benchmarks.avi.tasks import tasks_scored_by


class Retrieval(metric_base.BenchmarkMetric):
    """Recall and F1 of the selected candidates, less penalties for listing or repeating."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("retrieval")
