from avdialog.api import metric_base


class Partner(metric_base.BenchmarkMetric):
    """Partner-Bench's table from raw replies: the accuracy that needs no judge."""

    BENCHMARK = "partner"
    KEYWORDS = ()
