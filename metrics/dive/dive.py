from avdialog.api import metric_base


class Dive(metric_base.BenchmarkMetric):
    """DIVE's whole table, from each instance's timed utterances."""

    BENCHMARK = "dive"
    KEYWORDS = ()
