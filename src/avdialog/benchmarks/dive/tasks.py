"""DIVE's tasks and media columns."""

from avdialog.data.dataset import MediaColumn, Schema

TASKS = ("VTI", "SPI", "CQI", "ORA", "AVAT", "CAT")

SCHEMA = Schema(
    "dive", (MediaColumn("audio", "audio", many=False), MediaColumn("video", "video", many=False))
)
