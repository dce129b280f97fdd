from avdialog.benchmarks.avi.tasks import tasks_scored_by
from avdialog.metrics import benchmark


class Fense(benchmark.BenchmarkMetric):
    """FENSE: a caption's similarity to its references, less a penalty for disfluency."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("caption")
