"""The floors that any model should beat."""

import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import numpy as np

from avdialog.base.errors import InputError
from avdialog.models.duplex import Chunk, DuplexModel, Frame, Outlet, Session, TimedOutlet, Words
from avdialog.models.settings import BaselineSettings
from avdialog.models.turn import Reply, Request, TurnModel

TEXT = "Okay."
_WORD = 0.4
#: Silence of this many seconds after speech is a pause, as it is to a server's usual detector.
_PAUSE = 0.5
#: Speech is three times as loud as the quietest recent sound, within these limits of full scale.
_FAINTEST, _SURELY, _RECENT = 10 ** (-45 / 20), 10 ** (-30 / 20), 5.0


def open_baseline(settings: BaselineSettings) -> TurnModel:
    return RandomBaseline() if settings.policy == "random" else BlindBaseline(settings)


class RandomBaseline(TurnModel):
    """Gives the benchmark's seeded, well-formed random reply."""

    reads_media = False

    async def reply(self, request: Request) -> Reply:
        if request.guess is None:
            raise InputError(
                "baseline:random can only be the model under test.", "name a real model here."
            )
        return Reply(request.guess())


class BlindBaseline(TurnModel):
    """Speaks in a stream by a fixed rule, and understands nothing."""

    reads_media = False

    def __init__(self, settings: BaselineSettings) -> None:
        self._settings = settings

    def duplex(self) -> DuplexModel:
        return _Policy(self._settings)

    async def reply(self, request: Request) -> Reply:
        if self._settings.policy != "silent" or request.guess is None:
            raise InputError(
                f"{self._settings.model} is a rule for when to speak in a stream, "
                "and cannot answer a request.",
                "run it on dive, or use baseline:random or a real model here.",
            )
        return Reply("")


class _Policy(DuplexModel):
    virtual = True

    def __init__(self, settings: BaselineSettings) -> None:
        self.takes = frozenset({"audio"} if settings.policy == "pauses" else ())
        self.trigger = settings.policy
        self._start: Callable[[Outlet], Session]
        if settings.policy == "rhythm":
            self._start = partial(_Rhythm, period=settings.seconds)
            self.trigger += f"@{settings.seconds:g}s"
        else:
            rules = {"silent": _Rule, "endless": _Endless, "pauses": _Pauses}
            self._start = rules[settings.policy]

    @asynccontextmanager
    async def session(self, instruction: str, outlet: Outlet) -> AsyncIterator[Session]:
        yield self._start(outlet)


class _Rule(Session):
    """Never speaks."""

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._said = 0

    async def send(self, given: Chunk | Frame | Words) -> None:
        if isinstance(given, Chunk):
            self._hear(given)

    def _hear(self, chunk: Chunk) -> None:
        pass


class _Endless(_Rule):
    def _hear(self, chunk: Chunk) -> None:
        if chunk.time >= self._said * _WORD:
            self._said += 1
            self._outlet.write("endless", f"{TEXT} ")


class _Rhythm(_Rule):
    def __init__(self, outlet: Outlet, period: float) -> None:
        super().__init__(outlet)
        self._period = period

    def _hear(self, chunk: Chunk) -> None:
        if (beat := int(chunk.time / self._period + 1e-6)) > self._said:
            assert isinstance(self._outlet, TimedOutlet)
            self._said = beat
            # Utterances less than 0.5 s apart count as one, so a quick rhythm needs short ones.
            self._outlet.say(str(beat), TEXT, min(_WORD, max(0.01, self._period - 0.59)))


class _Pauses(_Rule):
    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        #: Times and levels, each lower than all that came after it.
        self._quietest: deque[tuple[float, float]] = deque()
        self._spoke = math.inf

    def _hear(self, chunk: Chunk) -> None:
        samples = np.frombuffer(chunk.pcm, "<i2").astype(np.float32)
        level, quietest = math.sqrt(samples @ samples / len(samples)) / 32768, self._quietest
        while quietest and quietest[-1][1] >= level:
            quietest.pop()
        quietest.append((chunk.time, level))
        if quietest[0][0] < chunk.time - _RECENT:
            quietest.popleft()
        if level > min(max(3 * quietest[0][1], _FAINTEST), _SURELY):
            self._spoke = chunk.time
        elif chunk.time - self._spoke >= _PAUSE - 1e-6:
            self._said, self._spoke = self._said + 1, math.inf
            self._outlet.write(str(self._said), TEXT)
