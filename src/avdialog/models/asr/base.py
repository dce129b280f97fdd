"""The interface of speech recognition (ASR) models."""

from typing import Any, Protocol

from avdialog.media.sound import Sound


class Recogniser(Protocol):
    """The interface of an ASR model."""

    #: How many clips it works on at once, to be set before the first.
    concurrency: int
    #: False if a change of its weights cannot be detected, so that replies are not cached.
    cacheable: bool

    async def check(self) -> None:
        """Raise `InputError` if it cannot be reached."""

    async def transcribe(self, sound: Sound, lang: str | None = None) -> str:
        """Transcribe `sound` in the settings' `language`, else `lang`, else the detected one."""

    def facts(self) -> dict[str, Any]:
        """Return what affects transcripts and is known only once the model is loaded."""

    async def close(self) -> None: ...
