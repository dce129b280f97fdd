"""The prompt for a live model that is polled on a fixed tick."""

from avdialog.models.silence import SILENT

#: The instructions for a model that is polled on a fixed tick, for cues that no VAD detects.
PROMPT = (
    "You are following a live stream, and get a turn every {tick:g} s whether or not anything has "
    "happened. If this is the moment to speak, reply with only the words that you say. Otherwise "
    f"reply with exactly {SILENT}. Do not repeat what you have already said."
)
