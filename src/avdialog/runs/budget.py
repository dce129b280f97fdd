"""The `--max-cost` limit, which admits a request only if the money that is left covers it."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from avdialog.runs.journal import UsageTotals

_ROUNDING = 1e-12
#: Until a task's first job has ended, one is taken to cost this many times the dearest request.
_UNKNOWN_JOB = 200
#: While this many times what is held is left, holds are revised only now and then.
_AMPLE, _REVISE_SECONDS = 100, 0.1
LIMIT_REACHED = "--max-cost is reached"
COST_UNKNOWN = "the server does not report its tokens, so --max-cost cannot be kept"


class Quote(NamedTuple):
    """What a request may cost."""

    #: The money that must be left for it to go when no other is in flight.
    least: float
    #: The money that is held for it beside others.
    held: float
    #: Whether it cannot cost more than `least`.
    is_bound: bool = False
    #: Whether it goes with no other, since nothing is known yet of its model.
    alone: bool = False
    #: What to hold once it has been in flight for some seconds, if that tells of its cost.
    held_at: Callable[[float], float] | None = None


@dataclass(eq=False)
class Reservation:
    """The money that is held for one request in flight."""

    quote: Quote
    held: float
    #: By the event loop's clock.
    sent_at: float


@dataclass(eq=False)
class JobCost:
    """What one job has cost so far."""

    task: str
    paid: float = 0.0


_Waiting = tuple[int, int, Callable[["Budget"], Quote], asyncio.Future[Reservation | None]]


class Budget:
    """One process's money. If it is a `share`, only requests that surely fit in it are admitted.

    What a share leaves is then spent by one process, so that no two overshoot.
    """

    def __init__(
        self, left: float, earlier: Mapping[str, UsageTotals] | None = None, *, share: bool = False
    ) -> None:
        self.left, self._share = left, share
        #: By party and by its model's label, what was used before this budget was made.
        self.earlier = earlier or {}
        #: Why no further request is admitted, once none is.
        self.reason: str | None = None
        #: Called when money is spent, which tells what a job costs.
        self.on_charge: Callable[[], None] = lambda: None
        self._flying: set[Reservation] = set()
        self._waiting: list[_Waiting] = []
        self._arrivals = count()
        self._jobs: set[JobCost] = set()
        self._ended: Counter[str] = Counter()
        self._ended_cost: dict[str, float] = {}
        self._dearest = self._revised_at = 0.0

    async def reserve(self, quote: Callable[["Budget"], Quote], order: int) -> Reservation | None:
        """Wait until a request may go, those of the lowest `order` first. None if it may not."""
        turn: asyncio.Future[Reservation | None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (order, next(self._arrivals), quote, turn))
        self._admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled() and (reservation := turn.result()):
                self.release(reservation)
            raise

    def charge(self, cost: float, reservation: Reservation | None, job: JobCost) -> None:
        """Spend money, first of all from what is held for the request."""
        self.left -= cost
        job.paid += cost
        self._dearest = max(self._dearest, cost)
        if reservation:
            reservation.held = max(0, reservation.held - cost)
        self.on_charge()

    def release(self, reservation: Reservation) -> None:
        self._flying.discard(reservation)
        self._admit()

    def covers(self, cost: float, reservation: Reservation) -> bool:
        """Return whether a stream in flight may go on to spend `cost`, and hold that much."""
        others = self._held() - reservation.held
        if (cost > reservation.held and others + cost > self.left) or cost > self.left:
            self._refuse(cost)
            return False
        reservation.held = max(reservation.held, cost)
        return True

    def has_room_for(self, task: str) -> bool:
        """Return whether a job could be finished beside those under way.

        Otherwise the money might run out with many dialogues begun and none ended.
        """
        needed = sum(max(0, self._job_cost(job.task) - job.paid) for job in self._jobs)
        is_known = bool(self._dearest or self._ended)
        return not self._jobs or (is_known and needed + self._job_cost(task) <= max(0, self.left))

    def start_job(self, job: JobCost) -> None:
        self._jobs.add(job)

    def end_job(self, job: JobCost) -> None:
        self._jobs.discard(job)
        self._ended[job.task] += 1
        self._ended_cost[job.task] = self._ended_cost.get(job.task, 0) + job.paid

    def _job_cost(self, task: str) -> float:
        if self._ended[task]:
            return self._ended_cost[task] / self._ended[task]
        return _UNKNOWN_JOB * self._dearest

    def _admit(self) -> None:
        now = asyncio.get_running_loop().time()
        while self._waiting:
            *_, quoting, turn = self._waiting[0]
            if not (turn.done() or self.reason):
                quote = quoting(self)
                if self._flying and not self._fits_beside_others(quote, now):
                    return
                needed = quote.held if self._share and not quote.is_bound else quote.least
                if needed <= max(0, self.left) + _ROUNDING:
                    self._flying.add(reservation := Reservation(quote, quote.held, now))
                    turn.set_result(reservation)
                else:
                    self._refuse(needed)
            if not turn.done():
                turn.set_result(None)
            heapq.heappop(self._waiting)

    def _fits_beside_others(self, quote: Quote, now: float) -> bool:
        if quote.alone or any(each.quote.alone for each in self._flying):
            return False
        is_ample = _AMPLE * (self._held() + quote.held) < self.left
        if not is_ample or now - self._revised_at > _REVISE_SECONDS:
            self._revised_at = now
            for each in self._flying:
                if each.quote.held_at:
                    each.held = each.quote.held_at(now - each.sent_at)
        return self._held() + quote.held <= max(0, self.left) + _ROUNDING

    def _held(self) -> float:
        return sum(each.held for each in self._flying)

    def _refuse(self, needed: float) -> None:
        self.reason = self.reason or (
            f"{LIMIT_REACHED}, with {max(0, self.left):,.4f} left and {needed:,.4f} needed "
            "for the next request; raise it to go on"
        )
