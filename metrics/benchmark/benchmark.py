from avdialog.metrics import benchmark


class Benchmark(benchmark.BenchmarkMetric):
    """The whole table of the benchmark that the keyword `benchmark` names, such as your own."""
