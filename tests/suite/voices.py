from dataclasses import dataclass

import numpy as np

from avdialog.media.sound import Sound


@dataclass
class Hum:
    """A voice unlike espeak-ng: one tone of a fixed length between two silences."""

    seconds: float = 1.7
    name: str = "hum"

    def speak(self, text, *, speaker=0, pitch=1.0, rate=1.0):
        tone = 0.5 * np.sin(2 * np.pi * 150 * np.arange(round(self.seconds * 16000)) / 16000)
        return Sound(np.pad(tone, 3000)[None].astype(np.float32), 16000)
