from avdialog.metrics import benchmark


class DiveQuality(benchmark.DiveMetric):
    """The share of its answers that are right, by exact references or by a judge."""

    KEYS = ("quality", "missed")
