"""DIVE's tasks and media columns."""

from avdialog.data.dataset import DatasetSchema, MediaColumn

#: Each task's full name, and what it asks.
DESCRIPTIONS = {
    "VTI": ("Video Timely Intervention", "Flag a mistake that is seen"),
    "SPI": ("Speech Proactive Intervention", "Warn of an emerging risk"),
    "CQI": ("Continuous Query Interaction", "Answer visual and general questions in turn"),
    "ORA": ("Overlapping Response Adaptation", "Revise an answer when interrupted"),
    "AVAT": ("Audio-Visual Addressee Tracking", "Speak only when addressed"),
    "CAT": ("Continuous Action Tracking", "Count each repetition, and keep silent between them"),
}
TASKS = tuple(DESCRIPTIONS)

SCHEMA = DatasetSchema(
    "dive", (MediaColumn("audio", "audio", many=False), MediaColumn("video", "video", many=False))
)
