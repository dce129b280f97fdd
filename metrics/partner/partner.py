from avdialog.metrics import benchmark


class Partner(benchmark.BenchmarkMetric):
    """Partner-Bench's table from raw replies: accuracy and, with a judge, the dimensions."""

    BENCHMARK = "partner"
