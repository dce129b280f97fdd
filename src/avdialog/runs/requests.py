"""The requests of the job that is running: what a stop waits for, and what is paid for them.

Outside a job, as in `doctor`, nothing here has any effect.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from avdialog.runs.budget import COST_UNKNOWN, Budget, JobCost, Quote, Reservation
from avdialog.runs.journal import UNANSWERED

Usage = Mapping[str, float]


@dataclass(eq=False)
class JobState:
    """What the scheduler knows of one job's requests."""

    #: Its place in the order of starting. Earlier jobs get money first, so that they end.
    order: int = 0
    budget: Budget | None = None
    cost: JobCost = field(default_factory=lambda: JobCost(""))
    #: Stops the whole pass, with this reason.
    stop_all: Callable[[str], None] = lambda reason: None
    #: Journals usage, for this party, that none of the job's own records will hold.
    record: Callable[[str, Usage], None] = lambda party, usage: None
    #: The usage that its own records are to hold.
    billed: Counter[str] = field(default_factory=Counter)
    stopping: bool = False
    has_sent: bool = False
    #: How many `paid_request`, `waiting` and `unbroken` blocks it is in.
    flying: int = 0
    waits: int = 0
    unbroken: int = 0

    @property
    def may_be_cancelled(self) -> bool:
        """Whether no work would be lost. Any other job ends by itself, at its next request."""
        return not self.has_sent or bool(self.waits and not self.flying)


JOB: ContextVar[JobState | None] = ContextVar("job", default=None)


def current_job() -> JobState:
    return JOB.get() or JobState()


def check_stop() -> None:
    """End the job here if the run is stopping. Call it only where all paid work is journalled."""
    job = current_job()
    if job.stopping and not (job.unbroken and job.has_sent):
        raise asyncio.CancelledError


@contextmanager
def paid_request() -> Iterator[None]:
    """Mark a request as in flight. Once the run is stopping, none is started or retried."""
    check_stop()
    job = current_job()
    job.has_sent = True
    job.flying += 1
    try:
        yield
    except Exception as error:
        if job.stopping:
            raise asyncio.CancelledError from error
        raise
    finally:
        job.flying -= 1


@contextmanager
def waiting() -> Iterator[None]:
    """Mark a wait for a turn or a retry, which a stop ends at once."""
    check_stop()
    job = current_job()
    counted = not job.unbroken
    job.waits += counted
    try:
        yield
    finally:
        job.waits -= counted


@contextmanager
def unbroken() -> Iterator[None]:
    """Let a stop wait for all the requests in this block, since none is of use without the rest."""
    check_stop()
    job = current_job()
    job.unbroken += 1
    try:
        yield
    finally:
        job.unbroken -= 1


@contextmanager
def metered() -> Iterator[Counter[str]]:
    """Yield the usage that is billed in this block, which the caller then has to journal."""
    job = current_job()
    outer, job.billed = job.billed, Counter()
    try:
        yield job.billed
    finally:
        job.billed = outer


class Payment:
    """The money for one request, held and charged anew for each of its attempts.

    `quote` is None for a model that has no prices. The usage of a `party`, which is a voice or a
    recogniser, is journalled here. Any other is for the caller to return with its reply.
    """

    def __init__(self, quote: Callable[[Budget], Quote] | None, party: str | None = None) -> None:
        self._quote, self._party, self._job = quote, party, current_job()
        self._reservation: Reservation | None = None

    @property
    def is_limited(self) -> bool:
        """Whether a cost limit applies, and so its model's costs are worth learning."""
        return bool(self._job.budget and self._quote)

    @property
    def seconds(self) -> float:
        """For how long the attempt has been admitted."""
        sent_at = self._reservation.sent_at if self._reservation else None
        return asyncio.get_running_loop().time() - sent_at if sent_at else 0

    @asynccontextmanager
    async def reserved(self) -> AsyncIterator[None]:
        """Wait until the limit admits an attempt. If it never will, stop the run."""
        job, budget = self._job, self._job.budget
        if not (budget and self._quote):
            yield
            return
        with waiting():
            self._reservation = await budget.reserve(self._quote, job.order)
        if self._reservation is None:
            job.stop_all(str(budget.reason))
            raise asyncio.CancelledError
        try:
            yield
        finally:
            budget.release(self._reservation)

    def bill(self, usage: Usage) -> None:
        """Charge what a response used. Without a cost, the limit can no longer be kept."""
        job = self._job
        if job.budget and "cost" in usage:
            job.budget.charge(usage["cost"], self._reservation, job.cost)
        elif job.budget and self._quote:
            job.budget.reason = job.budget.reason or COST_UNKNOWN
        if self._party:
            job.record(self._party, usage)
        else:
            job.billed.update(usage)

    def bill_unanswered(self) -> None:
        """Charge an attempt that got no whole response as if it had, since a vendor may."""
        job, reservation = self._job, self._reservation
        if job.budget and reservation:
            job.budget.charge(reservation.quote.least, reservation, job.cost)
            job.record(UNANSWERED, {"cost": reservation.quote.least})

    def covers(self, cost: float) -> bool:
        """Return whether a stream may go on to spend `cost`. If not, the run is stopping."""
        job, reservation = self._job, self._reservation
        if job.budget and reservation and not job.budget.covers(cost, reservation):
            job.stop_all(str(job.budget.reason))
            return False
        return True
