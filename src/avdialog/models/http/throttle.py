"""Rate limiting and load balancing across servers, and the time that requests spend waiting.

It is ours because a fixed-rate limiter must be told a server's limit. This one learns it from
the server's rate limits.
"""

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 8.0
MAX_WAIT_SECONDS = 120.0
_FAULTS_BEFORE_REST = 3
_PROCESSES = ContextVar("processes", default=1)


@contextmanager
def shared_rates(processes: int) -> Iterator[None]:
    """Give each throttle that is made in this block one process's share of its stated rates."""
    token = _PROCESSES.set(processes)
    try:
        yield
    finally:
        _PROCESSES.reset(token)


def backoff(tries: int, cap: float = MAX_BACKOFF_SECONDS) -> float:
    """Return the delay after `tries` earlier failures, with jitter to spread out retries."""
    return min(BACKOFF_SECONDS * 2.0 ** min(tries, 30), cap) * random.uniform(0.5, 1.0)


@dataclass
class ServerState:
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
class Permit:
    """Permission from the throttle to send one request to one server."""

    server_state: ServerState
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
        self.server_states = [ServerState(number) for number in range(servers)]
        #: All successes so far, by which a caller can tell whether the server is serving others.
        self.served = 0
        self._per_request = (
            60 * _PROCESSES.get() / requests_per_minute if requests_per_minute else 0.0
        )
        self._per_token = 60 * _PROCESSES.get() / tokens_per_minute if tokens_per_minute else 0.0
        self._next_request = self._next_tokens = 0.0
        #: The ratio of real to estimated tokens, or None before the first response.
        self._scale: float | None = None
        self._waiting: deque[tuple[asyncio.Future[Permit], float]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    async def enter(self, tokens: float) -> Permit:
        """Wait until a request of about `tokens` may be sent. The caller must then call `leave`."""
        turn: asyncio.Future[Permit] = asyncio.get_running_loop().create_future()
        self._waiting.append((turn, tokens))
        self._admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled():
                self.leave(turn.result())
            raise

    def keep(self, permit: Permit) -> None:
        """Keep the slot for a stream that outlasts the request, until one more `leave`."""
        permit.server_state.active += 1

    def leave(self, permit: Permit) -> None:
        permit.server_state.active -= 1
        self._admit()

    def succeeded(self, permit: Permit, estimated: float, used: float | None) -> None:
        """Record a success: raise the server's limit, and correct the token estimate by `used`."""
        state = permit.server_state
        self.served += 1
        state.successes += 1
        state.faults = state.refusals = 0
        # Success at this concurrency shows that a rate limit at a lower one was not due to load.
        state.limit = max(state.limit, permit.level)
        # With few waiting, a refused probe would only hold up the end of the run.
        if state.limit < self.ceiling and len(self._waiting) >= min(state.limit, 32):
            state.limit += 0.25 if state.successes > 2 * state.limit + 4 else 1 / state.limit
        used = used or permit.tokens
        self._next_tokens += (used - permit.tokens) * self._per_token
        scale = used / max(estimated, 1)
        self._scale = scale if self._scale is None else 0.8 * self._scale + 0.2 * scale

    def limited(self, permit: Permit, wait: float | None, longest: float = 60) -> None:
        """Record a rate limit. `longest` caps our own backoff, but not the server's `wait`."""
        state = permit.server_state
        others = state.active - 1
        state.successes = 0
        state.limit = max(1, min(state.limit, others))
        if not others:
            # It refuses even one request, so all must wait. A hint that proves too short grows.
            grown = backoff(state.refusals, longest) if state.refusals or wait is None else 0
            state.rest(max(wait or 0, grown))
            state.refusals += 1

    def faulted(self, permit: Permit) -> None:
        """Record a fault. Pause a dead server, which fails fastest and would draw all traffic."""
        state = permit.server_state
        state.faults += 1
        healthy = any(other.faults < _FAULTS_BEFORE_REST for other in self.server_states)
        if state.faults >= _FAULTS_BEFORE_REST and healthy:
            state.rest(backoff(state.faults, 30))

    def _admit(self) -> None:
        while self._waiting:
            turn, tokens = self._waiting[0]
            if turn.done():
                self._waiting.popleft()
                continue
            active = sum(state.active for state in self.server_states)
            # Under a token rate, nothing is known of a request's size until one has returned.
            if active >= (1 if self._per_token and self._scale is None else self.ceiling):
                return
            free = [state for state in self.server_states if state.active + 1 <= state.limit]
            if not free:
                return
            now = time.monotonic()
            state = min(free, key=lambda s: (max(s.rest_until, now), s.active, s.successes))
            ready = max(state.rest_until, self._next_request, self._next_tokens)
            if ready > now:
                self._wake_in(ready - now)
                return
            tokens *= self._scale or 1
            self._next_request = now + self._per_request
            self._next_tokens = now + tokens * self._per_token
            state.active += 1
            self._waiting.popleft()
            turn.set_result(Permit(state, state.active, tokens))

    def _wake_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._admit)


@dataclass
class WaitTimes:
    """The time that requests spent in our own queues, backoff and failed attempts."""

    #: Summed over the requests that succeeded, each up to the start of its last try.
    seconds: float = 0.0
    #: When the last of those tries started, by `time.monotonic`.
    sent_at: float | None = None


_WAITS: ContextVar[WaitTimes | None] = ContextVar("waits", default=None)


@contextmanager
def measure_waits() -> Iterator[WaitTimes]:
    """Measure the waits of requests made in this block, except those in a nested one."""
    token = _WAITS.set(waits := WaitTimes())
    try:
        yield waits
    finally:
        _WAITS.reset(token)


def record_wait(asked_at: float, sent_at: float) -> None:
    """Add one request's wait to the enclosing `measure_waits` block, if there is one."""
    if waits := _WAITS.get():
        waits.seconds += sent_at - asked_at
        waits.sent_at = sent_at
