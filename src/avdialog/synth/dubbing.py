"""A script's lines as one track."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from avdialog.media.sound import Sound
from avdialog.models.speech import Voice
from avdialog.synth.fitting import fitted_speech
from avdialog.synth.scene import RATE

_SPEECH_PEAK = 0.7


class Dubber:
    """A builder of one audio track from timed lines of speech.

    A suite repeats its lines, so the TTS output of the latest `kept` is cached, as `dtype`.
    """

    def __init__(self, voice: Voice, kept: int, dtype: DTypeLike = np.float32) -> None:
        self._voice, self._dtype = voice, dtype
        self._cached_fit = lru_cache(maxsize=kept)(self._fit)

    def track(
        self, duration: float, lines: Iterable[tuple[float, float, str, int]], tail: int = 0
    ) -> Sound:
        """Speak `lines`, each (start, end, text, speaker). Each stops `tail` samples early."""
        samples = np.zeros(round(duration * RATE), np.float32)
        for start, end, text, speaker in lines:
            first, last = round(start * RATE), round(end * RATE) - tail
            samples[first:last] = self._cached_fit(text, last - first, speaker)
        return Sound(samples[None], RATE)

    def _fit(self, text: str, count: int, speaker: int) -> NDArray[Any]:
        wave = fitted_speech(self._voice, text, count, speaker=speaker)
        return np.asarray(wave * (_SPEECH_PEAK / np.abs(wave).max()), self._dtype)
