from avdialog.metrics import base


class DiveOverall(base.DiveMetric):
    """One score for speaking at the right time, rightly, and not otherwise."""

    KEYS = ("overall", "false_alarms")
