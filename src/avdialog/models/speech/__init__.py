"""Text to speech: one `Voice` interface, and an adapter for each engine."""

from avdialog.models.speech.spec import open_voice
from avdialog.models.speech.voice import Voice

__all__ = ["Voice", "open_voice"]
