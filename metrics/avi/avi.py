from avdialog.metrics import benchmark


class Avi(benchmark.BenchmarkMetric):
    """AVI-Bench's whole table: 14 tasks, the stage means and L1 to L4."""

    BENCHMARK = "avi"
