"""Threads for code that may never return."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any

Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class Daemons:
    """A thread pool in which a call takes an idle thread or starts one, so none waits for another.

    Unlike those of `ThreadPoolExecutor`, these threads are not waited for at exit.
    """

    def __init__(self) -> None:
        self._idle: deque[Inbox] = deque()
        self._inboxes: list[Inbox] = []

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        """Run `call` on a daemon thread. Only one thread may call this method."""
        if self._idle:
            inbox = self._idle.pop()
        else:
            self._inboxes.append(inbox := SimpleQueue())
            Thread(target=self._serve, args=[inbox], name="model", daemon=True).start()
        future: Future[Any] = Future()
        inbox.put((call, future))
        return future

    def close(self) -> None:
        for inbox in self._inboxes:
            inbox.put(None)
        self._idle, self._inboxes = deque(), []

    def _serve(self, inbox: Inbox) -> None:
        idle = self._idle
        while job := inbox.get():
            call, future = job
            if not future.set_running_or_notify_cancel():
                idle.append(inbox)
                continue
            settle: Callable[[Any], None] = future.set_result
            try:
                outcome = call()
            except BaseException as error:
                settle, outcome = future.set_exception, error
            # Idle first, so that calls made one after another all run on one thread.
            idle.append(inbox)
            settle(outcome)
            del job, call, future, settle, outcome
