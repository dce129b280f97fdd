"""Work on several cores, in order and in bounded memory."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Input = TypeVar("Given")
Result = TypeVar("Result")


def cores() -> int:
    """Return the number of CPU cores that this process may use."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def allow_open_files() -> None:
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


def in_parallel(work: Callable[[Input], Result], inputs: Iterable[Input]) -> Iterator[Result]:
    """Map `work` over `inputs` in a thread pool, in order and with bounded look-ahead.

    It uses threads, since codecs release the GIL, and spawned processes would run a
    user's script again unless it had a `__main__` guard.
    """
    workers = min(cores() + 1, 8)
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
