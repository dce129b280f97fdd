"""An endpoint whose requests are WebSocket sessions, under the same throttle and retry rules."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import aiohttp

from avdialog.models.http.body import RequestBody
from avdialog.models.http.endpoint import QUOTA_SECONDS, Endpoint, new_session
from avdialog.models.http.errors import (
    NoResponseError,
    QuotaError,
    http_error,
    quota_spent_error,
    retry_on_parse_error,
)
from avdialog.models.http.server import Server
from avdialog.models.http.throttle import Permit
from avdialog.models.live.base import Dialect
from avdialog.models.live.connection import (
    Event,
    LiveSocket,
    SocketClosedError,
    StreamLimitError,
    TurnExchange,
    close_error,
)

#: A stream's server is pinged after this much quiet, and has half as long to answer.
HEARTBEAT_SECONDS = 10.0
_SETUP_SECONDS, _SETUP_EVENTS = 30.0, 16
_MAX_MESSAGE_BYTES, _MAX_ERROR_BYTES = 32 * 1024**2, 64 * 1024


class WebSocketEndpoint(Endpoint):
    """An endpoint that opens a WebSocket session for each turn or stream."""

    dialect: Dialect
    #: When the current unbroken series of streams ended by a quota began.
    _quota_since: float | None = None

    @asynccontextmanager
    async def stream(self, setup: Event) -> AsyncIterator[tuple[LiveSocket, list[Event]]]:
        """Open a connection, and yield it with the events up to the setup's acknowledgement.

        Nothing is billed until then, so opening is retried. The connection counts as in flight
        until the block ends.
        """
        seconds = min(self._timeout, _SETUP_SECONDS)

        async def attempt(permit: Permit) -> tuple[Permit, LiveSocket, list[Event]]:
            try:
                async with asyncio.timeout(seconds):
                    server = self.servers[permit.server_state.number]
                    socket, events = await self._open(server, setup, HEARTBEAT_SECONDS)
            except TimeoutError:
                raise NoResponseError(f"no session within {seconds:g} s") from None
            self.throttle.succeeded(permit, 0, None)
            self.throttle.keep(permit)
            return permit, socket, events

        permit, socket, events = await self.call_with_retries(attempt)
        opened_at = time.monotonic()
        try:
            yield socket, events
            self._quota_since = None
        except StreamLimitError as error:
            self.throttle.limited(permit, error.limit.wait)
            if isinstance(error.limit, QuotaError):
                self._quota_since = self._quota_since or time.monotonic()
                if opened_at - self._quota_since >= QUOTA_SECONDS:
                    raise quota_spent_error(self.public, str(error)) from None
                permit.server_state.rest(QUOTA_SECONDS)  # each try is billed, so none goes sooner
            raise
        finally:
            self.throttle.leave(permit)

    async def send(
        self,
        server: Server,
        method: str,
        path: str,
        body: bytes | RequestBody | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[Mapping[str, str], bytes]:
        """Make one attempt at a turn. Take `TurnScript.data` and return `TurnExchange.record()`."""
        data = body.data if isinstance(body, RequestBody) else body or b""
        setup, *messages = data.split(b"\n")
        socket = None
        try:
            async with asyncio.timeout(self._timeout):
                socket, events = await self._open(server, setup, None)
                exchange = TurnExchange(socket, events, self.max_response_bytes)
                with retry_on_parse_error(b"an event of the wrong shape"):
                    await self.dialect.run_turn(exchange, messages)
        except TimeoutError:
            raise NoResponseError(f"no response within {self._timeout:g} s") from None
        except SocketClosedError as error:
            raise close_error(server.public, error) from None
        finally:
            if socket:
                await socket.close()
        return {}, exchange.record()

    async def _open(
        self, server: Server, setup: bytes | Event, heartbeat: float | None
    ) -> tuple[LiveSocket, list[Event]]:
        if self._session is None:
            headers = {k: v for k, v in self._headers.items() if k != "Content-Type"}
            self._session = new_session(None, headers, self._handshake)
        try:
            websocket = await self._session.ws_connect(
                server.at(self.dialect.path(server.url)),
                proxy=server.proxy,
                heartbeat=heartbeat,
                autoping=False,
                compress=0,
                max_msg_size=_MAX_MESSAGE_BYTES,
            )
        except (aiohttp.ClientError, OSError) as error:
            raise self.connection_error(error) from None
        socket, events = LiveSocket(websocket, self.redact), list[Event]()
        try:
            socket.put(setup)
            with retry_on_parse_error(b"an event of the wrong shape"):
                while not (events and self.dialect.is_ready(events[-1])):
                    events = [*events[-_SETUP_EVENTS:], await socket.receive()]
        except BaseException as error:
            await socket.close()
            if isinstance(error, SocketClosedError):
                raise close_error(server.public, error, setup=True) from None
            raise
        return socket, events

    async def _handshake(
        self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Raise for a failed handshake. `ws_connect` would drop its body, or redirect the key."""
        response = await handler(request)
        if response.status == 101:
            return response
        body = b""
        with suppress(aiohttp.ClientError):
            while chunk := await response.content.read(_MAX_ERROR_BYTES - len(body)):
                body += chunk
        response.close()
        text = self.redact(body.decode(errors="replace"))
        if response.status < 300:
            raise http_error(
                self.public, 404, {}, f"it answered {response.status}, with no WebSocket"
            )
        raise http_error(self.public, response.status, response.headers, text)
