from avdialog.metrics import benchmark


class DiveDecision(benchmark.DiveMetric):
    """Whether a model speaks in the slots that call for it, and keeps silent in the others."""

    KEYS = ("decision", "false_alarms")
