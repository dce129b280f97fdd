from avdialog.metrics import benchmark


class Qa(benchmark.BenchmarkMetric):
    """Accuracy on questions from a table, for `qa` or the benchmark that `benchmark` names."""

    DEFAULT = "qa"
