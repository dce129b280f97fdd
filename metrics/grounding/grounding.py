from avdialog.benchmarks.avi.tasks import tasks_scored_by
from avdialog.metrics import benchmark


class Grounding(benchmark.BenchmarkMetric):
    """Mean overlap with the target's box over a clip's frames."""

    BENCHMARK = "avi"
    TASKS = tasks_scored_by("grounding")
