"""The interface of ASR models, and the adapter of those that other packages register."""

import math
from typing import Any, Protocol

from avdialog.base.errors import ItemError
from avdialog.media.sound import Sound
from avdialog.models.forecast import SpeechBill
from avdialog.models.python.calls import UserObject
from avdialog.models.python.factory import code_hash, make_object, stated_revision
from avdialog.models.settings import PluginRecogniserSettings


class Recogniser(Protocol):
    """The interface of an ASR model."""

    #: How many clips it works on at once, to be set before the first.
    concurrency: int
    #: False if a change of its weights cannot be detected, so that replies are not cached.
    cacheable: bool
    #: Whether we run its weights, so that a clip is free and cancelling it stops the work.
    is_local: bool

    async def check(self) -> None:
        """Raise `InputError` if it cannot be reached."""

    async def transcribe(self, sound: Sound, lang: str | None = None) -> str:
        """Transcribe `sound` in the settings' `language`, else `lang`, else the detected one."""

    def facts(self) -> dict[str, Any]:
        """Return what affects transcripts and is known only once the model is loaded."""

    async def close(self) -> None: ...


class PluginRecogniser:
    """An ASR model that calls a plug-in's `transcribe(samples, rate, lang)`, on mono samples."""

    is_local = False

    def __init__(self, settings: PluginRecogniserSettings) -> None:
        self._settings = settings
        self._object = UserObject(make_object(settings), settings.model)
        # A cascade may raise this, but the object never gets more calls than it declared.
        self.concurrency = self._object.concurrency
        self._revision = stated_revision(self._object.instance)
        self.cacheable = self._revision is not None

    async def check(self) -> None:
        pass  # it is checked by making it

    async def transcribe(self, sound: Sound, lang: str | None = None) -> str:
        language = self._settings.language or lang
        samples = sound.mono().samples[0].copy()
        bill = SpeechBill.of_sound(self._settings.prices, sound.duration)
        async with bill.payment.reserved():
            text, _ = await self._object.request(samples, sound.rate, language)
            bill.charge({"seconds": math.ceil(sound.duration)})
        if not isinstance(text, str):
            raise ItemError(f"{self._settings.model} returned {type(text).__name__}, not text.")
        return text.strip()

    def facts(self) -> dict[str, Any]:
        revision = {"revision": self._revision} if self._revision else {}
        return {"code": code_hash(self._settings), **revision}

    async def close(self) -> None:
        self._object.close()
