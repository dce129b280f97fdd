"""One WebSocket that carries JSON objects."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import WSMsgType

from avdialog.base.errors import first_line
from avdialog.models.remote.failures import PassingError

Event = dict[str, Any]

_CLOSE_SECONDS = 1.0


class ClosedError(PassingError):
    """A closed connection. `code` is that of the server's close frame, if there was one."""

    def __init__(self, reason: str, code: int | None = None) -> None:
        detail = f"code {code}: {reason}" if code and reason else f"code {code}" if code else reason
        super().__init__(f"the connection closed ({detail})")
        self.code, self.reason = code, reason


class Line:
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
                raise ClosedError(self._redact(message.extra or ""), message.data)
            elif message.type is WSMsgType.ERROR:
                raise ClosedError(self._redact(first_line(message.data)))
            else:
                raise ClosedError("without a close frame")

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
        raise PassingError(f"the server sent what is no JSON object: {self._redact(text)[:80]!r}")

    async def _write(self) -> None:
        # `receive` gets the same error, after any reason that the server gave for it.
        with suppress(aiohttp.ClientError, OSError):
            while True:
                data, kind = await self._queue.get()
                self._writing_since = time.monotonic()
                await self._websocket.send_frame(data, kind)
                self._writing_since = None
