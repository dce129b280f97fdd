from avdialog.metrics import base


class DiveQuality(base.DiveMetric):
    """The share of its answers that are right, by exact references."""

    KEYS = ("quality", "missed")
