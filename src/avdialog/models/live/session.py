"""The base class of live streams."""

import asyncio
import math
import time
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from avdialog.base.errors import InputError, ItemError
from avdialog.models.duplex import Chunk, Frame, Outlet, Session, Words
from avdialog.models.live.dialect import Dialect
from avdialog.models.live.line import ClosedError, Event, Line
from avdialog.models.live.refusals import LimitedError, closure
from avdialog.models.live.stalls import Unfinished
from avdialog.models.remote.codec import decode
from avdialog.models.remote.failures import PassingError, RateLimitError
from avdialog.models.silence import Unsilenced

CUT_OFF = "a response was cut off at the limit on tokens"
FILTERED = "a response was stopped by the server's filter"
UNFINISHED = "a response was still open at the end, so its tokens may not be counted"
SKIPPED = "ticks were skipped while a response was still open"
#: At the stream's end, the seconds for the server to answer a ping, and to finish a response.
PROBE_SECONDS, SETTLE_SECONDS = 5.0, 3.0
MAX_BLOCKED_SECONDS = 1.0
#: How long a response may stall, and how long one prompted on a tick may stay open.
_MAX_RESPONSE_SECONDS = 30.0
#: The name of a response that was asked for, until the server opens it.
PROMPTED = "(prompted)"
_POLL_SECONDS = 0.05


class LiveSession(Session):
    """One instance's stream: it sends media, passes output to the outlet and detects stalls.

    A subclass for each protocol implements the abstract methods.
    """

    def __init__(self, dialect: Dialect, line: Line, outlet: Outlet) -> None:
        self.dialect, self.line, self.outlet = dialect, line, outlet
        self.tick = dialect.settings.tick
        #: Set while no response is asked for or open.
        self.idle = asyncio.Event()
        self.idle.set()
        self.unfinished = Unfinished()
        #: Added to the message if the connection then closes.
        self.warning = ""
        self._next_tick = self.tick or math.inf
        #: When the last prompt went, and whether a tick has passed with it still open.
        self._asked_at, self._overdue = 0.0, False
        self._stall_limit = min(dialect.settings.timeout, _MAX_RESPONSE_SECONDS)
        self._error: Exception | None = None
        self._noted: set[str] = set()
        self._texts: dict[str, Unsilenced] = {}
        self._partial_sample: dict[str, bytes] = {}

    @abstractmethod
    def give(self, given: Chunk | Frame | Words) -> None:
        """Send one audio chunk, frame or text to the server."""

    @abstractmethod
    def prompt(self) -> None:
        """End the user's turn and ask for a response."""

    @abstractmethod
    def take(self, event: Event) -> None:
        """Handle one server event. An exception ends the session."""

    @abstractmethod
    def finish(self) -> None:
        """Tell the server that the input has ended."""

    async def send(self, given: Chunk | Frame | Words) -> None:
        if self.line.blocked > MAX_BLOCKED_SECONDS:
            self._fail(ItemError("the connection is not taking the media as fast as it plays."))
        self._check_stalls()
        if self._error:
            return
        self.give(given)
        if self.tick and given.time >= self._next_tick - 1e-6:
            self._next_tick = (math.floor(given.time / self.tick + 1e-6) + 1) * self.tick
            if self.idle.is_set():
                self.opened(PROMPTED)
                self._asked_at, self._overdue = given.time, False
                self.prompt()
            elif given.time - self._asked_at > (limit := self._stall_limit):
                self._fail(ItemError(f"a prompt had no response within {limit:g} s."))
            else:
                self._overdue = True
                self.note(SKIPPED)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Session]:
        """Read server events during the block. Then close the socket and raise the first error."""
        reader = asyncio.create_task(self._read())
        try:
            yield self
            if not self._error:
                await self._end(reader)
        finally:
            reader.cancel()
            await asyncio.wait([reader])
            await self.line.close()
        if self._error:
            raise self._error

    def play(self, response: str, encoded: str, rate: int) -> int:
        """Play base64 PCM and return its sample count. A sample split across messages is joined."""
        pcm = self._partial_sample.pop(response, b"") + decode(encoded)
        if len(pcm) % 2:
            pcm, self._partial_sample[response] = pcm[:-1], pcm[-1:]
        if pcm:
            self.outlet.play(response, pcm, rate)
        return len(pcm) // 2

    def write(self, response: str, text: str) -> None:
        """Pass text to the outlet. When polling on a tick, remove the silence marker."""
        if self.tick:
            text = self._texts.setdefault(response, Unsilenced()).add(text)
        if text:
            self.outlet.write(response, text)

    def opened(self, response: str) -> None:
        """Record that a response was requested or has started."""
        self.idle.clear()
        self.unfinished.advance(response)

    def responded(self) -> None:
        """Record that a response has ended, and flush any text that was held back."""
        self.unfinished.close(PROMPTED)
        while self._texts:
            response, text = self._texts.popitem()
            if rest := text.rest():
                self.outlet.write(response, rest)
        self.idle.set()

    def count(self, event: Event) -> None:
        """Report the tokens and cost in `event` to the outlet."""
        if usage := self.dialect.usage(event):
            prices = self.dialect.settings.prices
            self.outlet.used({**usage, "cost": prices.cost(usage)} if prices else usage)

    def note(self, text: str) -> None:
        """Report a note to the outlet, once per stream."""
        if text not in self._noted:
            self._noted.add(text)
            self.outlet.note(text)

    async def _end(self, reader: asyncio.Task[None]) -> None:
        """End the input and check the server, so that a stalled one is not scored as silent."""

        async def within(seconds: float, event: asyncio.Event) -> bool:
            waiter = asyncio.create_task(event.wait())
            try:
                await asyncio.wait([waiter, reader], timeout=seconds, return_when="FIRST_COMPLETED")
            finally:
                waiter.cancel()
            return event.is_set()

        end = time.monotonic()
        try:
            self.finish()
        except ItemError as error:
            self._fail(error)
            return
        if not await within(PROBE_SECONDS, self.line.probe()):
            self._fail(ItemError("the server had stopped answering before the end."))
        # Wait for the last transcript, which may trail the speech, and for the token usage.
        elif not await within(SETTLE_SECONDS, self.idle):
            if self._overdue:
                self._fail(ItemError("the server had stopped responding to prompts."))
            self.note(UNFINISHED)
        # A response that stalled before the end counts as merely slow if it resumes.
        while self.unfinished.quiet(end) and not self._error:
            self._check_stalls(end)
            await asyncio.sleep(_POLL_SECONDS)

    def _check_stalls(self, end: float | None = None) -> None:
        if self.unfinished.quiet(end) > self._stall_limit:
            self._fail(
                ItemError(f"a response opened, and then stalled for {self._stall_limit:g} s.")
            )

    async def _read(self) -> None:
        try:
            while True:
                event = await self.line.receive()
                try:
                    self.take(event)
                except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
                    shown = self.dialect.redact(str(event))[:120]
                    raise ItemError(f"the server sent a malformed event: {shown}") from None
        except ClosedError as closed:
            error = closure(self.dialect.server, closed)
            if isinstance(error, RateLimitError):
                error = LimitedError(error)
            early = ItemError(f"{error} before the end{self.warning}.")
            self._fail(error if isinstance(error, InputError | LimitedError) else early)
        except RateLimitError as error:
            self._fail(LimitedError(error))
        except PassingError as error:
            self._fail(ItemError(str(error)))
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if self._error is None:
            self._error = error
            self.outlet.fail(error)
