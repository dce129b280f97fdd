"""Working through many jobs at once, journalling each as it ends."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from avdialog.base.errors import ItemError, MediaError
from avdialog.base.progress import Advance, progress, say
from avdialog.runs.budget import Budget
from avdialog.runs.flight import FLIGHT, Flight
from avdialog.runs.jobs import Job
from avdialog.runs.journal import UNASKED, Journal, Line

Do = Callable[[Job], Awaitable[Line]]

#: After this many failures in a row a task is given up; after two such tasks, the run.
STREAK = 20
_FAILURES_SHOWN = 5
_SYNC_SECONDS = 5.0


async def work_through(
    jobs: Callable[[], Iterable[Job]],
    do: Do,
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


def _job_usage(journal: Journal, job: Job, final: Line | None) -> Mapping[str, float]:
    """Return the usage of a job's steps and of its final record."""
    bill: Counter[str] = Counter(final.usage if final else ())
    for used in journal.steps_usage(job.item.key, job.variant).values():
        bill.update(used)
    return bill


class _Scheduler:
    """The state of one pass over the jobs."""

    def __init__(
        self, do: Do, journal: Journal, window: int, budget: Budget | None, advance: Advance
    ) -> None:
        self._do, self._journal, self._window = do, journal, window
        self._budget, self._advance = budget, advance
        self._flight = Flight()
        self._active: set[asyncio.Task[None]] = set()
        self._ended = asyncio.Event()
        self._error: BaseException | None = None
        self._failures = self._streak = self._abandoned_tasks = 0
        self._first_cause = ""

    async def run(self, jobs: Iterable[Job]) -> str | None:
        token = FLIGHT.set(self._flight)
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
            FLIGHT.reset(token)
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
            if self._streak >= STREAK:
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
            and self._streak < STREAK
            and (self._budget is None or self._budget.admits(job))
        )

    async def _run_job(self, job: Job) -> None:
        line = None
        paid_before = _job_usage(self._journal, job, None).get("cost", 0)
        try:
            line = await self._attempt(job)
            self._journal.add([replace(line, variant=job.variant) if job.variant else line])
            self._advance(not line.failed)
        except Exception as error:
            self._stop(error)
        finally:
            if self._budget:
                ok = line is not None and line.status == "ok" and not line.output.get(UNASKED)
                self._budget.ended(job, _job_usage(self._journal, job, line), paid_before, ok=ok)

    async def _attempt(self, job: Job) -> Line:
        # An item that failed before, like a bad file, says nothing about the next one.
        item_specific = self._journal.tried(job.item.key, job.variant)
        try:
            line = await self._do(job)
        except ItemError as error:
            item_specific = item_specific or isinstance(error, MediaError)
            line = Line(
                job.item.key, status="failed", output={"error": str(error)}, usage=dict(error.usage)
            )
        if not line.failed:
            self._streak = self._abandoned_tasks = 0
            return line
        self._failures += 1
        if self._failures <= _FAILURES_SHOWN:
            say(f"{job} failed: {line.output['error']}")
        if not item_specific:
            self._first_cause = self._first_cause if self._streak else line.output["error"]
            self._streak += 1
        return line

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
