"""MULTI-Bench's tasks and media columns."""

from avdialog.data.dataset import DatasetSchema, MediaColumn

CHOICES = ("emotion_recognition", "paralinguistic", "emotion_inference", "style_inference")
DIALOGUE = "dialogue"
#: Scripted dialogues that plant a fact and ask for it. They are a task of their own so that they
#: stay scripted beside a simulated user, and so that no judge is paid for them.
MEMORY = "memory"
SPOKEN = (DIALOGUE, MEMORY)
TASKS = (*CHOICES, *SPOKEN)
DISTANCES = (1, 3, 6, 9)
#: The names of languages in a table. Any other goes by its code.
LANGUAGES = {
    "en": "English",
    "zh": "Chinese",
    "de": "German",
    "es": "Spanish",
    "fr": "French",
    "ja": "Japanese",
    "ko": "Korean",
}

SCHEMA = DatasetSchema(
    "multi",
    (
        MediaColumn("audio", "audio", many=False),
        # The user's turns of a dialogue, where they were recorded.
        MediaColumn("recordings", "audio", many=True),
    ),
)
