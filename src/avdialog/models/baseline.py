"""Baselines that any model should beat: random replies, and fixed rules for when to speak."""

import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import numpy as np

from avdialog.base.errors import InputError
from avdialog.models.base import (
    AudioChunk,
    DuplexAdapter,
    DuplexSession,
    ModelAdapter,
    OutputSink,
    Reply,
    Request,
    StreamInput,
    TimedOutputSink,
)
from avdialog.models.settings import BaselineSettings
from avdialog.scoring.timing import SECONDS_A_WORD

TEXT = "Okay."
_LISTENING = ("pauses", "yielding", "unyielding")
#: Silence of this many seconds after speech is a pause, as it is to a server's usual detector.
_PAUSE_SECONDS = 0.5
#: A wait that outlasts a hesitation, and an answer that outlasts what is said during it.
_TURN_END_SECONDS, _LONG_ANSWER_WORDS = 1.8, 30
#: Speech is three times as loud as the quietest recent sound, within these limits of full scale.
_MIN_THRESHOLD, _MAX_THRESHOLD, _RECENT_SECONDS = 10 ** (-45 / 20), 10 ** (-30 / 20), 5.0


class BaselineModel(ModelAdapter):
    """A baseline: the benchmark's seeded random reply, or a fixed rule for when to speak."""

    def __init__(self, settings: BaselineSettings) -> None:
        super().__init__(settings.capabilities)
        self._settings = settings

    def duplex(self) -> DuplexAdapter | None:
        return _BaselineDuplex(self._settings) if self.capabilities.streams else None

    async def reply(self, request: Request) -> Reply:
        if self._settings.policy == "random":
            if request.guess is None:
                raise InputError(
                    "baseline:random can only be the model under test.", "name a real model here."
                )
            return Reply(request.guess())
        if self._settings.policy != "silent" or request.guess is None:
            raise InputError(
                f"{self._settings.model} is a rule for when to speak in a stream, "
                "and cannot answer a request.",
                "run it on dive or turn_taking, or use baseline:random or a real model here.",
            )
        return Reply("")


class _BaselineDuplex(DuplexAdapter):
    """The duplex adapter of a baseline that speaks by a fixed rule."""

    virtual, clock = True, "virtual"

    def __init__(self, settings: BaselineSettings) -> None:
        self.takes = frozenset({"audio"} if settings.policy in _LISTENING else ())
        self.trigger = settings.policy
        self._start: Callable[[OutputSink], DuplexSession]
        if settings.policy == "rhythm":
            self._start = partial(_RhythmSession, period=settings.seconds)
            self.trigger += f"@{settings.seconds:g}s"
        elif settings.policy in ("yielding", "unyielding"):
            self._start = partial(_TurnSession, yields=settings.policy == "yielding")
        else:
            rules = {"silent": _SilentSession, "endless": _EndlessSession, "pauses": _PauseSession}
            self._start = rules[settings.policy]

    @asynccontextmanager
    async def session(self, instruction: str, sink: OutputSink) -> AsyncIterator[DuplexSession]:
        yield self._start(sink)


class _SilentSession(DuplexSession):
    """The session of `baseline:silent`, and the base class of the other rules."""

    def __init__(self, sink: OutputSink) -> None:
        self._sink = sink
        self._utterances = 0

    async def send(self, event: StreamInput) -> None:
        if isinstance(event, AudioChunk):
            self._on_audio(event)

    def _on_audio(self, chunk: AudioChunk) -> None:
        pass


class _EndlessSession(_SilentSession):
    """A session that never stops talking."""

    def _on_audio(self, chunk: AudioChunk) -> None:
        if chunk.time >= self._utterances * SECONDS_A_WORD:
            self._utterances += 1
            self._sink.write("endless", f"{TEXT} ")


class _RhythmSession(_SilentSession):
    """A session that speaks once every `period` seconds."""

    def __init__(self, sink: OutputSink, period: float) -> None:
        super().__init__(sink)
        self._period = period

    def _on_audio(self, chunk: AudioChunk) -> None:
        if (beat := int(chunk.time / self._period + 1e-6)) > self._utterances:
            assert isinstance(self._sink, TimedOutputSink)
            self._utterances = beat
            # Utterances less than 0.5 s apart count as one, so a quick rhythm needs short ones.
            self._sink.say(str(beat), TEXT, min(SECONDS_A_WORD, max(0.01, self._period - 0.59)))


class _ListeningSession(_SilentSession):
    """The base class of the rules that detect the user's sound from its level."""

    def __init__(self, sink: OutputSink) -> None:
        super().__init__(sink)
        #: Times and levels, each lower than all that came after it.
        self._quietest: deque[tuple[float, float]] = deque()
        self._last_speech = math.inf

    def _is_sound(self, chunk: AudioChunk) -> bool:
        samples = np.frombuffer(chunk.pcm, "<i2").astype(np.float32)
        level, quietest = math.sqrt(samples @ samples / len(samples)) / 32768, self._quietest
        while quietest and quietest[-1][1] >= level:
            quietest.pop()
        quietest.append((chunk.time, level))
        if quietest[0][0] < chunk.time - _RECENT_SECONDS:
            quietest.popleft()
        return level > min(max(3 * quietest[0][1], _MIN_THRESHOLD), _MAX_THRESHOLD)

    def _answer_after(self, pause: float, time: float, text: str) -> bool:
        """Say `text`, and return True, if the user's silence has just lasted `pause` seconds."""
        if time - self._last_speech < pause - 1e-6:
            return False
        self._utterances, self._last_speech = self._utterances + 1, math.inf
        self._sink.write(str(self._utterances), text)
        return True


class _PauseSession(_ListeningSession):
    """A session that says a word at each pause."""

    def _on_audio(self, chunk: AudioChunk) -> None:
        if self._is_sound(chunk):
            self._last_speech = chunk.time
        self._answer_after(_PAUSE_SECONDS, chunk.time, TEXT)


class _TurnSession(_ListeningSession):
    """A session that answers at length, and then stops at every sound or at none."""

    def __init__(self, sink: OutputSink, *, yields: bool) -> None:
        super().__init__(sink)
        self._yields, self._talks_until = yields, 0.0

    def _on_audio(self, chunk: AudioChunk) -> None:
        if self._is_sound(chunk) and (self._yields or chunk.time > self._talks_until):
            self._sink.interrupt()
            self._last_speech = chunk.time
        if self._answer_after(_TURN_END_SECONDS, chunk.time, f"{TEXT} " * _LONG_ANSWER_WORDS):
            self._talks_until = chunk.time + _LONG_ANSWER_WORDS * SECONDS_A_WORD
