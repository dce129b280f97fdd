from avdialog.benchmarks.avi.tasks import tasks_scored_by
from avdialog.metrics import base


class Fense(base.BenchmarkMetric):
    """FENSE: a caption's similarity to its references, less a penalty for disfluency."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("caption")
