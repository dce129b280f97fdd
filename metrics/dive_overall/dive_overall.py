from avdialog.metrics import benchmark


class DiveOverall(benchmark.DiveMetric):
    """One score for speaking at the right time, rightly, and not otherwise."""

    KEYS = ("overall", "false_alarms")
