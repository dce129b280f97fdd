"""Working through many items at once, journalling each as it ends."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from avdialog.base.errors import ItemError
from avdialog.base.progress import progress, say
from avdialog.data.items import Item
from avdialog.runs.journal import Journal, Line

Result = TypeVar("Result")
_FAILURES_SHOWN = 5


async def work_through(
    items: Sequence[Item],
    do: Callable[[Item], Awaitable[Line]],
    journal: Journal,
    *,
    concurrency: int,
    title: str,
) -> None:
    """Do each item that has no standing line yet. An `ItemError` fails only its item."""
    pending = [item for item in items if not journal.done(item.key)]
    queue = iter(pending)
    failures = 0

    async def worker() -> None:
        nonlocal failures
        for item in queue:
            try:
                line = await do(item)
            except ItemError as error:
                line = Line(item.key, status="failed", output={"error": str(error)})
                failures += 1
                if failures <= _FAILURES_SHOWN:
                    say(f"{item.key} failed: {error}")
            journal.add([line])
            advance(not line.failed)

    try:
        with progress(title, len(items), len(items) - len(pending)) as advance:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(concurrency, len(pending))):
                    workers.create_task(worker())
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__
    finally:
        journal.close()


def run_to_end(work: Coroutine[Any, Any, Result]) -> Result:
    """`asyncio.run` that also works where a loop is running already, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(work)
    return asyncio.run(work)


def _run_in_thread(work: Coroutine[Any, Any, Result]) -> Result:
    started = threading.Event()
    tasks: list[asyncio.Future[Result]] = []

    async def main() -> Result:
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
