"""Prompting a live model on a fixed tick, for what no VAD would make it answer."""

from avdialog.models.silence import SILENT

PROMPT = (
    "You are following a live stream, and get a turn every {tick:g} s whether or not anything has "
    "happened. If this is the moment to speak, reply with only the words that you say. Otherwise "
    f"reply with exactly {SILENT}. Do not repeat what you have already said."
)
