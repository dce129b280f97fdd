from avdialog.benchmarks.avi.tasks import tasks_scored_by
from avdialog.metrics import base


class Retrieval(base.BenchmarkMetric):
    """Recall and F1 of the selected candidates, less penalties for listing or repeating."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("retrieval")
