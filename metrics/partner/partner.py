from avdialog.metrics import base


class Partner(base.BenchmarkMetric):
    """Partner-Bench's table from raw replies: the accuracy that needs no judge."""

    BENCHMARK = "partner"
    KEYWORDS = ()
