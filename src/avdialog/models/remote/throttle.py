"""Rate limiting and load balancing across servers."""

import asyncio
import math
import random
import time
from collections import deque
from dataclasses import dataclass

BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 8.0
MAX_WAIT_SECONDS = 120.0
_FAULTS_BEFORE_REST = 3


def backoff(tries: int, cap: float = MAX_BACKOFF_SECONDS) -> float:
    """Return the delay after `tries` earlier failures, with jitter to spread out retries."""
    return min(BACKOFF_SECONDS * 2.0 ** min(tries, 30), cap) * random.uniform(0.5, 1.0)


@dataclass
class Lane:
    """One server's load, concurrency limit and recent failures."""

    number: int
    active: int = 0
    #: The estimated number of concurrent requests that it accepts.
    limit: float = math.inf
    rest_until: float = 0.0
    #: Successes since the last rate limit; faults, and refusals of a lone request, since the last
    #: success.
    successes: int = 0
    faults: int = 0
    refusals: int = 0

    def rest(self, seconds: float) -> None:
        """Send this server nothing for `seconds`, up to `MAX_WAIT_SECONDS`."""
        self.rest_until = max(self.rest_until, time.monotonic() + min(seconds, MAX_WAIT_SECONDS))


@dataclass(frozen=True)
class Ticket:
    """Permission from the throttle to send one request to one server."""

    lane: Lane
    #: The server's requests in flight, including this one, and the tokens charged for this one.
    level: int
    tokens: float


class Throttle:
    """Admits requests in order, within `ceiling`, the configured rates and each server's limit.

    A rate limit lowers a server's concurrency limit to what is still in flight. Successes raise it
    by one per round trip, and by a quarter once rate limits have stopped.
    """

    def __init__(
        self, servers: int, requests_per_minute: float | None, tokens_per_minute: float | None
    ) -> None:
        self.ceiling = 1
        self.lanes = [Lane(number) for number in range(servers)]
        #: All successes so far, by which a caller can tell whether the server is serving others.
        self.served = 0
        self._per_request = 60 / requests_per_minute if requests_per_minute else 0.0
        self._per_token = 60 / tokens_per_minute if tokens_per_minute else 0.0
        self._next_request = self._next_tokens = 0.0
        #: The ratio of real to estimated tokens, or None before the first response.
        self._scale: float | None = None
        self._waiting: deque[tuple[asyncio.Future[Ticket], float]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    async def enter(self, tokens: float) -> Ticket:
        """Wait until a request of about `tokens` may be sent. The caller must then call `leave`."""
        turn: asyncio.Future[Ticket] = asyncio.get_running_loop().create_future()
        self._waiting.append((turn, tokens))
        self._admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled():
                self.leave(turn.result())
            raise

    def keep(self, ticket: Ticket) -> None:
        """Keep the slot for a stream that outlasts the request, until one more `leave`."""
        ticket.lane.active += 1

    def leave(self, ticket: Ticket) -> None:
        ticket.lane.active -= 1
        self._admit()

    def succeeded(self, ticket: Ticket, estimated: float, used: float | None) -> None:
        """Record a success: raise the server's limit, and correct the token estimate by `used`."""
        lane = ticket.lane
        self.served += 1
        lane.successes += 1
        lane.faults = lane.refusals = 0
        # Success at this concurrency shows that a rate limit at a lower one was not due to load.
        lane.limit = max(lane.limit, ticket.level)
        # With few waiting, a refused probe would only hold up the end of the run.
        if lane.limit < self.ceiling and len(self._waiting) >= min(lane.limit, 32):
            lane.limit += 0.25 if lane.successes > 2 * lane.limit + 4 else 1 / lane.limit
        used = used or ticket.tokens
        self._next_tokens += (used - ticket.tokens) * self._per_token
        scale = used / max(estimated, 1)
        self._scale = scale if self._scale is None else 0.8 * self._scale + 0.2 * scale

    def limited(self, ticket: Ticket, wait: float | None, longest: float = 60) -> None:
        """Record a rate limit. `longest` caps our own backoff, but not the server's `wait`."""
        lane = ticket.lane
        others = lane.active - 1
        lane.successes = 0
        lane.limit = max(1, min(lane.limit, others))
        if not others:
            # It refuses even one request, so all must wait. A hint that proves too short grows.
            grown = backoff(lane.refusals, longest) if lane.refusals or wait is None else 0
            lane.rest(max(wait or 0, grown))
            lane.refusals += 1

    def faulted(self, ticket: Ticket) -> None:
        """Record a fault. Pause a dead server, which fails fastest and would draw all traffic."""
        lane = ticket.lane
        lane.faults += 1
        healthy = any(other.faults < _FAULTS_BEFORE_REST for other in self.lanes)
        if lane.faults >= _FAULTS_BEFORE_REST and healthy:
            lane.rest(backoff(lane.faults, 30))

    def _admit(self) -> None:
        while self._waiting:
            turn, tokens = self._waiting[0]
            if turn.done():
                self._waiting.popleft()
                continue
            active = sum(lane.active for lane in self.lanes)
            # Under a token rate, nothing is known of a request's size until one has returned.
            if active >= (1 if self._per_token and self._scale is None else self.ceiling):
                return
            free = [lane for lane in self.lanes if lane.active + 1 <= lane.limit]
            if not free:
                return
            now = time.monotonic()
            lane = min(
                free, key=lambda lane: (max(lane.rest_until, now), lane.active, lane.successes)
            )
            ready = max(lane.rest_until, self._next_request, self._next_tokens)
            if ready > now:
                self._wake_in(ready - now)
                return
            tokens *= self._scale or 1
            self._next_request = now + self._per_request
            self._next_tokens = now + tokens * self._per_token
            lane.active += 1
            self._waiting.popleft()
            turn.set_result(Ticket(lane, lane.active, tokens))

    def _wake_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._admit)
