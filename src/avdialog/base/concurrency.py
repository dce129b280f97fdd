"""Thread pools, event loops and the process limits that concurrent work needs."""

import asyncio
import os
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

Input = TypeVar("Input")
Result = TypeVar("Result")


def available_cores() -> int:
    """Return the number of CPU cores that this process may use."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def raise_open_file_limit() -> None:
    """Raise the open-file limit. Each request holds a socket, and macOS starts with 256."""
    if sys.platform == "win32":
        return
    import resource

    # macOS reports no hard limit, yet may refuse more than the first of these.
    for wanted in (10_240, 65_536):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft != resource.RLIM_INFINITY and soft < allowed:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def parallel_map(work: Callable[[Input], Result], inputs: Iterable[Input]) -> Iterator[Result]:
    """Map `work` over `inputs` in a thread pool, in order and with bounded look-ahead.

    It uses threads, since codecs release the GIL, and spawned processes would run a
    user's script again unless it had a `__main__` guard.
    """
    workers = min(available_cores() + 1, 8)
    pool = ThreadPoolExecutor(workers)
    ahead: deque[Future[Result]] = deque()
    try:
        for each in inputs:
            ahead.append(pool.submit(work, each))
            if len(ahead) > 2 * workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


async def run_workers(
    work: Callable[[Input], Awaitable[None]], inputs: Iterable[Input], count: int
) -> None:
    """Await `work` on each input, `count` at a time.

    After an error no more are started, but those under way finish, so that paid work is kept.
    """
    waiting = deque(inputs)

    async def worker() -> None:
        try:
            while waiting:
                await work(waiting.popleft())
        finally:
            waiting.clear()

    ends = await asyncio.gather(*(worker() for _ in range(count)), return_exceptions=True)
    if error := next(filter(None, ends), None):
        raise error


_RUNNER: ContextVar[asyncio.Runner | None] = ContextVar("runner", default=None)


@contextmanager
def one_event_loop() -> Iterator[None]:
    """Make `run_sync` use one loop in this block, since an async client stays tied to its first."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    token = _RUNNER.set(runner)
    try:
        yield
    finally:
        _RUNNER.reset(token)
        with ThreadPoolExecutor(1) as pool:  # since this thread may be running a notebook's loop
            pool.submit(runner.close).result()


def run_sync(work: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine like `asyncio.run`, even inside a running loop, as in a notebook."""
    runner = _RUNNER.get()
    run: Callable[[Any], Any] = asyncio.run
    if runner and not runner.get_loop().is_running():
        run = runner.run
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(run, work)
    result: Result = run(work)
    return result


def _run_in_thread(run: Callable[[Any], Result], work: Coroutine[Any, Any, Result]) -> Result:
    started = threading.Event()
    tasks: list[asyncio.Future[Result]] = []

    async def main() -> Result:
        tasks.append(asyncio.ensure_future(work))
        started.set()
        return await tasks[0]

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(run, main())
        try:
            return outcome.result()
        except KeyboardInterrupt:
            # The interrupt reaches this thread only, and the other would go on spending.
            started.wait()
            tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)
            raise
