"""Text to speech: one `Voice` interface, and an adapter for each engine."""

from avdialog.models.speech.engine import UnspeakableError
from avdialog.models.speech.spec import open_voice, voice_from
from avdialog.models.speech.text import speakable
from avdialog.models.speech.voice import Example, Fluency, Voice

__all__ = [
    "Example",
    "Fluency",
    "UnspeakableError",
    "Voice",
    "open_voice",
    "speakable",
    "voice_from",
]
