"""The public shapes of a `python:` model. Any object of the same shape will do as well."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any


class TurnModel(ABC):
    """Messages in, a reply out. The class is its own factory: `python:MODULE:CLASS`."""

    takes: Collection[str] = ("image", "audio", "video")
    #: Whether it answers in speech too.
    speaks: bool = False
    #: How many calls it may get at once.
    concurrency: int = 1

    @abstractmethod
    def __call__(self, messages: list[dict[str, Any]]) -> Any:
        """Text, or a dict of `text`, `audio` and `sampling_rate`. It may be async."""


class DuplexModel(ABC):
    """One that listens and speaks at once."""

    takes: Collection[str] = ("image", "audio", "video")
    #: The sample rate of its sound, and how many frames it gets a second.
    rate: int = 16_000
    fps: float = 1
    concurrency: int = 1

    @abstractmethod
    def start(self, instruction: str) -> Any:
        """One stream's object, whose `step(time, audio, frame)` gives what to say, if anything."""
