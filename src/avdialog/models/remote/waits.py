"""Measurement of the time that a call spends in our queues, backoff and failed attempts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Waits:
    """The time that requests spent in our own queues, backoff and failed attempts."""

    #: Summed over the requests that succeeded, each up to the start of its last try.
    seconds: float = 0.0
    #: When the last of those tries started, by `time.monotonic`.
    sent_at: float | None = None


_WAITS: ContextVar[Waits | None] = ContextVar("waits", default=None)


@contextmanager
def measured_waits() -> Iterator[Waits]:
    """Measure the waits of requests made in this block, except those in a nested one."""
    token = _WAITS.set(waits := Waits())
    try:
        yield waits
    finally:
        _WAITS.reset(token)


def note_wait(asked_at: float, sent_at: float) -> None:
    """Add one request's wait to the enclosing `measure_waits` block, if there is one."""
    if waits := _WAITS.get():
        waits.seconds += sent_at - asked_at
        waits.sent_at = sent_at
