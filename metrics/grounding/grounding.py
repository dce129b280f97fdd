from avdialog.api import metric_base
from avdialog.benchmarks.avi.tasks import tasks_scored_by


class Grounding(metric_base.BenchmarkMetric):
    """Mean overlap with the target's box over a clip's frames."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("grounding")
