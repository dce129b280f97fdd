"""Turn detection: finds where the user's turns begin and end, from the VAD's frames."""

from collections import deque
from enum import Enum, auto

from avdialog.media.sound import Samples
from avdialog.models.audio.vad import FRAME_SECONDS
from avdialog.models.settings import ListenSettings

#: The sound that is kept from before a turn's first speech, since the VAD misses soft onsets.
_PREFIX_FRAMES = round(0.3 / FRAME_SECONDS)
#: A gap up to this long lies within or between words, and counts as speech.
_BRIDGED_FRAMES = round(0.25 / FRAME_SECONDS)


class TurnEvent(Enum):
    BEGAN = auto()
    ENDED = auto()


class TurnDetector:
    """Groups frames into turns. Speech that stays too short to begin one is forgotten."""

    def __init__(self, settings: ListenSettings) -> None:
        self._settings = settings
        self._prefix: deque[Samples] = deque(maxlen=_PREFIX_FRAMES)
        #: The sound since speech was first heard. It is empty between turns.
        self._frames: list[Samples] = []
        self._speech = self._silence = 0
        self._overlaps = self._is_turn = False
        #: The frames of the turn that ended last, with the silence that ended it.
        self.last_turn: list[Samples] = []

    def step(self, frame: Samples, *, is_speech: bool, agent_talks: bool) -> TurnEvent | None:
        """Take the next frame, and return what it decided."""
        if not (self._frames or is_speech):
            self._prefix.append(frame)
            return None
        self._frames += [*self._prefix, frame]
        self._prefix.clear()
        return self._on_speech(agent_talks) if is_speech else self._on_silence()

    def _on_speech(self, agent_talks: bool) -> TurnEvent | None:
        if self._speech and self._silence <= _BRIDGED_FRAMES:
            self._speech += self._silence
        else:
            # Only an onset counts: a user who began first is not talking over the agent.
            self._overlaps |= agent_talks
        self._speech, self._silence = self._speech + 1, 0
        needed = self._settings.barge_in_speech if self._overlaps else self._settings.min_speech
        if self._is_turn or self._speech * FRAME_SECONDS < needed:
            return None
        self._is_turn = True
        return TurnEvent.BEGAN

    def _on_silence(self) -> TurnEvent | None:
        self._silence += 1
        if self._silence * FRAME_SECONDS < self._settings.silence:
            return None
        frames, was_turn = self._frames, self._is_turn
        self._frames, self._speech, self._silence = [], 0, 0
        self._overlaps = self._is_turn = False
        if not was_turn:
            self._prefix.extend(frames)
            return None
        self.last_turn = frames
        return TurnEvent.ENDED
