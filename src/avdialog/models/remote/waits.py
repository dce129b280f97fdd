"""How much of a call went on our own queues, back-off and failed tries."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Waits:
    #: Summed over the requests that succeeded, each up to the start of its last try.
    seconds: float = 0.0
    #: When the last of those tries started, by `time.monotonic`.
    sent_at: float | None = None


_WAITS: ContextVar[Waits | None] = ContextVar("waits", default=None)


@contextmanager
def measured_waits() -> Iterator[Waits]:
    """The waits of the requests made inside, but for those inside a further `measured_waits`."""
    token = _WAITS.set(waits := Waits())
    try:
        yield waits
    finally:
        _WAITS.reset(token)


def note_wait(asked_at: float, sent_at: float) -> None:
    if waits := _WAITS.get():
        waits.seconds += sent_at - asked_at
        waits.sent_at = sent_at
