from avdialog.api import metric_dive


class DiveOverall(metric_dive.DiveMetric):
    """One score for speaking at the right time, rightly, and not otherwise."""

    KEYS = ("overall", "false_alarms")
