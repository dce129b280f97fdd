"""Plays a native duplex model's speech, whose responses may hold any length of silence."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from avdialog.models.base import OutputSink

#: A silence of this many seconds ends an utterance.
PAUSE_SECONDS = 0.5
#: As playback measures it: -50 dBFS over 5 ms, without a constant offset.
_AUDIBLE, _STEP_SECONDS = 32768 * 10 ** (-50 / 20), 0.005


@dataclass
class _Progress:
    """The seconds received of one response, and the milliseconds last reported as played."""

    received: float = 0.0
    reported: int = 0


class SpeechPlayer:
    """Passes speech to a sink one utterance at a time, and tracks how much has been played.

    The sink shares a response's words among its sounds by their lengths. PersonaPlex's one
    response lasts the whole stream, so uncut, its words would move from one answer to another.
    """

    def __init__(self, sink: OutputSink) -> None:
        self._sink = sink
        self._responses: dict[str, _Progress] = {}
        self._utterance, self._response = 0, ""
        #: When the current utterance's last sound ends, or None if it has had none.
        self._audible_until: float | None = None

    def play(self, response: str, pcm: bytes, rate: int) -> None:
        """Queue one chunk of a response."""
        samples = np.frombuffer(pcm, "<i2")
        self._responses.setdefault(response, _Progress()).received += len(samples) / rate
        start = time.monotonic() + self._sink.queued()
        name = self._utterance_at(response, start)
        if audible := _audible_end(samples, rate):
            self._audible_until = start + audible
        # Queued silence would carry one delay of the server's into all later utterances.
        if self._audible_until is not None:
            self._sink.play(name, pcm, rate)

    def caption(self, response: str, text: str) -> None:
        """Add text to the utterance of the chunk that it came with."""
        if text:
            self._sink.caption(self._utterance_at(response, None), text)

    def interrupt(self) -> None:
        """Stop what is playing."""
        self._sink.interrupt()
        self._responses.clear()
        self._response = ""

    def progress(self) -> Iterator[tuple[str, int]]:
        """Yield the milliseconds played of each response that has played on since the last call."""
        queued = self._sink.queued()
        for name, response in reversed(self._responses.items()):
            played = int(1000 * max(0.0, response.received - queued) + 1e-6)
            queued = max(0.0, queued - response.received)
            if played > response.reported:
                response.reported = played
                yield name, played

    def _utterance_at(self, response: str, start: float | None) -> str:
        """Return the sink's name for output that plays from `start`, or with the last chunk."""
        until = self._audible_until
        paused = start is not None and until is not None and start - until >= PAUSE_SECONDS
        if paused or response != self._response:
            self._utterance += 1
            self._response, self._audible_until = response, None
        return str(self._utterance)


def _audible_end(samples: np.ndarray, rate: int) -> float:
    """Return the seconds up to the end of the last audible step, or 0 if there is none."""
    step = max(1, round(_STEP_SECONDS * rate))
    steps = np.pad(samples, (0, -len(samples) % step)).astype(np.float32).reshape(-1, step)
    loud = np.flatnonzero(steps.std(axis=1) > _AUDIBLE)
    return float(loud[-1] + 1) * step / rate if len(loud) else 0.0
