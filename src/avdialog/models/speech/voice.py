"""The interface that every speech engine offers."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from avdialog.media.sound import Sound

#: "words" is intelligible. "sounds" is too poor for the words to carry an item.
Fluency = Literal["words", "sounds"]


@dataclass(frozen=True)
class Example:
    """A reference clip for voice cloning, and its transcript."""

    wav: bytes = field(repr=False)
    text: str


class Voice(Protocol):
    """The interface of a TTS voice."""

    #: The most `utter` calls at work at once, to be set before the first. A local engine may
    #: allow fewer.
    concurrency: int

    @property
    def name(self) -> str:
        """The voice's name in a dataset's card and a run's signature."""

    @property
    def clones(self) -> bool:
        """Whether it can clone a voice, so that `utter` takes `like`."""

    @property
    def cacheable(self) -> bool:
        """Whether its name changes whenever its audio may, so that replies can be cached."""

    def fluency(self, lang: str) -> Fluency | None:
        """Return how well it speaks a language such as "en" or "zh", or None if it cannot."""

    def check_text(self, text: str, lang: str) -> None:
        """Raise `UnspeakableError` if the voice cannot say this text."""

    def speak(
        self,
        text: str,
        *,
        speaker: int = 0,
        pitch: float = 1.0,
        rate: float = 1.0,
        lang: str = "en",
    ) -> Sound:
        """Say `text`, at whatever sample rate the engine has. Any failure is an `InputError`.

        `speaker` wraps around the engine's speakers; where it has both, even numbers are men and
        odd numbers women. `pitch` and `rate` are ratios to the speaker's own, and an engine comes
        as near to them as it can. An engine with one speaker plays the others at other pitches.
        """

    async def utter(
        self,
        text: str,
        *,
        speaker: int = 0,
        pitch: float = 1.0,
        rate: float = 1.0,
        lang: str = "en",
        like: Example | None = None,
        keep: bool = True,
    ) -> Sound:
        """Say `text` asynchronously, in a run. Unspeakable text or a failure is an `ItemError`.

        The reference clip `like` replaces `speaker`. `keep` is false for a text that will not
        come again, so that a paid voice does not cache it.
        """

    async def close(self) -> None:
        """Release the threads and connections of `utter`."""
