from avdialog.metrics import benchmark


class OvoBench(benchmark.BenchmarkMetric):
    """OVO-Bench's table: twelve tasks, their three groups, and the mean of those."""

    BENCHMARK = "ovo_bench"
