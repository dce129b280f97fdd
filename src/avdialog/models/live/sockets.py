"""An endpoint whose requests are WebSocket sessions, under the same throttle and retry rules."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress

import aiohttp

from avdialog.base.errors import ItemError, first_line
from avdialog.models.live.dialect import Dialect
from avdialog.models.live.line import ClosedError, Event, Line
from avdialog.models.live.refusals import closure
from avdialog.models.remote.endpoint import Endpoint, new_session
from avdialog.models.remote.failures import NoResponseError, PassingError, failure, reading
from avdialog.models.remote.server import Server

#: A stream's server is pinged after this much quiet, and has half as long to answer.
HEARTBEAT_SECONDS = 10.0
_SETUP_SECONDS = 30.0
_MAX_MESSAGE_BYTES, _MAX_ERROR_BYTES = 32 * 1024**2, 64 * 1024


class Sockets(Endpoint):
    dialect: Dialect

    async def stream(self, setup: Event) -> Line:
        """A connection whose set-up is acknowledged. Nothing is billed yet, so it is retried."""
        seconds = min(self._timeout, _SETUP_SECONDS)

        async def attempt(_: Server) -> Line:
            ticket = await self.throttle.enter(0)
            try:
                async with asyncio.timeout(seconds):
                    server = self.servers[ticket.lane.number]
                    line = await self._open(server, setup, HEARTBEAT_SECONDS)
                self.throttle.succeeded(ticket, 0, None)
                return line
            except TimeoutError:
                self.throttle.faulted(ticket)
                raise NoResponseError(f"no session within {seconds:g} s") from None
            except PassingError:
                self.throttle.faulted(ticket)
                raise
            finally:
                self.throttle.leave(ticket)

        return await self.retry(attempt)

    async def send(
        self,
        server: Server,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[Mapping[str, str], bytes]:
        """One try at a turn: `body` is a `Script`'s data, and the response a list of events."""
        setup, *messages = (body or b"").split(b"\n")
        line = None
        try:
            async with asyncio.timeout(self._timeout):
                line = await self._open(server, setup, None)
                for message in messages:
                    line.put(message)
                return {}, b"[%b]" % b",".join(await self._collect(line))
        except TimeoutError:
            raise NoResponseError(f"no response within {self._timeout:g} s") from None
        except ClosedError as error:
            raise closure(server.public, error) from None
        finally:
            if line:
                await line.close()

    async def _collect(self, line: Line) -> list[bytes]:
        events: list[Event] = []
        raw: list[bytes] = []
        size, patience = 0, None
        while patience != 0:
            # Once the reply has ended, neither quiet nor a closed connection is a fault.
            with suppress(*(() if patience is None else (TimeoutError, ClosedError))):
                async with asyncio.timeout(patience):
                    events.append(await line.receive())
            if len(events) == len(raw):
                break
            raw.append(json.dumps(events[-1]).encode())
            size += len(raw[-1])
            if size > (limit := self.max_response_bytes):
                raise ItemError(f"the response is past the limit of {limit >> 20} MiB.")
            with reading(b"an event of the wrong shape"):
                patience = self.dialect.patience(events)
        return raw

    async def _open(self, server: Server, setup: bytes | Event, heartbeat: float | None) -> Line:
        if self._session is None:
            headers = {k: v for k, v in self._headers.items() if k != "Content-Type"}
            self._session = new_session(None, headers, self._handshake)
        try:
            socket = await self._session.ws_connect(
                server.at(self.dialect.path(server.url)),
                proxy=server.proxy,
                heartbeat=heartbeat,
                autoping=False,
                compress=0,
                max_msg_size=_MAX_MESSAGE_BYTES,
            )
        except (aiohttp.ClientError, OSError) as error:
            raise PassingError(self.redact(first_line(error))) from None
        line = Line(socket, self.redact)
        try:
            line.put(setup)
            with reading(b"an event of the wrong shape"):
                while not self.dialect.is_ready(await line.receive()):
                    pass
        except BaseException as error:
            await line.close()
            if isinstance(error, ClosedError):
                raise closure(server.public, error, setup=True) from None
            raise
        return line

    async def _handshake(
        self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """`ws_connect` would drop a refusal's body, and follow a redirect with the key."""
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
