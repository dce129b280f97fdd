"""The WebSocket connection to a live model: JSON events, their recording, and server errors."""

import asyncio
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import WSMsgType

from avdialog.base.errors import ContextLengthError, InputError, ItemError, first_line
from avdialog.models.http.errors import (
    FilteredError,
    QuotaError,
    RateLimitError,
    RetryableError,
    http_error,
)

Event = dict[str, Any]

_CLOSE_SECONDS = 1.0

#: After the handshake there is no HTTP status, so it is inferred. The first match counts.
_STATUSES = [
    (status, re.compile(words, re.IGNORECASE))
    for status, words in (
        (401, r"invalid.?api.?key|incorrect api key|api.key.(not.valid|expired|invalid)"),
        (403, r"unregistered callers|permission.denied|access.?denied|unauthenticated"),
        (402, r"billing_not_active|arrearage|credits are depleted"),
        (404, r"model.?not.?found|invalid_model|model.{0,120}(is not found|does not exist)"),
        (429, r"rate.?limit|resource.{1,10}exhausted|quota|throttling|too many"),
        (429, r"session.limit.reached|session slots are in use"),  # speech-to-speech
    )
]
#: Gemini's close frame has no room to say whether the quota is a minute's or a day's.
_QUOTA = "exceeded your current quota"
#: Close codes for a message that the server does not accept.
_OUR_FAULT = (1003, 1007, 1008, 1009)


class SocketClosedError(RetryableError):
    """A closed connection. `code` is that of the server's close frame, if there was one."""

    def __init__(self, reason: str, code: int | None = None) -> None:
        detail = f"code {code}: {reason}" if code and reason else f"code {code}" if code else reason
        super().__init__(f"the connection closed ({detail})")
        self.code, self.reason = code, reason


class LiveSocket:
    """A WebSocket that carries JSON objects. A background task sends them in order."""

    def __init__(self, websocket: aiohttp.ClientWebSocketResponse, redact: Callable[[str], str]):
        self._websocket = websocket
        self._redact = redact
        self._queue: asyncio.Queue[tuple[bytes, WSMsgType]] = asyncio.Queue()
        self._writing_since: float | None = None
        self._probe: asyncio.Event | None = None
        self._writer = asyncio.create_task(self._write())

    def put(self, message: bytes | Event) -> None:
        """Queue a message to send, without waiting."""
        data = message if isinstance(message, bytes) else json.dumps(message).encode()
        self._queue.put_nowait((data, WSMsgType.TEXT))

    @property
    def blocked(self) -> float:
        """Return the seconds for which the current write has been blocked."""
        return 0.0 if self._writing_since is None else time.monotonic() - self._writing_since

    def probe(self) -> asyncio.Event:
        """Send a ping. `receive` sets the returned event once the server has read all before it."""
        self._probe = asyncio.Event()
        self._queue.put_nowait((b"probe", WSMsgType.PING))
        return self._probe

    async def receive(self) -> Event:
        """Return the next JSON object. Raise `SocketClosedError`, or else `RetryableError`."""
        while True:
            message = await self._websocket.receive()
            if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                return self._parse(message.data)
            if message.type is WSMsgType.PING:
                self._queue.put_nowait((bytes(message.data), WSMsgType.PONG))
            elif message.type is WSMsgType.PONG:
                if self._probe and message.data == b"probe":
                    self._probe.set()
            elif message.type is WSMsgType.CLOSE:
                raise SocketClosedError(self._redact(message.extra or ""), message.data)
            elif message.type is WSMsgType.ERROR:
                raise SocketClosedError(self._redact(first_line(message.data)))
            else:
                raise SocketClosedError("without a close frame")

    async def close(self) -> None:
        self._writer.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self._websocket.close()

    def _parse(self, data: str | bytes) -> Event:
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(data), dict):
                return event
        text = data if isinstance(data, str) else data.decode(errors="replace")
        raise RetryableError(f"the server sent what is no JSON object: {self._redact(text)[:80]!r}")

    async def _write(self) -> None:
        # `receive` gets the same error, after any reason that the server gave for it.
        with suppress(aiohttp.ClientError, OSError):
            while True:
                data, kind = await self._queue.get()
                self._writing_since = time.monotonic()
                await self._websocket.send_frame(data, kind)
                self._writing_since = None


class StreamLimitError(ItemError):
    """A rate limit or quota error that ended a running stream."""

    def __init__(self, limit: RateLimitError) -> None:
        super().__init__(str(limit))
        self.limit = limit


def live_error(server: str, text: str, *, ours: bool, setup: bool = False) -> Exception:
    """Return the exception for a live server's error message `text`, which must be redacted.

    `ours` means that the server blames our message, and `setup` that it was the session's setup.
    """
    text = " ".join(text.split())[:300]
    status = next((status for status, words in _STATUSES if words.search(text)), 500)
    error = http_error(server, status, {}, text)
    label = f"HTTP {status}: "  # which was never sent
    if isinstance(error, InputError):
        return InputError(error.problem.replace(label, "", 1), error.fix)
    if status == 429 and _QUOTA in text:
        return QuotaError(text)
    if status == 429 or isinstance(error, ContextLengthError | FilteredError):
        return type(error)(text)
    if ours and setup:
        return InputError(
            f"{server} refused the session's settings: {text}",
            "correct the model's name or the model file.",
        )
    return ItemError(text) if ours else RetryableError(text)


def close_error(server: str, error: SocketClosedError, *, setup: bool = False) -> Exception:
    """Return the exception for a closed connection."""
    return live_error(server, str(error), ours=error.code in _OUR_FAULT, setup=setup)


class TurnExchange:
    """Sends one attempt at a turn and records its events, starting with those of the setup."""

    def __init__(self, socket: LiveSocket, events: list[Event], max_bytes: int) -> None:
        self.socket, self.events = socket, events
        self._raw = [json.dumps(event).encode() for event in events]
        self._size, self._max_bytes = 0, max_bytes
        self._opened_at = self._asked_at = self._received_at = time.monotonic()

    def ask(self, messages: list[bytes]) -> None:
        """Send `messages`. The reply's latency is measured from the last call."""
        self._asked_at = self._received_at = time.monotonic()
        for message in messages:
            self.socket.put(message)

    async def next(self, seconds: float | None, *, ended: bool) -> Event | None:
        """Return the next event, or None on a timeout, or on a close if the reply has `ended`."""
        try:
            async with asyncio.timeout(seconds):
                event = await self.socket.receive()
        except (TimeoutError, SocketClosedError) as error:
            if isinstance(error, SocketClosedError) and not ended:
                raise
            return None
        self._received_at = time.monotonic()
        self.events.append(event)
        self._raw.append(json.dumps(event).encode())
        self._size += len(self._raw[-1])
        if self._size > self._max_bytes:
            raise ItemError(f"the response is past the limit of {self._max_bytes >> 20} MiB.")
        return event

    def record(self) -> bytes:
        """Return JSON of the `events`, and the seconds `waited` before `ask` and since the last."""
        waited = self._asked_at - self._opened_at + time.monotonic() - self._received_at
        return b'{"waited":%f,"events":[%b]}' % (waited, b",".join(self._raw))
