"""SIGTERM and Ctrl-C as a request to stop, so that replies in flight are waited for and kept."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

_NAMES: dict[int, str] = {signal.SIGINT: "Ctrl-C", signal.SIGTERM: "SIGTERM"}
_STOPPING = b"\nStopping once the replies in flight are kept. Ctrl-C now would not wait for them.\n"


@dataclass
class _Handling:
    """The state of the outermost `stop_signals` block."""

    previous: dict[int, Any] = field(default_factory=dict)
    #: Whether work has begun that a signal must not end at once.
    deferring: bool = False
    received: int | None = None
    reason: str | None = None


_handling: _Handling | None = None
_listeners: list[Callable[[str], None]] = []


@contextmanager
def stop_signals(*, pass_on: bool = True) -> Iterator[None]:
    """Once `defer_signals` is called, take the first signal in this block as a request to stop.

    With `pass_on`, the signal has its usual effect when the block ends, so that a program's loop
    over models does not go on to the next. An outer block decides for those inside it.
    """
    global _handling
    if _handling or threading.current_thread() is not threading.main_thread():
        yield
        return
    _handling = handling = _Handling()
    try:
        for number in _NAMES:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                handling.previous[number] = signal.signal(number, _handle)
        yield
    finally:
        _restore()
    if pass_on and handling.received:
        signal.raise_signal(handling.received)


def defer_signals() -> None:
    """Say that from here on a signal asks to stop, and ends nothing by itself."""
    if _handling:
        _handling.deferring = True


def stop_reason() -> str | None:
    """Return why the command has been asked to stop, if it has."""
    return _handling.reason if _handling else None


def request_stop(reason: str) -> None:
    """Ask the command to stop, as a signal does. Any thread may call this."""
    if _handling and not _handling.reason:
        _handling.reason = reason
        for listener in _listeners[:]:
            listener(reason)


@contextmanager
def on_stop(listener: Callable[[str], None]) -> Iterator[None]:
    """Call `listener`, perhaps in a signal handler, if a stop is requested in this block."""
    defer_signals()
    _listeners.append(listener)
    try:
        if reason := stop_reason():
            listener(reason)
        yield
    finally:
        _listeners.remove(listener)


def _restore() -> None:
    global _handling
    handling, _handling = _handling, None
    for number, handler in handling.previous.items() if handling else ():
        signal.signal(number, handler)


if hasattr(os, "register_at_fork"):
    # A model's own worker processes must still end when it terminates them.
    os.register_at_fork(after_in_child=_restore)


def _handle(number: int, frame: FrameType | None) -> None:
    handling = _handling
    assert handling is not None
    if not handling.deferring:
        if callable(previous := handling.previous[number]):
            previous(number, frame)
            return
        signal.signal(number, previous)
        signal.raise_signal(number)
    # A scheduler and a launcher may each send SIGTERM, so only Ctrl-C is heeded twice.
    if handling.received and number == signal.SIGINT:
        raise KeyboardInterrupt
    if not handling.received:
        handling.received = number
        # Not `print`, which this handler may have interrupted.
        with suppress(OSError):
            os.write(2, _STOPPING)
    request_stop(f"{_NAMES[number]} was received")
