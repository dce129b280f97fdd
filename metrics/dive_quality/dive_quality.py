from avdialog.api import metric_dive


class DiveQuality(metric_dive.DiveMetric):
    """The share of its answers that are right, by exact references."""

    KEYS = ("quality", "missed")
