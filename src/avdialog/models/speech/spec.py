"""From what the user typed to a voice."""

from avdialog.base.errors import unknown
from avdialog.models.speech.voice import Voice


def open_voice(spec: str) -> Voice:
    """Make the voice, failing now if its engine is missing."""
    if spec not in ("espeak", "espeak-ng"):
        raise unknown("voice", spec, ["espeak"])
    from avdialog.models.speech.espeak import Espeak

    voice = Espeak()
    voice.speak("a")
    return voice
