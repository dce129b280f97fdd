"""Base classes of model adapters, turn-based and duplex, and the messages that they exchange."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, runtime_checkable

from avdialog.base.errors import InputError, ItemError, first_line
from avdialog.media.files import MediaFile
from avdialog.scoring.replies import extract_answer

MediaKind = Literal["image", "audio", "video"]
ALL_KINDS: frozenset[MediaKind] = frozenset({"image", "audio", "video"})
SOUND: frozenset[MediaKind] = frozenset({"audio"})
PICTURES: frozenset[MediaKind] = frozenset({"image", "video"})
#: What `--drop` removes. Without "video" a model sees nothing, stills included.
DROPS: dict[str, frozenset[MediaKind]] = {"audio": SOUND, "video": PICTURES}

AUDIO_CUT = "audio was longer than the model takes, so its end was cut"
MEDIA_IGNORED = "the server counted too few tokens to have read the media; see `avdialog doctor`"
#: The notes which mean that part of the input was cut or ignored.
TRUNCATION_NOTES: frozenset[str] = frozenset({AUDIO_CUT, MEDIA_IGNORED})


@dataclass(frozen=True)
class Capabilities:
    """What a model takes and gives. Its settings state them, and loading may narrow them once."""

    #: The media that it can take. "video" is the picture; the soundtrack is "audio".
    takes: frozenset[MediaKind] = ALL_KINDS
    #: Whether it answers in speech when a request asks for that.
    speaks: bool = False
    #: Whether it has a duplex adapter. Otherwise it is polled in a stream.
    streams: bool = False
    #: False for a baseline, which answers without opening any file.
    reads_media: bool = True
    #: Whether its settings state a rate limit, so that requests wait in a queue of ours.
    rate_limited: bool = False
    #: The media that `--drop` removed.
    dropped: frozenset[MediaKind] = frozenset()

    def after_drop(self, drop: str | None) -> "Capabilities":
        """Return the capabilities that `--drop` leaves.

        >>> Capabilities().after_drop("video").takes
        frozenset({'audio'})
        """
        return replace(self, takes=self.takes - DROPS[drop], dropped=DROPS[drop]) if drop else self

    def in_cascade(
        self, captioner: "Capabilities | None", *, recogniser: bool, voice: bool
    ) -> "Capabilities":
        """Return the capabilities of a cascade in which this model answers."""
        takes = self.takes | SOUND if recogniser else self.takes
        return Capabilities(
            takes=(takes - PICTURES) | (captioner.takes & PICTURES) if captioner else takes,
            speaks=voice or self.speaks,
            rate_limited=self.rate_limited or bool(captioner and captioner.rate_limited),
        )


# The turn model interface: messages in, a reply out.


@dataclass(frozen=True)
class Attachment:
    """One media file in a message."""

    kind: MediaKind
    file: MediaFile
    #: For a video: whether its soundtrack goes to the model.
    sound: bool = True
    #: For a video: whether the question has no meaning without a soundtrack.
    needs_sound: bool = False


@dataclass(frozen=True)
class Message:
    """One chat message, made of text and media parts."""

    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Attachment, ...]


def texts_of(messages: Sequence[Message]) -> list[str]:
    """Return each message's text, without its media."""
    return ["".join(part for part in each.parts if isinstance(part, str)) for each in messages]


@dataclass(frozen=True)
class Reply:
    """A model's reply. `text` is passed in raw, and is stripped to the answer itself.

    `usage` may hold `input_tokens`, their parts `audio_input_tokens` and `cached_input_tokens`,
    `output_tokens`, and `cost`; or `cached`, for a reply from our own cache.
    """

    text: str
    refused: bool = False
    cut_off: bool = False
    thinking: str = ""
    usage: Mapping[str, float] = field(default_factory=dict)
    #: Notes for the report about this request, such as a video that had no sound.
    notes: tuple[str, ...] = ()
    #: The reply's speech, as a 16-bit WAV file. `text` is empty if it answered in speech alone.
    speech: bytes | None = field(default=None, repr=False)
    #: The model that the server says answered, or "" if it does not say.
    answered_by: str = ""
    #: The model that captioned, in a cascade. A cache hit or a judge journals no caption stages.
    captioned_by: str = ""
    #: The kinds of media that were sent, but that the server's token counts leave no room for.
    ignored: tuple[MediaKind, ...] = ()
    #: Seconds of the call that went on queues, back-off and failed attempts.
    waited: float = field(default=0.0, compare=False)
    #: The raw text, if it differs from `text`, and what was removed from it.
    raw: str = ""
    removed: tuple[str, ...] = ()
    #: A cascade's transcripts and captions, by stage: `hear-N` and `see-N`.
    perceived: Mapping[str, str] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if not self.raw and (own := extract_answer(self.text)).text != self.text:
            changes = {"raw": self.text, "text": own.text, "removed": own.removed}
            vars(self).update(changes, thinking=self.thinking or own.thinking)


StageCall = Callable[[], Awaitable[Reply]]


async def _run_unjournalled(name: str, work: StageCall) -> Reply:
    return await work()


@dataclass(frozen=True)
class Request:
    """The messages for one model call, and how the reply is wanted."""

    messages: tuple[Message, ...]
    #: Tells trials of the same messages apart, so that a cache does not answer one with another.
    variant: str = ""
    #: Runs a cascade's named stage, or returns its reply from the journal.
    stage: Callable[[str, StageCall], Awaitable[Reply]] = _run_unjournalled
    #: A well-formed random reply to this request, for the baseline.
    guess: Callable[[], str] | None = None
    #: Whether the reply is wanted in speech as well, of a model that `speaks`.
    speak: bool = False
    #: The language of the conversation, such as "zh", for a cascade's voice.
    lang: str = "en"
    #: A JSON Schema for the reply, used where the server can enforce one. The prompt says it too.
    schema: Mapping[str, Any] | None = None
    #: Gets the reply so far, as it is written, from any thread. Only some models call it.
    on_partial: Callable[[Reply], None] | None = None


@contextmanager
def as_item_error(model: str) -> Iterator[None]:
    """Raise any unforeseen exception of a local model as an `ItemError` that names the model."""
    try:
        yield
    except (InputError, ItemError):
        raise
    except Exception as error:
        raise ItemError(f"{model} failed: {first_line(error)}") from error


class ModelAdapter(ABC):
    """Base class of turn model adapters, for a model under test, a judge or a cascade stage.

    `reply` raises `ItemError` when one request failed, and `InputError` when no request can work.
    """

    #: How many requests it works on at once. `--concurrency` sets it before the first request.
    concurrency: int = 1
    #: The server that it is reached at, without credentials.
    endpoint: str | None = None
    #: A hash of the user's code behind it. After an edit, a run resumes but the cache misses.
    code: str | None = None
    #: False if a change of its weights cannot be detected, so that replies are not cached.
    cacheable: bool = True
    #: Whether we run its weights, so that a request is free and cancelling it stops the work.
    is_local: bool = False

    def __init__(self, capabilities: Capabilities) -> None:
        self._capabilities = capabilities

    @property
    def capabilities(self) -> Capabilities:
        """The model's own capabilities. Those left after `--drop` are in the `RunContext`."""
        return self._capabilities

    @property
    def takes(self) -> frozenset[MediaKind]:
        return self._capabilities.takes

    @property
    def window(self) -> int:
        """The number of requests to submit at once, so that it can prepare some ahead."""
        return self.concurrency

    async def check(self) -> None:  # noqa: B027 - a local model is checked by loading it
        """Raise `InputError` if the model cannot be reached. This costs nothing."""

    @abstractmethod
    async def reply(self, request: Request) -> Reply:
        """Send one request to the model, and return its reply."""

    def duplex(self) -> "DuplexAdapter | None":
        """Return the duplex adapter, or None for a model that must be polled in a stream."""
        return None

    def facts(self) -> dict[str, Any]:
        """Return what is known only once loaded and affects replies, such as the revision."""
        return {}

    async def close(self) -> None:  # noqa: B027 - most models hold nothing
        """Release connections and threads."""


# The duplex model interface: timed chunks in, timed speech out.


@dataclass(frozen=True)
class AudioChunk:
    """Mono 16-bit samples at the model's `rate`. `time` is when the last of them was heard."""

    time: float
    pcm: bytes


@dataclass(frozen=True)
class TimedFrame:
    """The video frame on screen at `time`."""

    time: float
    jpeg: bytes


@dataclass(frozen=True)
class TimedText:
    """Transcript text spoken up to `time`, for a model that takes no audio."""

    time: float
    text: str


StreamInput = AudioChunk | TimedFrame | TimedText
ClockName = Literal["real", "virtual", "charged"]


class OutputSink(Protocol):
    """The receiver to which a session passes the model's output as soon as it arrives.

    `response` is any name that tells one response from the next.
    """

    #: Whether time goes on between two calls of `send`, so that work may run beside them.
    is_real_time: bool
    #: Whether an agent's sentences are one answer, each said when the last is over.
    queues_text: bool

    def queued(self) -> float:
        """Return the seconds of speech that are still to be played."""

    def play(self, response: str, pcm: bytes, rate: int) -> None:
        """Queue mono 16-bit speech behind whatever is still playing."""

    def caption(self, response: str, text: str) -> None:
        """Add to the transcript of a response's speech."""

    def write(self, response: str, text: str) -> None:
        """Add to a response that is text alone."""

    def gather(self, responses: Sequence[str]) -> None:
        """Move the text of responses that have no sound to the front of the last one's."""

    def separate_pieces(self, response: str) -> None:
        """Put a space after each piece of a response's text, once all of it has come."""

    def interrupt(self) -> Mapping[str, float]:
        """Stop now, and drop whatever comes later of the responses that had begun.

        Returns the seconds that were played of each response whose speech was cut short.
        """

    def used(self, usage: Mapping[str, float]) -> None:
        """Add to the instance's tokens and cost."""

    def note(self, text: str) -> None:
        """Add a note about this instance to the report."""

    def fail(self, error: Exception) -> None:
        """End the instance with an `ItemError`, or the run with an `InputError`."""


@runtime_checkable
class TimedOutputSink(OutputSink, Protocol):
    """An output sink that also takes text with a stated duration, for baselines."""

    def say(self, response: str, text: str, seconds: float) -> None:
        """Add a text response that takes `seconds` to say."""


class DuplexSession(ABC):
    """One instance's connection. On a real clock, `send` must not wait for the model."""

    #: The model that the server says answers, or "" if it does not say.
    answered_by = ""
    #: A voice agent's transcripts and captions in order, each after its stage, `hear` or `see`.
    perceived: Sequence[tuple[str, str]] = ()

    @abstractmethod
    async def send(self, event: StreamInput) -> None:
        """Send the next audio chunk, video frame or transcript text to the model."""


#: The trigger of a user's own duplex model, which decides for itself when to speak.
OWN_TRIGGER = "own"


class DuplexAdapter(ABC):
    """Base class of adapters for models that listen and speak at once."""

    #: The media that it takes: "audio", "video" or both.
    takes: frozenset[MediaKind] = frozenset({"audio", "video"})
    #: The sample rate of its chunks, and how many frames it gets a second.
    rate: int = 16_000
    fps: float = 1.0
    #: Frames are scaled down to this longest side.
    max_side: int | None = None
    #: Whether it may run on a virtual clock. It then answers before `send` returns.
    virtual: bool = False
    #: The clock that it gets unless `--set` names one.
    clock: ClockName = "real"
    #: Whether its streams may be charged for.
    is_paid: bool = False
    #: Whether it makes requests that are each charged by themselves, so `used` only records them.
    pays_by_request: bool = False
    #: What makes it speak, for the signature: one word such as "server_vad@500ms".
    trigger: str

    @abstractmethod
    def session(
        self, instruction: str, sink: OutputSink
    ) -> AbstractAsyncContextManager[DuplexSession]:
        """Open a session. The clock starts on entry, once the model has acknowledged its set-up.

        Leaving it raises `ItemError` if the connection did not last to the end.
        """
