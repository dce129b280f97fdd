"""Partner-Bench's tasks, IQ dimensions and media columns."""

from avdialog.data.dataset import DatasetSchema, MediaColumn

NEXT_TURN = "next_turn"
#: The second arm of the context experiment: the evidence comes first, and filler follows it.
EARLY_EVIDENCE = "early_evidence"
TASKS = (NEXT_TURN, EARLY_EVIDENCE)

#: An item's `iq_tags` say which of these are scored.
IQ_TAGS = ("recognition", "comprehension", "reasoning")

SCHEMA = DatasetSchema(
    "partner",
    (
        MediaColumn("video", "video", many=False),
        MediaColumn("reference_audio", "audio", many=False, hidden=True),
    ),
)
