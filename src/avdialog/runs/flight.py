"""Which of a run's requests are in flight, so that a stop waits for those and for no others."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Flight:
    """The tasks with a request in flight. A run that stops waits for these and cancels the rest."""

    stopping: bool = False
    tasks: set[asyncio.Task[Any] | None] = field(default_factory=set)


FLIGHT: ContextVar[Flight] = ContextVar("flight")


@contextmanager
def paid_request() -> Iterator[None]:
    """Mark a request as in flight. Once the run is stopping, none is started or retried."""
    flight, task = FLIGHT.get(Flight()), asyncio.current_task()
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
