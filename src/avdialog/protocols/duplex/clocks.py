"""The three clocks. Each reads 0 until it is started."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from time import perf_counter

from avdialog.base.errors import ItemError

_BINS_A_SECOND = 10_000


class LateError(ItemError):
    """avdialog delayed a stream, so its timing says nothing about the model."""


class Lags:
    """A histogram of delays, in bins of 0.1 ms so that a long stream needs little memory."""

    def __init__(self) -> None:
        self._bins: Counter[int] = Counter()
        self.worst = 0.0

    def add(self, seconds: float) -> None:
        self._bins[max(0, math.ceil(seconds * _BINS_A_SECOND))] += 1
        self.worst = max(self.worst, seconds)

    def summary(self) -> dict[str, float]:
        """Return the maximum and the 99th percentile, in seconds."""
        bins, wanted = sorted(self._bins) or [0], 0.99 * self._bins.total()
        counts = accumulate(self._bins[each] for each in bins)
        p99 = next(each for each, count in zip(bins, counts, strict=True) if count >= wanted)
        return {"max": bins[-1] / _BINS_A_SECOND, "p99": p99 / _BINS_A_SECOND}


class Clock:
    """A virtual clock, which jumps to each deadline and stands still while the model computes.

    It is the base class of the other clocks. Each reads 0 until it is started.
    """

    def __init__(self) -> None:
        self._time = 0.0

    def start(self) -> None:
        pass

    def now(self) -> float:
        return self._time

    async def reach(self, time: float) -> None:
        """Return no earlier than `time`."""
        self._time = max(self._time, time)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Mark the duration of a model call."""
        yield

    def waited(self, seconds: float) -> None:
        """Note that this much of the last call went on our own waits, as for a rate limit."""

    def check(self) -> None:
        """Raise `LateError` if we have delayed the stream."""


class ChargedClock(Clock):
    """A virtual clock that runs at real speed while the model computes."""

    _began: float | None = None

    def now(self) -> float:
        return self._time + (0 if self._began is None else perf_counter() - self._began)

    @contextmanager
    def computing(self) -> Iterator[None]:
        self._began = perf_counter()
        try:
            yield
        finally:
            self._time, self._began = self.now(), None

    def waited(self, seconds: float) -> None:
        self._time -= seconds


class RealClock(Clock):
    """A wall clock. Deadlines count from one start, so that delays never add up."""

    def __init__(self, bound: float) -> None:
        self._bound = bound
        self._zero: float | None = None
        self._due = 0.0
        #: How late each send was, and how long the event loop kept what arrived waiting.
        self.sending, self.receiving = Lags(), Lags()

    def start(self) -> None:
        self._zero = perf_counter()

    def now(self) -> float:
        return 0.0 if self._zero is None else perf_counter() - self._zero

    async def reach(self, time: float) -> None:
        # Time that has already passed went on the model's own work, or was counted by `sent`.
        due = max(time, self.now())
        await asyncio.sleep(time - self.now())
        while (left := time - self.now()) > 0:  # a timer may fire early
            await asyncio.sleep(left)
        self._due = due

    def sent(self, due: float | None = None) -> None:
        """Note a send's delay: since `due`, or else since the model was ready for it."""
        self.sending.add(self.now() - (self._due if due is None else due))
        self.check()

    def waited(self, seconds: float) -> None:
        """Count the wait as our own lag, since real time cannot be given back."""
        self.sending.add(seconds)

    def check(self) -> None:
        if (worst := max(self.sending.worst, self.receiving.worst)) > self._bound:
            raise LateError(
                f"avdialog ran {worst:.3f} s late, past max_lag={self._bound:g}, so the timing "
                "is not the model's. Lower --concurrency, or use a quieter machine or network."
            )

    def lag(self) -> dict[str, dict[str, float]]:
        """Return the summaries of send and receive delays."""
        return {"send": self.sending.summary(), "receive": self.receiving.summary()}
