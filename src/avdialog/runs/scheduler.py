"""The scheduler, which runs jobs concurrently within a cost limit and journals each result."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from avdialog.base.errors import InputError, ItemError, MediaError
from avdialog.base.progress import AdvanceProgress, print_status, progress
from avdialog.base.signals import on_stop, stop_reason
from avdialog.runs.budget import Budget, JobCost
from avdialog.runs.journal import Job, Journal, JournalRecord
from avdialog.runs.requests import JOB, JobState

JobFunction = Callable[[Job], Awaitable[JournalRecord]]

#: After this many failures in a row a task is given up; after two such tasks, the run.
MAX_CONSECUTIVE_FAILURES = 20
_FAILURES_SHOWN = 5
_SYNC_SECONDS = 5.0
_ROUNDING = 1e-12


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

    An `ItemError` fails only its job. Any other error, a signal or the cost limit ends the work,
    once the requests in flight have been journalled.
    """
    total = done = 0
    retries = []
    for job in jobs():
        total += 1
        if journal.done(job.item.key, job.variant):
            done += 1
        elif journal.tried(job.item.key, job.variant):
            retries.append(job)

    def pending() -> Iterator[Job]:
        yield from (job for job in jobs() if not journal.tried(job.item.key, job.variant))
        # Retries go last, since they are the likeliest to fail.
        yield from retries

    if done == total:
        return None
    if reason := stop_reason():
        return reason
    with progress(title, total, done) as advance:
        return await _Scheduler(do, journal, window, budget, advance).run(pending())


def _steps_usage(journal: Journal, job: Job) -> Counter[str]:
    """Return the usage that a job's steps hold of what its models were billed."""
    total: Counter[str] = Counter()
    for used in journal.steps_usage(job.item.key, job.variant).values():
        total.update(used)
    return total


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
        self._active: dict[asyncio.Task[None], JobState] = {}
        self._stopping = False
        self._reason: str | None = None
        self._ended = asyncio.Event()
        self._error: BaseException | None = None
        self._failures = self._streak = self._abandoned_tasks = 0
        self._first_cause = ""

    async def run(self, jobs: Iterable[Job]) -> str | None:
        syncing, loop = asyncio.create_task(self._sync()), asyncio.get_running_loop()
        if self._budget:
            self._budget.on_charge = self._ended.set

        def interrupt(reason: str) -> None:
            loop.call_soon_threadsafe(self._stop, reason)

        try:
            with on_stop(interrupt):
                reason = await self._start_jobs(jobs)
                while self._active:
                    await self._wait_for_any()
        finally:
            for task in (syncing, *self._active):
                task.cancel()
            await asyncio.gather(syncing, *self._active, return_exceptions=True)
            self._journal.close()
        if self._error:
            raise self._error
        return self._reason or reason

    async def _start_jobs(self, jobs: Iterable[Job]) -> str | None:
        reason, given_up, last_task = None, set(), ""
        for order, job in enumerate(jobs):
            if job.item.task in given_up:
                continue
            while self._active and not self._may_start(job):
                await self._wait_for_any()
            if self._stopping:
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
            last_task = job.item.task
            self._start(job, order)
        return reason

    def _start(self, job: Job, order: int) -> None:
        cost, record = JobCost(job.item.task), partial(self._record_usage, job)
        state = JobState(order, self._budget, cost, self._stop, record)
        if self._budget:
            self._budget.start_job(cost)
        task = asyncio.create_task(self._run_job(job, state))
        task.add_done_callback(self._on_done)
        self._active[task] = state

    def _may_start(self, job: Job) -> bool:
        # Failures come back faster than replies, so a streak counts only once all have ended.
        return (
            len(self._active) < self._window
            and self._streak < MAX_CONSECUTIVE_FAILURES
            and (self._budget is None or self._budget.has_room_for(job.item.task))
        )

    async def _run_job(self, job: Job, state: JobState) -> None:
        JOB.set(state)
        before = _steps_usage(self._journal, job)
        state.cost.paid = before["cost"]
        try:
            record = await self._attempt(job)
            self._journal.add([replace(record, variant=job.variant) if job.variant else record])
            self._advance(not record.failed)
            if not record.failed:
                return
            state.billed.subtract(record.usage)
        except Exception as error:
            self._error = self._error or error
            self._stop(None)
        except asyncio.CancelledError:
            pass  # This task is the job's own, and ends here.
        # A job that is stopped or times out between two tries has no record of the first.
        state.billed.update(before)
        state.billed.subtract(_steps_usage(self._journal, job))
        if unrecorded := {name: n for name, n in state.billed.items() if n > _ROUNDING}:
            output = {"error": "stopped"}
            stopped = JournalRecord(
                job.item.key, job.variant, "stopped", "failed", output, unrecorded
            )
            with suppress(InputError):  # The full disk is already the reason for the stop.
                self._journal.add([stopped])

    def _record_usage(self, job: Job, party: str, usage: Mapping[str, float]) -> None:
        self._journal.add([JournalRecord(job.item.key, job.variant, f"{party}-bill", usage=usage)])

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

    def _stop(self, reason: str | None) -> None:
        self._stopping, self._reason = True, self._reason or reason
        for task, state in self._active.items():
            if not state.stopping and state.may_be_cancelled and task is not asyncio.current_task():
                task.cancel()
            state.stopping = True
        self._ended.set()

    def _on_done(self, task: asyncio.Task[None]) -> None:
        state = self._active.pop(task)
        if self._budget:
            self._budget.end_job(state.cost)
        self._ended.set()

    async def _wait_for_any(self) -> None:
        self._ended.clear()
        await self._ended.wait()

    async def _sync(self) -> None:
        while True:
            await asyncio.sleep(_SYNC_SECONDS)
            await asyncio.to_thread(self._journal.sync)
