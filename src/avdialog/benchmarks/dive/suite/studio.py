"""A script as a video with its sound."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from avdialog.benchmarks.dive.suite.script import FPS, HEIGHT, WIDTH, Script
from avdialog.media.encode import encode_video
from avdialog.media.sound import Sound
from avdialog.models.speech import Voice
from avdialog.synth.collage import collages
from avdialog.synth.fitting import fitted_speech
from avdialog.synth.scene import RATE

_PEAK = 0.7


class Studio:
    def __init__(self, voice: Voice) -> None:
        self._voice = voice
        self._fitted = lru_cache(maxsize=1024)(self._fit)

    def video(self, script: Script) -> bytes:
        """An MP4 file. Where nobody speaks, it has no sound track."""
        return encode_video(frames(script), FPS, self.sound(script) if script.lines else None)

    def sound(self, script: Script) -> Sound:
        samples = np.zeros(round(script.duration * RATE), np.float32)
        for line in script.lines:
            start, end = round(line.start * RATE), round(line.end * RATE)
            samples[start:end] = self._fitted(line.text, end - start, line.voice)
        return Sound(samples[None], RATE)

    def _fit(self, text: str, count: int, speaker: int) -> NDArray[np.float16]:
        wave = fitted_speech(self._voice, text, count, speaker=speaker)
        return np.asarray(wave * (_PEAK / np.abs(wave).max()), np.float16)


def frames(script: Script) -> Iterator[NDArray[np.uint8]]:
    # Without colour, which a reply might mention.
    ground = Image.new("RGB", (WIDTH, HEIGHT), "#f6f6f6")
    return collages(ground, (script.view(n / FPS) for n in range(round(script.duration * FPS))))
