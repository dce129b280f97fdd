"""What streams in one process share, so that none makes another late."""

import asyncio
import gc
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from time import perf_counter
from typing import Literal, TypeVar

from avdialog.base.threads import cores
from avdialog.protocols.duplex.clocks import Lags

Result = TypeVar("Result")

_HEARTBEAT_SECONDS = 0.005
#: No multiple of a usual chunk, so that the deadlines of streams are spread out.
_STAGGER = 0.053
#: How soon a worker thread hands the interpreter back to the event loop.
_SWITCH = 0.0005


class Studio:
    """Thread pool and lag monitor for the streams of one process, so none delays another."""

    def __init__(self, streams: int, *, real: bool) -> None:
        #: One is held by each stream that is running.
        self.places = asyncio.Semaphore(streams)
        # Beside a real clock, one worker leaves the event loop a core.
        self._threads = ThreadPoolExecutor(1 if real else cores(), thread_name_prefix="tape")
        # An import holds the interpreter for long, so none may happen once a stream is running.
        if real:
            self._threads.submit(_preload_modules)
        self._next_start = 0.0
        self._active: Counter[str] = Counter()
        self._left = asyncio.Event()
        self._watched: set[Lags] = set()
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
    def watching(self, lags: Lags) -> Iterator[None]:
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
            lags.add(perf_counter() - self._due)  # a stall that no beat has seen yet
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
