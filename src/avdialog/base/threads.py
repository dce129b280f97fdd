"""Work on several cores, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Given = TypeVar("Given")
Result = TypeVar("Result")


def cores() -> int:
    """The cores that this process may use."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def in_parallel(work: Callable[[Given], Result], inputs: Iterable[Given]) -> Iterator[Result]:
    """`map`, a few inputs ahead.

    Threads, since codecs release the interpreter's lock, and spawned processes would run a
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
