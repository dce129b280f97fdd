from avdialog.metrics import benchmark


class Dive(benchmark.BenchmarkMetric):
    """DIVE's whole table, from each instance's timed utterances."""

    BENCHMARK = "dive"
