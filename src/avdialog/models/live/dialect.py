"""The interface that each live protocol implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from yarl import URL

from avdialog.base.errors import ItemError
from avdialog.media.images import encode_jpegs, load_image
from avdialog.media.wav import parse_wav
from avdialog.models.duplex import Outlet
from avdialog.models.live.exchange import Exchange
from avdialog.models.live.line import Event, Line
from avdialog.models.live.settings import LiveSettings
from avdialog.models.remote.body import Blob, Body
from avdialog.models.remote.codec import decode
from avdialog.models.remote.media import JPEG, WAV, Preparer
from avdialog.models.turn import Message, Reply, Request

if TYPE_CHECKING:
    from avdialog.models.live.session import LiveSession

#: The sample rate of every protocol's output speech, unless a message gives another.
SPEECH_RATE = 24_000
#: Text, mono 16-bit samples, or an image with its MIME type.
Piece = str | bytes | tuple[str, Blob]
_SLICE_SECONDS = 5


class Script(Body):
    """The messages of one turn, the setup first. `data` has one message per line."""

    def __init__(self, messages: list[Event], texts: list[str], notes: Sequence[str] = ()) -> None:
        super().__init__({"messages": messages}, texts, tuple(notes))
        #: Whether the server confirmed the audio. A cascade server counts no tokens for audio.
        self.heard = False

    @property
    def media(self) -> list[Blob]:
        return [blob for blob in super().media if not (self.heard and blob.audio_seconds)]

    @cached_property
    def data(self) -> bytes:
        return b"\n".join(Body(message, []).data for message in self.fields["messages"])


class Dialect(ABC):
    """A live protocol: how to build its messages and parse its events."""

    #: The sample rate of input audio.
    rate: ClassVar[int]

    def __init__(self, settings: LiveSettings, server: str, redact: Callable[[str], str]) -> None:
        self.settings = settings
        #: For error messages: the server's public URL, and the function that redacts keys.
        self.server, self.redact = server, redact
        self.media = Preparer(settings.model_copy(update={"sample_rate": self.rate, "mono": True}))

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
    def session(self, line: Line, outlet: Outlet) -> "LiveSession":
        """Create the session that runs a stream on an open socket."""

    @abstractmethod
    def script(self, request: Request, speak: bool) -> Script:
        """Build one turn's messages. Raise `ItemError` if the protocol cannot carry the request."""

    @abstractmethod
    def patience(self, events: Sequence[Event]) -> float | None:
        """Return the seconds to wait for late events, or None if the reply has not ended."""

    @abstractmethod
    def reply(self, events: Sequence[Event]) -> Reply:
        """Parse a finished turn's events into a reply."""

    @abstractmethod
    def usage(self, event: Event) -> dict[str, float]:
        """Return the token counts that `event` reports, if any."""

    async def converse(self, exchange: Exchange, messages: list[bytes]) -> None:
        """Send the messages that follow a turn's setup, and receive until the reply is complete."""
        exchange.ask(messages)
        patience = None
        while patience != 0:
            if await exchange.next(patience, ended=patience is not None) is None:
                return
            patience = self.patience(exchange.events)

    def answered_by(self, events: Sequence[Event]) -> str:
        """Return the model name that the server gives in `events`, or ""."""
        return ""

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

    def pieces(self, message: Message, images: Sequence[str] = (JPEG,)) -> Iterator[Piece]:
        """Yield a message as text, PCM and images. Image types not in `images` become JPEG.

        A video is timestamped frames, then its audio.
        """
        for part in filter(None, message.parts):
            for piece in self.media.pieces(part):
                if isinstance(piece, str) or piece[0] in images:
                    yield piece
                elif piece[0] == WAV:
                    yield bytes(parse_wav(decode(piece[1].base64.decode())).body)
                elif not isinstance(part, str):
                    (jpeg,) = encode_jpegs([load_image(part.file, self.settings.max_side)])
                    yield JPEG, Blob.of(jpeg, images=1)

    def slices(self, pcm: bytes) -> Iterator[Blob]:
        """Split PCM into chunks that fit any server's message size limit."""
        step = 2 * self.rate * _SLICE_SECONDS
        for start in range(0, len(pcm), step):
            yield self.sound(pcm[start : start + step])

    def sound(self, pcm: bytes) -> Blob:
        """Encode PCM at this protocol's sample rate."""
        return Blob.of(pcm, audio_seconds=len(pcm) / (2 * self.rate))


def stated(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def counted(**counts: Any) -> dict[str, float]:
    return {name: int(count) for name, count in counts.items() if count}


def text_in(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value
