"""The duplex model interface: timed chunks in, timed speech out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from avdialog.models.turn import Kind


@dataclass(frozen=True)
class Chunk:
    """Mono 16-bit samples at the model's `rate`. `time` is when the last of them was heard."""

    time: float
    pcm: bytes


@dataclass(frozen=True)
class Frame:
    """The video frame on screen at `time`."""

    time: float
    jpeg: bytes


@dataclass(frozen=True)
class Words:
    """Transcript text spoken up to `time`, for a model that takes no audio."""

    time: float
    text: str


class Outlet(Protocol):
    """The receiver to which a session passes the model's output as soon as it arrives.

    `response` is any name that tells one response from the next.
    """

    def play(self, response: str, pcm: bytes, rate: int) -> None:
        """Queue mono 16-bit speech behind whatever is still playing."""

    def caption(self, response: str, text: str) -> None:
        """Add to the transcript of a response's speech."""

    def write(self, response: str, text: str) -> None:
        """Add to a response that is text alone."""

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
class TimedOutlet(Outlet, Protocol):
    """An output sink that also takes text with a stated duration, for baselines."""

    def say(self, response: str, text: str, seconds: float) -> None:
        """Add a text response that takes `seconds` to say."""


class Session(ABC):
    """One instance's connection. On a real clock, `send` must not wait for the model."""

    #: The model that the server says answers, or "" if it does not say.
    answered_by = ""

    @abstractmethod
    async def send(self, event: Chunk | Frame | Words) -> None:
        """Send the next audio chunk, video frame or transcript text to the model."""


class DuplexModel(ABC):
    """Base class of adapters for models that listen and speak at once."""

    #: The media that it takes: "audio", "video" or both.
    takes: frozenset[Kind] = frozenset({"audio", "video"})
    #: The sample rate of its chunks, and how many frames it gets a second.
    rate: int = 16_000
    fps: float = 1.0
    #: Frames are scaled down to this longest side.
    max_side: int | None = None
    #: Whether it may run on a virtual clock. It then answers before `send` returns.
    virtual: bool = False
    #: What makes it speak, for the signature: one word such as "server_vad@500ms".
    trigger: str

    @abstractmethod
    def session(self, instruction: str, outlet: Outlet) -> AbstractAsyncContextManager[Session]:
        """Open a session. The clock starts on entry, once the model has acknowledged its set-up.

        Leaving it raises `ItemError` if the connection did not last to the end.
        """
