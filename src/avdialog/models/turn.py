"""The turn model interface: messages in, a reply out."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from avdialog.media.files import MediaFile
from avdialog.scoring.replies import own_answer

if TYPE_CHECKING:
    from avdialog.models.duplex import DuplexModel

Kind = Literal["image", "audio", "video"]
ALL_KINDS: frozenset[Kind] = frozenset({"image", "audio", "video"})


@dataclass(frozen=True)
class Attachment:
    """One media file in a message."""

    kind: Kind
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
    ignored: tuple[Kind, ...] = ()
    #: Seconds of the call that went on queues, back-off and failed attempts.
    waited: float = field(default=0.0, compare=False)
    #: The raw text, if it differs from `text`, and what was removed from it.
    raw: str = ""
    removed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.raw and (own := own_answer(self.text)).text != self.text:
            changes = {"raw": self.text, "text": own.text, "removed": own.removed}
            vars(self).update(changes, thinking=self.thinking or own.thinking)


Work = Callable[[], Awaitable[Reply]]


async def _run_unjournalled(name: str, work: Work) -> Reply:
    return await work()


@dataclass(frozen=True)
class Request:
    """The messages for one model call, and how the reply is wanted."""

    messages: tuple[Message, ...]
    #: Tells trials of the same messages apart, so that a cache does not answer one with another.
    variant: str = ""
    #: Runs a cascade's named stage, or returns its reply from the journal.
    stage: Callable[[str, Work], Awaitable[Reply]] = _run_unjournalled
    #: A well-formed random reply to this request, for the baseline.
    guess: Callable[[], str] | None = None
    #: Whether the reply is wanted in speech as well, of a model that `speaks`.
    speak: bool = False
    #: The language of the conversation, such as "zh", for a cascade's voice.
    lang: str = "en"
    #: A JSON Schema for the reply, used where the server can enforce one. The prompt says it too.
    schema: Mapping[str, Any] | None = None


class TurnModel(ABC):
    """Base class of turn model adapters, for a model under test, a judge or a cascade stage.

    `reply` raises `ItemError` when one request failed, and `InputError` when no request can work.
    """

    #: The media that it can take. "video" is the picture; the soundtrack is "audio".
    takes: frozenset[Kind] = ALL_KINDS
    #: The media that `--drop` removed from `takes`.
    dropped: frozenset[Kind] = frozenset()
    #: Whether it answers in speech when a request asks for that.
    speaks: bool = False
    #: How many requests it works on at once. `--concurrency` sets it before the first request.
    concurrency: int = 1
    #: Whether its settings state a rate limit, so that requests wait in a queue of ours.
    paced: bool = False
    #: False for a baseline, which answers without opening any file.
    reads_media: bool = True
    #: The server that it is reached at, without credentials.
    endpoint: str | None = None
    #: A hash of the user's code behind it. After an edit, a run resumes but the cache misses.
    code: str | None = None
    #: False if a change of its weights cannot be detected, so that replies are not cached.
    cacheable: bool = True

    @property
    def window(self) -> int:
        """The number of requests to submit at once, so that it can prepare some ahead."""
        return self.concurrency

    async def check(self) -> None:  # noqa: B027 - a local model is checked by loading it
        """Raise `InputError` if the model cannot be reached. This costs nothing."""

    @abstractmethod
    async def reply(self, request: Request) -> Reply:
        """Send one request to the model, and return its reply."""

    def duplex(self) -> "DuplexModel | None":
        """Return the duplex adapter, or None for a model that must be polled in a stream."""
        return None

    def facts(self) -> dict[str, Any]:
        """Return what is known only once loaded and affects replies, such as the revision."""
        return {}

    async def close(self) -> None:  # noqa: B027 - most models hold nothing
        """Release connections and threads."""
