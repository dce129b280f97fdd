"""Public base classes of plug-in models. A `python:` model needs only their interface."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, Literal


class TurnModel(ABC):
    """A model that replies to messages. The class is its own factory: `python:MODULE:CLASS`."""

    takes: Collection[str] = ("image", "audio", "video")
    #: Whether it answers in speech too.
    speaks: bool = False
    #: How many calls it may get at once.
    concurrency: int = 1
    #: The exceptions after which a call is made again, up to `retries` times, with back-off.
    retry_on: tuple[type[Exception], ...] = ()
    retries: int = 5

    @abstractmethod
    def __call__(self, messages: list[dict[str, Any]]) -> Any:
        """Return text, or a dict of `text`, `audio`, `sampling_rate` and `usage`. May be async."""


class DuplexModel(ABC):
    """A model that listens and speaks at once."""

    takes: Collection[str] = ("image", "audio", "video")
    #: The sample rate of its sound, and how many frames it gets a second.
    rate: int = 16_000
    fps: float = 1
    concurrency: int = 1
    #: "virtual" is faster, and right only if `step` returns all that it has to say by then.
    clock: Literal["real", "virtual", "charged"] = "real"

    @abstractmethod
    def start(self, instruction: str) -> Any:
        """Return one stream's object, whose `step(time, audio, frame)` returns any output."""
