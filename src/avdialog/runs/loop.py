"""Running async work from plain code."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Returned = TypeVar("Result")


def run_to_end(work: Coroutine[Any, Any, Returned]) -> Returned:
    """Run a coroutine like `asyncio.run`, even inside a running loop, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(work)
    return asyncio.run(work)


def _run_in_thread(work: Coroutine[Any, Any, Returned]) -> Returned:
    started = threading.Event()
    tasks: list[asyncio.Future[Returned]] = []

    async def main() -> Returned:
        tasks.append(asyncio.ensure_future(work))
        started.set()
        return await tasks[0]

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(asyncio.run, main())
        try:
            return outcome.result()
        except KeyboardInterrupt:
            # The interrupt reaches this thread only, and the other would go on spending.
            started.wait()
            tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)
            raise
