"""The scheduler, which runs jobs concurrently within a cost limit and journals each result."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from avdialog.base.errors import ItemError, MediaError
from avdialog.base.progress import AdvanceProgress, print_status, progress
from avdialog.runs.journal import UNASKED, Job, Journal, JournalRecord

JobFunction = Callable[[Job], Awaitable[JournalRecord]]

#: After this many failures in a row a task is given up; after two such tasks, the run.
MAX_CONSECUTIVE_FAILURES = 20
_FAILURES_SHOWN = 5
_SYNC_SECONDS = 5.0


@dataclass
class InFlightRequests:
    """The tasks with a request in flight. A run that stops waits for these and cancels the rest."""

    stopping: bool = False
    tasks: set[asyncio.Task[Any] | None] = field(default_factory=set)


IN_FLIGHT: ContextVar[InFlightRequests] = ContextVar("flight")


@contextmanager
def paid_request() -> Iterator[None]:
    """Mark a request as in flight. Once the run is stopping, none is started or retried."""
    flight, task = IN_FLIGHT.get(InFlightRequests()), asyncio.current_task()
    if flight.stopping:
        raise asyncio.CancelledError
    flight.tasks.add(task)
    try:
        yield
    except Exception as error:
        if flight.stopping:
            raise asyncio.CancelledError from error
        raise
    finally:
        flight.tasks.discard(task)


class Budget:
    """The `--max-cost` limit, which admits only the jobs that the remaining money covers.

    Each job reserves the highest cost seen in its task. A task's first job runs alone, since its
    cost is unknown, and may overshoot.
    """

    def __init__(self, left: float) -> None:
        self._left = left
        self._highest_cost: dict[str, float] = {}
        self._active: Counter[str] = Counter()
        self._cost_unknown = False

    def admits(self, job: Job) -> bool:
        """Return whether the job may start now."""
        if self._cost_unknown or any(
            n and task not in self._highest_cost for task, n in self._active.items()
        ):
            return False
        reserved = sum(self._highest_cost.get(task, 0) * n for task, n in self._active.items())
        if job.item.task not in self._highest_cost:
            guess = max(self._highest_cost.values(), default=0)
            return reserved < self._left and reserved + guess <= self._left
        return reserved + self._highest_cost[job.item.task] <= self._left + 1e-12

    def learn(self, job: Job, bill: Mapping[str, float]) -> None:
        """Record the total cost of a job, from this launch or an earlier one."""
        if "cost" in bill:
            task = job.item.task
            self._highest_cost[task] = max(self._highest_cost.get(task, 0), bill["cost"])

    def started(self, job: Job) -> None:
        """Reserve money for a job that starts."""
        self._active[job.item.task] += 1

    def ended(self, job: Job, bill: Mapping[str, float], paid_before: float, *, ok: bool) -> None:
        """Charge a job. `bill` is its usage, and `paid_before` its steps' cost when it started."""
        self._active[job.item.task] -= 1
        if "cost" in bill:
            self._left -= bill["cost"] - paid_before
            self.learn(job, bill)
        elif ok and not bill.get("cached"):
            self._cost_unknown = True

    @property
    def reason(self) -> str:
        """The message that says why no more jobs start."""
        if self._cost_unknown:
            return "the server does not report its tokens, so --max-cost cannot be kept"
        return "--max-cost is reached; raise it to go on"


async def run_jobs(
    jobs: Callable[[], Iterable[Job]],
    do: JobFunction,
    journal: Journal,
    *,
    window: int,
    title: str,
    budget: Budget | None = None,
) -> str | None:
    """Run each job that has no result, `window` at a time. Return the reason for an early stop.

    An `ItemError` fails only its job. Any other error ends the work, once the requests in flight
    have been journalled.
    """
    total = done = 0
    retries = []
    for job in jobs():
        total += 1
        if journal.done(job.item.key, job.variant):
            done += 1
            if budget:
                budget.learn(job, _job_usage(journal, job, journal.get(job.item.key, job.variant)))
        elif journal.tried(job.item.key, job.variant):
            retries.append(job)

    def pending() -> Iterator[Job]:
        yield from (job for job in jobs() if not journal.tried(job.item.key, job.variant))
        # Retries go last, since they are the likeliest to fail.
        yield from retries

    if done == total:
        return None
    with progress(title, total, done) as advance:
        return await _Scheduler(do, journal, window, budget, advance).run(pending())


def _job_usage(journal: Journal, job: Job, final: JournalRecord | None) -> Mapping[str, float]:
    """Return the usage of a job's steps and of its final record."""
    bill: Counter[str] = Counter(final.usage if final else ())
    for used in journal.steps_usage(job.item.key, job.variant).values():
        bill.update(used)
    return bill


class _Scheduler:
    """The state of one pass over the jobs."""

    def __init__(
        self,
        do: JobFunction,
        journal: Journal,
        window: int,
        budget: Budget | None,
        advance: AdvanceProgress,
    ) -> None:
        self._do, self._journal, self._window = do, journal, window
        self._budget, self._advance = budget, advance
        self._flight = InFlightRequests()
        self._active: set[asyncio.Task[None]] = set()
        self._ended = asyncio.Event()
        self._error: BaseException | None = None
        self._failures = self._streak = self._abandoned_tasks = 0
        self._first_cause = ""

    async def run(self, jobs: Iterable[Job]) -> str | None:
        token = IN_FLIGHT.set(self._flight)
        syncing = asyncio.create_task(self._sync())
        try:
            reason = await self._start_jobs(jobs)
            while self._active:
                await self._wait_for_any()
        finally:
            for task in (syncing, *self._active):
                task.cancel()
            await asyncio.gather(syncing, *self._active, return_exceptions=True)
            self._journal.close()
            IN_FLIGHT.reset(token)
        if self._error:
            raise self._error
        return reason

    async def _start_jobs(self, jobs: Iterable[Job]) -> str | None:
        reason, given_up, last_task = None, set(), ""
        for job in jobs:
            if job.item.task in given_up:
                continue
            while self._active and not self._may_start(job):
                await self._wait_for_any()
            if self._error:
                break
            if self._streak >= MAX_CONSECUTIVE_FAILURES:
                given_up.add(last_task)
                reason = (
                    f"{self._streak} requests in a row failed, up to {last_task}. "
                    f"The first: {self._first_cause}"
                )
                self._streak, self._abandoned_tasks = 0, self._abandoned_tasks + 1
                if self._abandoned_tasks > 1:
                    break
                if job.item.task in given_up:
                    continue
            if self._budget:
                if not self._budget.admits(job):
                    return self._budget.reason
                self._budget.started(job)
            last_task = job.item.task
            task = asyncio.create_task(self._run_job(job))
            task.add_done_callback(self._on_done)
            self._active.add(task)
        return reason

    def _may_start(self, job: Job) -> bool:
        # Failures come back faster than replies, so a streak counts only once all have ended.
        return (
            len(self._active) < self._window
            and self._streak < MAX_CONSECUTIVE_FAILURES
            and (self._budget is None or self._budget.admits(job))
        )

    async def _run_job(self, job: Job) -> None:
        record = None
        paid_before = _job_usage(self._journal, job, None).get("cost", 0)
        try:
            record = await self._attempt(job)
            self._journal.add([replace(record, variant=job.variant) if job.variant else record])
            self._advance(not record.failed)
        except Exception as error:
            self._stop(error)
        finally:
            if self._budget:
                ok = record is not None and record.status == "ok" and not record.output.get(UNASKED)
                self._budget.ended(job, _job_usage(self._journal, job, record), paid_before, ok=ok)

    async def _attempt(self, job: Job) -> JournalRecord:
        # An item that failed before, like a bad file, says nothing about the next one.
        item_specific = self._journal.tried(job.item.key, job.variant)
        try:
            record = await self._do(job)
        except ItemError as error:
            item_specific = item_specific or isinstance(error, MediaError)
            record = JournalRecord(
                job.item.key, status="failed", output={"error": str(error)}, usage=dict(error.usage)
            )
        if not record.failed:
            self._streak = self._abandoned_tasks = 0
            return record
        self._failures += 1
        if self._failures <= _FAILURES_SHOWN:
            print_status(f"{job} failed: {record.output['error']}")
        if not item_specific:
            self._first_cause = self._first_cause if self._streak else record.output["error"]
            self._streak += 1
        return record

    def _stop(self, error: Exception) -> None:
        self._error = self._error or error
        self._flight.stopping = True
        for task in self._active - self._flight.tasks - {asyncio.current_task()}:
            task.cancel()

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._active.discard(task)
        self._ended.set()

    async def _wait_for_any(self) -> None:
        self._ended.clear()
        await self._ended.wait()

    async def _sync(self) -> None:
        while True:
            await asyncio.sleep(_SYNC_SECONDS)
            await asyncio.to_thread(self._journal.sync)
