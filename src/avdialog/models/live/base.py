"""Base classes that each live protocol implements: `Dialect`, and `LiveSession` for streams."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, Self

from yarl import URL

from avdialog.base.errors import InputError, ItemError
from avdialog.media.images import encode_jpeg, load_image
from avdialog.media.wav import parse_wav
from avdialog.models.base import (
    DuplexSession,
    Message,
    OutputSink,
    Reply,
    Request,
    StreamInput,
)
from avdialog.models.http.body import JPEG, WAV, MediaBlob, RequestBody, decode_base64
from avdialog.models.http.errors import RateLimitError, RetryableError
from avdialog.models.http.media_encoder import MediaEncoder
from avdialog.models.live.connection import (
    Event,
    LiveSocket,
    SocketClosedError,
    StreamLimitError,
    TurnExchange,
    close_error,
)
from avdialog.models.live.settings import LiveSettings
from avdialog.models.silent_token import SilentTokenFilter

#: The sample rate of every protocol's output speech, unless a message gives another.
SPEECH_RATE = 24_000
#: Text, mono 16-bit samples, or an image with its MIME type.
LivePiece = str | bytes | tuple[str, MediaBlob]
_SLICE_SECONDS = 5

#: Output that paused for less than this before the stream's end may be between two deltas.
GAP_SECONDS = 1.0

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


class TurnScript(RequestBody):
    """The messages of one turn, the setup first. `data` has one message per line."""

    def __init__(self, messages: list[Event], texts: list[str], notes: Sequence[str] = ()) -> None:
        super().__init__({"messages": messages}, texts, tuple(notes))
        #: Whether the server confirmed the audio. A cascade server counts no tokens for audio.
        self.heard = False

    @property
    def media(self) -> list[MediaBlob]:
        return [blob for blob in super().media if not (self.heard and blob.audio_seconds)]

    @cached_property
    def data(self) -> bytes:
        return b"\n".join(RequestBody(message, []).data for message in self.fields["messages"])


class Dialect(ABC):
    """A live protocol: how to build its messages and parse its events."""

    #: The sample rate of input audio.
    rate: int

    def __init__(self, settings: LiveSettings, server: str, redact: Callable[[str], str]) -> None:
        self.settings = settings
        #: For error messages: the server's public URL, and the function that redacts keys.
        self.server, self.redact = server, redact
        self.media = MediaEncoder(
            settings.model_copy(update={"sample_rate": self.rate, "mono": True})
        )

    @abstractmethod
    def path(self, base: URL) -> str:
        """Return the WebSocket's path, in the form that `Server.at` takes."""

    @abstractmethod
    def stream_setup(self, instructions: str) -> Event:
        """Return the first message of a stream."""

    @abstractmethod
    def is_ready(self, event: Event) -> bool:
        """Return whether `event` acknowledges the setup."""

    @abstractmethod
    def session(self, socket: LiveSocket, sink: OutputSink) -> "LiveSession":
        """Create the session that runs a stream on an open socket."""

    @abstractmethod
    def script(self, request: Request, speak: bool) -> TurnScript:
        """Build one turn's messages. Raise `ItemError` if the protocol cannot carry the request."""

    @abstractmethod
    def wait_seconds(self, events: Sequence[Event]) -> float | None:
        """Return the seconds to wait for late events, or None if the reply has not ended."""

    @abstractmethod
    def reply(self, events: Sequence[Event]) -> Reply:
        """Parse a finished turn's events into a reply."""

    @abstractmethod
    def usage(self, event: Event) -> dict[str, float]:
        """Return the token counts that `event` reports, if any."""

    async def run_turn(self, exchange: TurnExchange, messages: list[bytes]) -> None:
        """Send the messages that follow a turn's setup, and receive until the reply is complete."""
        exchange.ask(messages)
        wait_seconds = None
        while wait_seconds != 0:
            if await exchange.next(wait_seconds, ended=wait_seconds is not None) is None:
                return
            wait_seconds = self.wait_seconds(exchange.events)

    def answered_by(self, events: Sequence[Event]) -> str:
        """Return the model name that the server gives in `events`, or ""."""
        return ""

    def facts(self) -> dict[str, Any]:
        """Return what affects replies and is not in the settings, such as a file's digest."""
        return {}

    def has_heard(self, events: Sequence[Event]) -> bool:
        """Return whether a turn's events show that the server received its audio."""
        return False

    def instructions(self, *more: str) -> str:
        """Join the instructions in the settings with `more`."""
        return "\n\n".join(filter(None, (self.settings.instructions, *more)))

    def turns(self, request: Request) -> tuple[str, list[Message]]:
        """Split a request into its instructions and its user and assistant messages."""
        system = [self.text_of(each) for each in request.messages if each.role == "system"]
        return self.instructions(*system), [m for m in request.messages if m.role != "system"]

    def text_of(self, message: Message) -> str:
        """Return a message's text. Raise `ItemError` if it holds media."""
        if not all(isinstance(part, str) for part in message.parts):
            raise ItemError(f"{self.settings.model} takes no media in a {message.role} message.")
        return "".join(map(str, message.parts))

    def pieces(self, message: Message, images: Sequence[str] = (JPEG,)) -> Iterator[LivePiece]:
        """Yield a message as text, PCM and images. Image types not in `images` become JPEG.

        A video is timestamped frames, then its audio.
        """
        for part in filter(None, message.parts):
            for piece in self.media.pieces(part, []):
                if isinstance(piece, str) or piece[0] in images:
                    yield piece
                elif piece[0] == WAV:
                    yield bytes(parse_wav(decode_base64(bytes(piece[1].base64).decode())).body)
                elif not isinstance(part, str):
                    jpeg = encode_jpeg(load_image(part.file, self.settings.max_side))
                    yield JPEG, MediaBlob.of(jpeg, images=1)

    def slices(self, pcm: bytes) -> Iterator[MediaBlob]:
        """Split PCM into chunks that fit any server's message size limit."""
        step = 2 * self.rate * _SLICE_SECONDS
        for start in range(0, len(pcm), step):
            yield self.sound(pcm[start : start + step])

    def sound(self, pcm: bytes) -> MediaBlob:
        """Encode PCM at this protocol's sample rate."""
        return MediaBlob.of(pcm, audio_seconds=len(pcm) / (2 * self.rate))


def require_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


class StallTracker:
    """Tracks the open responses of a stream, and when each last made progress."""

    def __init__(self, gap: float | None = None) -> None:
        #: The longest usual pause between two outputs.
        self._gap = gap or GAP_SECONDS
        #: When each response last progressed. Speech progresses for as long as it plays.
        self._progress_at: dict[str, float] = {}
        self._begun: set[str] = set()
        self._playing_until = 0.0

    def advance(self, name: str, *, output: bool = False, seconds: float = 0.0) -> None:
        """Record that a response opened or progressed, perhaps with `output` lasting `seconds`."""
        progress_at = time.monotonic()
        if seconds:
            progress_at = self._playing_until = max(progress_at, self._playing_until) + seconds
        self._progress_at[name] = max(progress_at, self._progress_at.get(name, 0))
        if output:
            self._begun.add(name)

    def close(self, *names: str) -> None:
        for name in names:
            self._progress_at.pop(name, None)
            self._begun.discard(name)

    def clear(self) -> None:
        self.close(*self._progress_at)

    def stop_playing(self) -> None:
        """Record an interruption, after which queued speech no longer counts as progress."""
        now = self._playing_until = time.monotonic()
        self._progress_at = {
            name: min(progress_at, now) for name, progress_at in self._progress_at.items()
        }

    def quiet(self, end: float | None = None) -> float:
        """Return the longest time for which an open response has made no progress, or 0.

        Given the stream's `end`, skip responses that were progressing then or have progressed
        since.
        """
        stalled = (
            progress_at
            for name, progress_at in self._progress_at.items()
            if end is None or progress_at < end - (self._gap if name in self._begun else 0)
        )
        now = time.monotonic()
        return now - min([now, *stalled])


class LiveSession(DuplexSession):
    """One instance's stream: it sends media, passes output to the sink and detects stalls.

    A subclass for each protocol implements the abstract methods.
    """

    #: The error for a stall, given its seconds.
    STALLED = "a response opened, and then stalled for {:g} s."

    def __init__(self, dialect: Dialect, socket: LiveSocket, sink: OutputSink) -> None:
        self.dialect, self.socket, self.sink = dialect, socket, sink
        self.tick = dialect.settings.tick
        #: Set while no response is asked for or open.
        self.idle = asyncio.Event()
        self.idle.set()
        self.stalls = StallTracker()
        #: Added to the message if the connection then closes.
        self.warning = ""
        self._next_tick = self.tick or math.inf
        #: When the last prompt went, and whether a tick has passed with it still open.
        self._asked_at, self._overdue = 0.0, False
        self._stall_limit = min(dialect.settings.timeout, _MAX_RESPONSE_SECONDS)
        self._error: Exception | None = None
        self._noted: set[str] = set()
        self._texts: dict[str, SilentTokenFilter] = {}
        self._partial_sample: dict[str, bytes] = {}

    @abstractmethod
    def send_input(self, given: StreamInput) -> None:
        """Send one audio chunk, frame or text to the server."""

    @abstractmethod
    def prompt(self) -> None:
        """End the user's turn and ask for a response."""

    @abstractmethod
    def handle_event(self, event: Event) -> None:
        """Handle one server event. An exception ends the session."""

    @abstractmethod
    def finish(self) -> None:
        """Tell the server that the input has ended."""

    def begin(self, events: Sequence[Event]) -> None:
        """Read the events up to the acknowledgement of the setup."""
        self.answered_by = self.dialect.answered_by(events)

    def probe(self) -> asyncio.Event:
        """Return an event that is set once the server has read all that was sent."""
        return self.socket.probe()

    async def close(self) -> None:
        """Close the connection. No other task reads it by then."""
        await self.socket.close()

    async def send(self, given: StreamInput) -> None:
        if self.socket.blocked > MAX_BLOCKED_SECONDS:
            self._fail(ItemError("the connection is not taking the media as fast as it plays."))
        self._check_stalls()
        if self._error:
            return
        self.send_input(given)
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
    async def running(self) -> AsyncIterator[Self]:
        """Read server events during the block. Then close the socket and raise the first error."""
        reader = asyncio.create_task(self._read())
        try:
            yield self
            if not self._error:
                await self._end(reader)
        finally:
            reader.cancel()
            await asyncio.wait([reader])
            await self.close()
        if self._error:
            raise self._error

    def play(self, response: str, encoded: str, rate: int) -> int:
        """Play base64 PCM and return its sample count. A sample split across messages is joined."""
        pcm = self._partial_sample.pop(response, b"") + decode_base64(encoded)
        if len(pcm) % 2:
            pcm, self._partial_sample[response] = pcm[:-1], pcm[-1:]
        if pcm:
            self.sink.play(response, pcm, rate)
        return len(pcm) // 2

    def write(self, response: str, text: str) -> None:
        """Pass text to the sink. When polling on a tick, remove the silence marker."""
        if self.tick:
            text = self._texts.setdefault(response, SilentTokenFilter()).add(text)
        if text:
            self.sink.write(response, text)

    def opened(self, response: str) -> None:
        """Record that a response was requested or has started."""
        self.idle.clear()
        self.stalls.advance(response)

    def responded(self) -> None:
        """Record that a response has ended, and flush any text that was held back."""
        self.stalls.close(PROMPTED)
        while self._texts:
            response, text = self._texts.popitem()
            if rest := text.rest():
                self.sink.write(response, rest)
        self.idle.set()

    def count(self, event: Event) -> None:
        """Report the tokens and cost in `event` to the sink."""
        if usage := self.dialect.usage(event):
            prices = self.dialect.settings.prices
            self.sink.used({**usage, "cost": prices.cost(usage)} if prices else usage)

    def note(self, text: str) -> None:
        """Report a note to the sink, once per stream."""
        if text not in self._noted:
            self._noted.add(text)
            self.sink.note(text)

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
        if not await within(PROBE_SECONDS, self.probe()):
            self._fail(ItemError("the server had stopped answering before the end."))
        # Wait for the last transcript, which may trail the speech, and for the token usage.
        elif not await within(SETTLE_SECONDS, self.idle):
            if self._overdue:
                self._fail(ItemError("the server had stopped responding to prompts."))
            self.note(UNFINISHED)
        # A response that stalled before the end counts as merely slow if it resumes.
        while self.stalls.quiet(end) and not self._error:
            self._check_stalls(end)
            await asyncio.sleep(_POLL_SECONDS)

    def _check_stalls(self, end: float | None = None) -> None:
        if self.stalls.quiet(end) > self._stall_limit:
            self._fail(ItemError(self.STALLED.format(self._stall_limit)))

    async def _read(self) -> None:
        try:
            while True:
                event = await self.socket.receive()
                try:
                    self.handle_event(event)
                except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
                    shown = self.dialect.redact(str(event))[:120]
                    raise ItemError(f"the server sent a malformed event: {shown}") from None
        except SocketClosedError as closed:
            error = close_error(self.dialect.server, closed)
            if isinstance(error, RateLimitError):
                error = StreamLimitError(error)
            early = ItemError(f"{error} before the end{self.warning}.")
            self._fail(error if isinstance(error, InputError | StreamLimitError) else early)
        except RateLimitError as error:
            self._fail(StreamLimitError(error))
        except RetryableError as error:
            self._fail(ItemError(str(error)))
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if self._error is None:
            self._error = error
            self.sink.fail(error)
