"""Dynamic batching: each request's tensors, the choice of batches, and the queue that runs them."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from avdialog.base.errors import ItemError, first_line
from avdialog.models.base import Reply, Request
from avdialog.models.hf.devices import ModelWorker, cores_for_rank, is_out_of_memory
from avdialog.models.loaded import release_memory
from avdialog.runs.requests import JobState, current_job
from avdialog.scoring.replies import open_thinking

_PER_TOKEN = {"input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids"}
# Qwen's audio encoders read only the frames under the mask, so these may grow on the right.
_AUDIO_MASK = "feature_attention_mask"
_PER_FRAME = {"input_features", _AUDIO_MASK}

_MB = 1 << 20
# This much padding costs less than running another batch.
_FREE_PADDING = 1024
# Running out of memory at one length says much the same about slightly shorter ones.
_SIMILAR = 0.8

#: How long an idle device waits for requests that are still being prepared.
LINGER_SECONDS = 0.25
# Each holds one request's decoded frames: 100 MB for 16 frames of 1080p.
_MAX_DECODERS = 4

Answer = asyncio.Future[Reply]


@dataclass(frozen=True, eq=False)
class BatchRow:
    """One request's prompt and input tensors.

    Each request goes through the processor alone, so that its features cannot depend on the rest of
    its batch, and its decoded frames can be dropped at once.
    """

    #: Arguments for `generate`, as a batch of one.
    inputs: dict[str, Any]
    prompt: str
    notes: tuple[str, ...]
    #: Whether its reply is to be spoken too.
    speak: bool = False
    #: The JSON Schema that its reply is held to.
    schema: Mapping[str, Any] | None = None
    #: Whether other rows in its batch would change its features.
    alone: bool = False
    #: Gets its reply so far, after each token.
    on_partial: Callable[[Reply], None] | None = None

    @cached_property
    def length(self) -> int:
        return int(self.inputs["input_ids"].shape[1])

    @property
    def thinking_prefix(self) -> str:
        """Return the marker with which the prompt opens the model's thinking, or ""."""
        return open_thinking(self.prompt)

    @cached_property
    def size(self) -> int:
        """Return the tensors' size in bytes, which for media also measures the encoders' work."""
        return sum(getattr(value, "nbytes", 0) for value in self.inputs.values())

    @cached_property
    def batch_key(self) -> Hashable:
        """Return a key that is equal for rows that can share a batch."""
        if self.alone or self.speak:  # for the Talker, every layer's states are kept
            return object()
        return frozenset((key, self._tensor_key(key, value)) for key, value in self.inputs.items())

    def _tensor_key(self, key: str, value: Any) -> Hashable:
        import torch

        if value is None or isinstance(value, bool | str):
            return value
        if not torch.is_tensor(value) or not value.ndim:
            return object()  # there is no telling how to join these, so the row runs alone
        return value.dtype, tuple(value.shape[1 : -1 if self.is_paddable(key) else None])

    def is_paddable(self, key: str) -> bool:
        """Return whether the tensor `key` may be padded along its last dimension."""
        return key in _PER_TOKEN or (key in _PER_FRAME and _AUDIO_MASK in self.inputs)


def collate(rows: Sequence[BatchRow], pad_token: int) -> dict[str, Any]:
    """Join rows with one `batch_key`. Tokens are left-padded, so that replies start together."""
    import torch

    first = rows[0]
    joined = dict(first.inputs)
    for key, value in first.inputs.items():
        if len(rows) == 1 or not torch.is_tensor(value):
            continue
        values = [row.inputs[key] for row in rows]
        if first.is_paddable(key):
            width = max(each.shape[-1] for each in values)
            values = [_pad(key, each, width, pad_token) for each in values]
        joined[key] = torch.cat(values)
    return joined


def _pad(key: str, value: Any, width: int, pad_token: int) -> Any:
    from torch.nn.functional import pad

    gap = width - value.shape[-1]
    sides = (gap, 0) if key in _PER_TOKEN else (0, gap)
    return pad(value, sides, value=pad_token if key == "input_ids" else 0)


@dataclass(frozen=True)
class BatchLimits:
    """Batch size and memory limits for one kind of device."""

    #: The default for `batch_size`.
    rows: int
    #: For one batch: its tokens with padding, its bytes, and the share that may be padding.
    tokens: int
    size: int
    padding: float
    #: The bytes of prepared rows at which preparation pauses.
    ahead: int


def limits_for(device: str) -> BatchLimits:
    if device.startswith("cpu"):
        # A CPU is saturated by one picture, so more of them would only delay the journal.
        return BatchLimits(rows=64, tokens=8192, size=16 * _MB, padding=0.06, ahead=256 * _MB)
    if device.startswith("mps"):
        # Its memory is the system's, which swaps before it runs out.
        return BatchLimits(rows=8, tokens=8192, size=256 * _MB, padding=0.25, ahead=512 * _MB)
    return BatchLimits(rows=16, tokens=65_536, size=2048 * _MB, padding=0.25, ahead=2048 * _MB)


class BatchPlanner:
    """Chooses batches within the limits, and shrinks them after out-of-memory errors."""

    def __init__(self, limits: BatchLimits) -> None:
        self.limits = limits
        #: From each of these lengths up, the most rows that may fit in memory.
        self._caps: dict[float, int] = {}

    def choose(self, waiting: Sequence[BatchRow], ceiling: int) -> list[BatchRow]:
        """Return the first row, so that none starves, and the compatible rows nearest in length."""
        first, *others = waiting
        alike = [row for row in others if row.batch_key == first.batch_key]
        batch, width, tokens, size = [first], first.length, first.length, first.size
        for row in sorted(alike, key=lambda row: abs(row.length - first.length)):
            if len(batch) >= ceiling:
                break
            wider = max(width, row.length)
            padded = wider * (len(batch) + 1)
            if (
                padded <= self.limits.tokens
                and size + row.size <= self.limits.size
                and padded - tokens - row.length <= max(_FREE_PADDING, self.limits.padding * padded)
                and all(len(batch) < cap for at, cap in self._caps.items() if wider >= at)
            ):
                batch.append(row)
                width, tokens, size = wider, tokens + row.length, size + row.size
        return batch

    def ran_out_of_memory(self, batch: Sequence[BatchRow]) -> None:
        """Halve all later batches of such lengths."""
        self._caps[_SIMILAR * max(row.length for row in batch)] = len(batch) // 2


class _OutOfMemoryError(Exception):
    """An out-of-memory error without the traceback that would keep its tensors alive."""


class Batcher:
    """Prepares concurrent requests ahead of the device, and runs them in batches.

    A request goes from `_queued`, through a decoder thread, to `_ready` and into a batch. All state
    belongs to the event loop, and no task outlives the requests.
    """

    def __init__(
        self,
        prepare: Callable[[Request], BatchRow],
        generate: Callable[[Sequence[BatchRow]], list[Reply]],
        worker: ModelWorker,
        planner: BatchPlanner,
        ceiling: Callable[[], int],
    ) -> None:
        self._prepare = prepare
        self._generate = generate
        self._worker = worker
        self._planner = planner
        self._ceiling = ceiling
        self._decoders = min(cores_for_rank() + 1, _MAX_DECODERS)
        self._pool = ThreadPoolExecutor(self._decoders, "avdialog-decode")
        #: Each awaited answer, and the job that waits for it.
        self._answers: dict[Answer, JobState] = {}
        self._queued: deque[tuple[Request, Answer]] = deque()
        self._preparing: set[asyncio.Task[None]] = set()
        self._ready: dict[BatchRow, Answer] = {}
        self._driver: set[asyncio.Task[None]] = set()
        self._prepared: asyncio.Event | None = None
        self._closed = False

    async def reply(self, request: Request) -> Reply:
        if self._closed:
            raise ItemError("the model was closed.")
        answer: Answer = asyncio.get_running_loop().create_future()
        self._answers[answer] = current_job()
        self._queued.append((request, answer))
        try:
            self._advance()
            return await answer
        finally:
            del self._answers[answer]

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

    async def _run(self, batch: dict[BatchRow, Answer]) -> None:
        rows = [row for row, answer in batch.items() if not answer.done()]
        if not rows:
            return
        for row in rows:  # so that a stop waits for the batch
            self._answers[batch[row]].has_sent = True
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
            fix = (
                'Lower "frames" (with "fps", "max_frames"), "max_side" or "max_tokens", or set '
                '"device" to "auto".'
            )
            _fail(batch[rows[0]], ItemError(f"{problem} {fix}"))
        elif len(rows) == 1:
            _fail(batch[rows[0]], error)
        else:
            # Halving finds the row that is to blame, and the others still get their replies.
            del job, error
            for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
                await self._run({row: batch[row] for row in half})

    def _attempt(self, rows: Sequence[BatchRow]) -> list[Reply]:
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
