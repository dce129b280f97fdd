from avdialog.api import metric_base
from avdialog.benchmarks.avi.tasks import tasks_scored_by


class Fense(metric_base.BenchmarkMetric):
    """FENSE: a caption's similarity to its references, less a penalty for disfluency."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("caption")
