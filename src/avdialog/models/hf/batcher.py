"""The queue that prepares concurrent requests ahead of the device and runs them in batches."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from avdialog.base.errors import ItemError, first_line
from avdialog.models.hf.devices import is_out_of_memory, own_cores, release_memory
from avdialog.models.hf.planner import Planner
from avdialog.models.hf.rows import Row
from avdialog.models.hf.worker import Worker
from avdialog.models.turn import Reply, Request

#: How long an idle device waits for requests that are still being prepared.
LINGER_SECONDS = 0.25
# Each holds one request's decoded frames: 100 MB for 16 frames of 1080p.
_MAX_DECODERS = 4

Answer = asyncio.Future[Reply]


class _OutOfMemoryError(Exception):
    """An out-of-memory error without the traceback that would keep its tensors alive."""


class Batcher:
    """Prepares concurrent requests ahead of the device, and runs them in batches.

    A request goes from `_queued`, through a decoder thread, to `_ready` and into a batch. All state
    belongs to the event loop, and no task outlives the requests.
    """

    def __init__(
        self,
        prepare: Callable[[Request], Row],
        generate: Callable[[Sequence[Row]], list[Reply]],
        worker: Worker,
        planner: Planner,
        ceiling: Callable[[], int],
    ) -> None:
        self._prepare = prepare
        self._generate = generate
        self._worker = worker
        self._planner = planner
        self._ceiling = ceiling
        self._decoders = min(own_cores() + 1, _MAX_DECODERS)
        self._pool = ThreadPoolExecutor(self._decoders, "avdialog-decode")
        self._answers: set[Answer] = set()
        self._queued: deque[tuple[Request, Answer]] = deque()
        self._preparing: set[asyncio.Task[None]] = set()
        self._ready: dict[Row, Answer] = {}
        self._driver: set[asyncio.Task[None]] = set()
        self._prepared: asyncio.Event | None = None
        self._closed = False

    async def reply(self, request: Request) -> Reply:
        if self._closed:
            raise ItemError("the model was closed.")
        answer: Answer = asyncio.get_running_loop().create_future()
        self._answers.add(answer)
        self._queued.append((request, answer))
        try:
            self._advance()
            return await answer
        finally:
            self._answers.discard(answer)

    def close(self) -> None:
        self._closed = True
        for answer in self._answers:
            _fail(answer, ItemError("the model was closed."))
        for task in (*self._preparing, *self._driver):
            task.cancel()
        self._queued.clear()
        self._ready.clear()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _advance(self) -> None:
        """Start preparing queued requests and running a batch, as far as the limits allow."""
        self._ready = {row: answer for row, answer in self._ready.items() if not answer.done()}
        while self._queued and len(self._preparing) < self._decoders and self._has_room():
            request, answer = self._queued.popleft()
            if not answer.done():
                self._start(self._prepare_one(request, answer), self._preparing)
        if self._ready and not self._driver:
            self._start(self._run_next_batch(), self._driver)
        if self._prepared and not self._preparing:
            self._prepared.set()

    def _has_room(self) -> bool:
        return sum(row.size for row in self._ready) < self._planner.limits.ahead

    def _start(self, work: Coroutine[Any, Any, None], group: set[asyncio.Task[None]]) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            group.discard(task)
            if task.cancelled():  # by `close`, or because the loop is ending
                return
            if error := task.exception():
                for answer in self._answers:
                    _fail(answer, error)
            self._advance()

        task = asyncio.create_task(work)
        group.add(task)
        task.add_done_callback(finished)

    async def _prepare_one(self, request: Request, answer: Answer) -> None:
        try:
            row = await asyncio.wrap_future(self._pool.submit(self._prepare, request))
        except Exception as error:
            _fail(answer, error)
        else:
            self._ready[row] = answer

    async def _run_next_batch(self) -> None:
        """Run one batch."""
        if self._preparing and len(self._ready) < 2 * self._ceiling() - 1:
            self._prepared = asyncio.Event()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._prepared.wait(), LINGER_SECONDS)
            self._prepared = None
        if waiting := [row for row, answer in self._ready.items() if not answer.done()]:
            rows = self._planner.choose(waiting, self._ceiling())
            batch = {row: self._ready.pop(row) for row in rows}
            self._advance()
            await self._run(batch)

    async def _run(self, batch: dict[Row, Answer]) -> None:
        rows = [row for row, answer in batch.items() if not answer.done()]
        if not rows:
            return
        job = asyncio.ensure_future(self._worker.run(lambda: self._attempt(rows)))
        try:
            # A cancelled request returns at once, but the batch stops only when nobody waits.
            while not job.done():
                if not (wanted := [batch[row] for row in rows if not batch[row].done()]):
                    return
                either: list[asyncio.Future[Any]] = [job, *wanted]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not job.cancel() and not job.cancelled():
                job.exception()  # or asyncio would log it as lost, should this task be cancelled

        error = job.exception()
        if error is None:
            for row, reply in zip(rows, job.result(), strict=True):
                if not batch[row].done():
                    batch[row].set_result(reply)
        elif isinstance(error, _OutOfMemoryError) and len(rows) > 1:
            self._planner.ran_out_of_memory(rows)
            self._ready = {**batch, **self._ready}
        elif isinstance(error, _OutOfMemoryError):
            problem = f"a prompt of {rows[0].length:,} tokens does not fit in memory ({error})."
            fix = 'Lower "frames", "max_side" or "max_tokens", or set "device" to "auto".'
            _fail(batch[rows[0]], ItemError(f"{problem} {fix}"))
        elif len(rows) == 1:
            _fail(batch[rows[0]], error)
        else:
            # Halving finds the row that is to blame, and the others still get their replies.
            del job, error
            for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
                await self._run({row: batch[row] for row in half})

    def _attempt(self, rows: Sequence[Row]) -> list[Reply]:
        try:
            return self._generate(rows)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            cause = first_line(error)
        # Only here is the traceback gone, and with it the tensors that its frames held.
        release_memory()
        raise _OutOfMemoryError(cause)


def _fail(answer: Answer, error: BaseException) -> None:
    if not answer.done():
        answer.set_exception(error)
