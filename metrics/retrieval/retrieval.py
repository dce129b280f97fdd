from avdialog.benchmarks.avi.tasks import tasks_scored_by
from avdialog.metrics import benchmark


class Retrieval(benchmark.BenchmarkMetric):
    """Recall and F1 of the selected candidates, less penalties for listing or repeating."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("retrieval")
