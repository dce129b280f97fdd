"""Stream timing: the virtual, charged and real clocks, and the scheduler that streams share."""

import asyncio
import gc
import math
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from itertools import accumulate
from time import perf_counter
from typing import Literal, TypeVar

from avdialog.base.concurrency import available_cores
from avdialog.base.errors import ItemError

_BINS_A_SECOND = 10_000

Result = TypeVar("Result")

_HEARTBEAT_SECONDS = 0.005
#: No multiple of a usual chunk, so that the deadlines of streams are spread out.
_STAGGER = 0.053
#: How soon a worker thread hands the interpreter back to the event loop.
_SWITCH = 0.0005


class LateError(ItemError):
    """avdialog delayed a stream, so its timing says nothing about the model."""


class LagHistogram:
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


class VirtualClock:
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


class ChargedClock(VirtualClock):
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


class RealClock(VirtualClock):
    """A wall clock. Deadlines count from one start, so that delays never add up."""

    def __init__(self, bound: float) -> None:
        self._bound = bound
        self._zero: float | None = None
        self._due = 0.0
        #: How late each send was, and how long the event loop kept what arrived waiting.
        self.sending, self.receiving = LagHistogram(), LagHistogram()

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


class StreamScheduler:
    """Thread pool and lag monitor for the streams of one process, so none delays another."""

    def __init__(self, streams: int, *, real: bool) -> None:
        #: One is held by each stream that is running.
        self.slots = asyncio.Semaphore(streams)
        # Beside a real clock, one worker leaves the event loop a core.
        self._threads = ThreadPoolExecutor(
            1 if real else available_cores(), thread_name_prefix="stream"
        )
        # An import holds the interpreter for long, so none may happen once a stream is running.
        if real:
            self._threads.submit(_preload_modules)
        self._next_start = 0.0
        self._active: Counter[str] = Counter()
        self._left = asyncio.Event()
        self._watched: set[LagHistogram] = set()
        self._heartbeat: asyncio.TimerHandle | None = None
        self._due = self._default_switch = 0.0

    async def work(self, call: Callable[[], Result]) -> Result:
        """Run `call` in the thread pool."""
        return await asyncio.wrap_future(self._threads.submit(call))

    async def stagger(self) -> None:
        """Wait for this stream's turn to start, so that streams' deadlines do not coincide."""
        now = perf_counter()
        self._next_start = max(now, self._next_start + _STAGGER)
        await asyncio.sleep(self._next_start - now)

    @asynccontextmanager
    async def only(self, kind: Literal["streaming", "transcribing"]) -> AsyncIterator[None]:
        """Keep streaming and transcribing from overlapping, since ASR would take every core."""
        while self._active.total() > self._active[kind]:
            self._left.clear()
            await self._left.wait()
        self._active[kind] += 1
        try:
            yield
        finally:
            self._active[kind] -= 1
            self._left.set()

    @contextmanager
    def watching(self, lags: LagHistogram) -> Iterator[None]:
        """Add each delay of the event loop to `lags`, for the length of the block."""
        if not self._watched:
            # A full collection over torch's objects would stop every stream for 0.1 s or more.
            gc.freeze()
            self._default_switch = sys.getswitchinterval()
            sys.setswitchinterval(_SWITCH)
            self._schedule()
        self._watched.add(lags)
        try:
            yield
        finally:
            lags.add(perf_counter() - self._due)  # a stall that no heartbeat has seen yet
            self._watched.discard(lags)
            if not self._watched and self._heartbeat:
                self._heartbeat.cancel()
                sys.setswitchinterval(self._default_switch)
                gc.unfreeze()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _schedule(self) -> None:
        self._due = perf_counter() + _HEARTBEAT_SECONDS
        self._heartbeat = asyncio.get_running_loop().call_later(_HEARTBEAT_SECONDS, self._measure)

    def _measure(self) -> None:
        late = perf_counter() - self._due
        for lags in self._watched:
            lags.add(late)
        self._schedule()


def _preload_modules() -> None:
    for name in ("scipy.signal", "PIL.JpegImagePlugin"):
        import_module(name)
