"""The interface that every speech engine offers."""

from typing import Protocol

from avdialog.media.sound import Sound


class Voice(Protocol):
    @property
    def name(self) -> str:
        """What a dataset's card and a run's signature call this voice."""

    def speak(self, text: str, *, speaker: int = 0, pitch: float = 1.0, rate: float = 1.0) -> Sound:
        """Say `text`, at whatever sample rate the engine has.

        `speaker` wraps around the engine's speakers; where it has both, even numbers are men and
        odd numbers women. `pitch` and `rate` are ratios to the speaker's own, and an engine comes
        as near to them as it can. An engine with one speaker plays the others at other pitches.
        """
