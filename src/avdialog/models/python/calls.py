"""Calls to the user's own code: threads, a limit on concurrency, retries and error messages."""

import asyncio
import inspect
import os
import re
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any

from avdialog.base.errors import InputError, ItemError, describe_user_error
from avdialog.models.http.throttle import backoff
from avdialog.runs.requests import paid_request, waiting

_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]

_KEY_VARIABLE = re.compile(r".*(KEY|TOKEN|SECRET|PASSWORD)")
#: A shorter value is a placeholder, and replacing it would garble messages.
_SHORTEST_KEY = 8


class _DaemonThreadPool:
    """A thread pool in which a call takes an idle thread or starts one, so none waits for another.

    Unlike those of `ThreadPoolExecutor`, these threads are not waited for at exit.
    """

    def __init__(self) -> None:
        self._idle: deque[_Inbox] = deque()
        self._inboxes: list[_Inbox] = []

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

    def _serve(self, inbox: _Inbox) -> None:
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


class UserObject:
    """The user's model or recogniser, called as its `concurrency`, `retry_on` and `retries` say."""

    def __init__(self, instance: Any, name: str) -> None:
        self.instance, self.name = instance, name
        self.concurrency = self._read_count("concurrency", default=1, lowest=1)
        self._retries = self._read_count("retries", default=5, lowest=0)
        self._retry_on = getattr(instance, "retry_on", ())
        kinds = self._retry_on if isinstance(self._retry_on, tuple) else (self._retry_on,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
            raise InputError(
                f"{name}: `retry_on` is {self._retry_on!r:.80}.",
                "make it a tuple of exception classes.",
            )
        self._slots: asyncio.Semaphore | None = None
        # A cancelled call gives up its place at once, and its thread is left to itself.
        self._threads = _DaemonThreadPool()

    async def request(self, *arguments: Any) -> tuple[Any, float]:
        """Call the object, with retries. Return its result, and the seconds lost to failures."""
        self._slots = self._slots or asyncio.Semaphore(self.concurrency)
        failures = 0
        async with self._slots:
            first_at = last_at = time.monotonic()
            while True:
                try:
                    with paid_request():  # it may wrap an API
                        return await self.call(self.instance, *arguments), last_at - first_at
                except ItemError as error:
                    if failures == self._retries or not isinstance(error.__cause__, self._retry_on):
                        raise
                with waiting():
                    await asyncio.sleep(backoff(failures))
                failures, last_at = failures + 1, time.monotonic()

    async def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a plain or async method once, and raise its failure as an `ItemError`."""
        try:
            if inspect.iscoroutinefunction(method):
                return await method(*arguments)
            call = self._threads.submit(partial(_call_in_thread, method, *arguments))
            result = await asyncio.wrap_future(call)
            return await result if inspect.isawaitable(result) else result
        except (InputError, ItemError):
            raise
        except Exception as error:
            cause = redact_keys(describe_user_error(error))
            raise ItemError(f"{self.name} raised {cause}") from error

    def close(self) -> None:
        self._threads.close()

    def _read_count(self, name: str, *, default: int, lowest: int) -> int:
        count = getattr(self.instance, name, default)
        if not isinstance(count, int) or count < lowest:
            raise InputError(f"{self.name}: `{name}` is no count.", f"make it {lowest} or more.")
        return count


def redact_keys(text: str) -> str:
    """Replace the values of environment variables whose names say that they hold a credential."""
    for variable, value in os.environ.items():
        if _KEY_VARIABLE.fullmatch(variable) and len(key := value.strip()) >= _SHORTEST_KEY:
            # The second pattern finds a key that was cut short with its message.
            text = re.sub(rf"{re.escape(key)}|{re.escape(key[:_SHORTEST_KEY])}\S*", "[key]", text)
    return text


def _call_in_thread(call: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a worker thread, turning `StopIteration` into a `RuntimeError`."""
    try:
        return call(*arguments)
    except StopIteration as error:  # a future that is given this one never resolves
        raise RuntimeError("StopIteration") from error
