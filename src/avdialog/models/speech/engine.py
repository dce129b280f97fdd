"""What all engines share: checks on the way in and out, the cache, and missing controls."""

import math
import re
from abc import ABC, abstractmethod

import numpy as np

from avdialog.base.errors import InputError, first_line
from avdialog.media.sound import Sound
from avdialog.models.speech.cache import Memory
from avdialog.models.speech.shifting import shifted

# A suite says a few phrases thousands of times. This holds about six minutes of them.
_MEMORY = Memory(32 * 1024**2)
# espeak-ng and Piper read [[...]] as phonemes and \x01 as a command; others obey <tags> or [tags].
_MARKUP = re.compile(r"[\[\]<>\x00-\x1f\x7f\ud800-\udfff]")
_SILENCE = 1e-4
# The pitches at which a lone speaker plays several people. As the `Voice` interface has it, the
# odd ones are the higher.
_PARTS = (1.0, 1.2, 0.8, 1.3, 0.9, 1.1)


class Engine(ABC):
    """A `Voice` that checks and caches. Engines that compare equal share their results."""

    name: str

    def speak(self, text: str, *, speaker: int = 0, pitch: float = 1.0, rate: float = 1.0) -> Sound:
        text = " ".join(_MARKUP.sub(" ", text).split())
        if not text:
            raise InputError("there is no text to speak.")
        if not (0 < pitch < math.inf and 0 < rate < math.inf):
            raise InputError(f"pitch and rate must be positive ratios, not {pitch} and {rate}.")

        def make() -> Sound:
            try:
                return self._audible(self._say(text, speaker, pitch, rate), text)
            except InputError:
                raise
            except Exception as error:  # each engine raises its own types
                raise InputError(
                    f'the voice {self.name} failed on "{text[:60]}" ({first_line(error)}).',
                    "check the voice's settings and language, or use another voice.",
                ) from error

        return _MEMORY.get((self, text, speaker, pitch, rate), make)

    @abstractmethod
    def _say(self, text: str, speaker: int, pitch: float, rate: float) -> Sound: ...

    def _audible(self, sound: Sound, text: str) -> Sound:
        if not _SILENCE < np.abs(sound.samples).max(initial=0) < math.inf:
            raise InputError(
                f'the voice {self.name} made no sound for "{text[:60]}".',
                "give it words in its own language, or use another voice.",
            )
        return sound


class ShiftedEngine(Engine):
    """An engine with no control of pitch, and perhaps none of rate and only one speaker."""

    _speakers: int
    _sets_rate = False

    def _say(self, text: str, speaker: int, pitch: float, rate: float) -> Sound:
        if self._speakers == 1:
            pitch *= _PARTS[speaker % len(_PARTS)]
        pitch, rate = min(max(pitch, 0.5), 2.0), min(max(rate, 0.25), 4.0)
        take = (text, speaker % self._speakers, rate if self._sets_rate else 1.0)
        sound = _MEMORY.get((self, take), lambda: self._audible(self._record(*take).mono(), text))
        return shifted(sound, pitch, 1.0 if self._sets_rate else rate)

    @abstractmethod
    def _record(self, text: str, speaker: int, rate: float) -> Sound:
        """`speaker` is below `_speakers`, and `rate` is 1 unless `_sets_rate`."""
