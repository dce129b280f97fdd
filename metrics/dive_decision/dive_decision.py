from avdialog.api import metric_dive


class DiveDecision(metric_dive.DiveMetric):
    """Whether a model speaks in the slots that call for it, and keeps silent in the others."""

    KEYS = ("decision", "false_alarms")
