from avdialog.metrics import base


class Avi(base.BenchmarkMetric):
    """AVI-Bench's whole table: 14 tasks, the stage means and L1 to L4."""

    BENCHMARK = "avi"
