"""DIVE's tasks and media columns."""

from avdialog.data.dataset import DatasetSchema, MediaColumn

TASKS = ("VTI", "SPI", "CQI", "ORA", "AVAT", "CAT")

SCHEMA = DatasetSchema(
    "dive", (MediaColumn("audio", "audio", many=False), MediaColumn("video", "video", many=False))
)
