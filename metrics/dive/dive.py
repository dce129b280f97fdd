from avdialog.metrics import base


class Dive(base.BenchmarkMetric):
    """DIVE's whole table, from each instance's timed utterances."""

    BENCHMARK = "dive"
    KEYWORDS = ()
