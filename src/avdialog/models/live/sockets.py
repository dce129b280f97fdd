"""An endpoint whose requests are WebSocket sessions, under the same throttle and retry rules."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import aiohttp

from avdialog.base.errors import first_line
from avdialog.models.live.dialect import Dialect
from avdialog.models.live.exchange import Exchange
from avdialog.models.live.line import ClosedError, Event, Line
from avdialog.models.live.refusals import LimitedError, closure
from avdialog.models.remote.endpoint import QUOTA_SECONDS, Endpoint, new_session
from avdialog.models.remote.failures import (
    NoResponseError,
    PassingError,
    QuotaError,
    failure,
    quota_spent,
    reading,
)
from avdialog.models.remote.server import Server
from avdialog.models.remote.throttle import Ticket

#: A stream's server is pinged after this much quiet, and has half as long to answer.
HEARTBEAT_SECONDS = 10.0
_SETUP_SECONDS, _SETUP_EVENTS = 30.0, 16
_MAX_MESSAGE_BYTES, _MAX_ERROR_BYTES = 32 * 1024**2, 64 * 1024


class Sockets(Endpoint):
    """An endpoint that opens a WebSocket session for each turn or stream."""

    dialect: Dialect
    #: When the current unbroken series of streams ended by a quota began.
    _quota_since: float | None = None

    @asynccontextmanager
    async def stream(self, setup: Event) -> AsyncIterator[tuple[Line, list[Event]]]:
        """Open a connection, and yield it with the events up to the setup's acknowledgement.

        Nothing is billed until then, so opening is retried. The connection counts as in flight
        until the block ends.
        """
        seconds = min(self._timeout, _SETUP_SECONDS)

        async def attempt(ticket: Ticket) -> tuple[Ticket, Line, list[Event]]:
            try:
                async with asyncio.timeout(seconds):
                    server = self.servers[ticket.lane.number]
                    line, events = await self._open(server, setup, HEARTBEAT_SECONDS)
            except TimeoutError:
                raise NoResponseError(f"no session within {seconds:g} s") from None
            self.throttle.succeeded(ticket, 0, None)
            self.throttle.keep(ticket)
            return ticket, line, events

        ticket, line, events = await self.admitted(attempt)
        opened_at = time.monotonic()
        try:
            yield line, events
            self._quota_since = None
        except LimitedError as error:
            self.throttle.limited(ticket, error.limit.wait)
            if isinstance(error.limit, QuotaError):
                self._quota_since = self._quota_since or time.monotonic()
                if opened_at - self._quota_since >= QUOTA_SECONDS:
                    raise quota_spent(self.public, str(error)) from None
                ticket.lane.rest(QUOTA_SECONDS)  # each try is billed, so none goes sooner
            raise
        finally:
            self.throttle.leave(ticket)

    async def send(
        self,
        server: Server,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[Mapping[str, str], bytes]:
        """Make one attempt at a turn. Take `TurnScript.data` and return `TurnExchange.record()`."""
        setup, *messages = (body or b"").split(b"\n")
        line = None
        try:
            async with asyncio.timeout(self._timeout):
                line, events = await self._open(server, setup, None)
                exchange = Exchange(line, events, self.max_response_bytes)
                with reading(b"an event of the wrong shape"):
                    await self.dialect.converse(exchange, messages)
        except TimeoutError:
            raise NoResponseError(f"no response within {self._timeout:g} s") from None
        except ClosedError as error:
            raise closure(server.public, error) from None
        finally:
            if line:
                await line.close()
        return {}, exchange.record()

    async def _open(
        self, server: Server, setup: bytes | Event, heartbeat: float | None
    ) -> tuple[Line, list[Event]]:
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
            raise PassingError(self.redact(first_line(error))) from None
        line, events = Line(websocket, self.redact), list[Event]()
        try:
            line.put(setup)
            with reading(b"an event of the wrong shape"):
                while not (events and self.dialect.is_ready(events[-1])):
                    events = [*events[-_SETUP_EVENTS:], await line.receive()]
        except BaseException as error:
            await line.close()
            if isinstance(error, ClosedError):
                raise closure(server.public, error, setup=True) from None
            raise
        return line, events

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
            raise failure(self.public, 404, {}, f"it answered {response.status}, with no WebSocket")
        raise failure(self.public, response.status, response.headers, text)
