"""Speech from the user's own object, from a `python:` spec or a plug-in."""

import inspect
from pathlib import PureWindowsPath
from secrets import token_hex
from threading import Semaphore
from typing import Any

from avdialog.base.errors import InputError
from avdialog.media.sound import Sound
from avdialog.media.wav import is_wav, parse_wav
from avdialog.models.forecast import SpeechBill
from avdialog.models.python.factory import code_hash, make_function, stated_revision
from avdialog.models.tts.base import PitchShiftedEngine, SpeechRequest
from avdialog.models.tts.settings import PluginVoiceSettings, PythonVoiceSettings
from avdialog.models.waveform import waveform_wav
from avdialog.runs.requests import paid_request

_SIGNATURE = "a function such as say(text, *, speaker, lang, like)"
_FIX = f"make the factory return {_SIGNATURE}."


class PythonVoice(PitchShiftedEngine):
    """A TTS engine that calls the user's `say(text, *, speaker, lang, like)`."""

    is_local = False

    def __init__(self, settings: PythonVoiceSettings) -> None:
        self._call: Any = make_function(settings, _SIGNATURE)
        try:
            inspect.signature(self._call).bind("", speaker=0, lang="en", like=None)
        except TypeError as error:
            raise InputError(f"{settings.model} cannot be called ({error}).", _FIX) from None
        except ValueError:
            pass  # compiled code may have no signature
        # Code in a notebook has no file, and so can never be known to be unchanged.
        version = code_hash(settings) or token_hex()
        if revision := stated_revision(self._call):
            version += f"+{revision}"
        # A name of the user's hides the version.
        self.cacheable = bool(revision) and not settings.name
        module, _, factory = settings.target.rpartition(":")
        without_folder = f"python:{PureWindowsPath(module).name}:{factory}"
        spec = settings.model if settings.PLUGIN_GROUP else without_folder
        self.name = settings.voice_name(spec, version)
        self.clones, self._languages = settings.clones, settings.languages
        self._speakers = settings.speakers
        self.concurrency = self._allowed = settings.concurrency
        # A suite calls `speak` from threads of its own.
        self._call_slots = Semaphore(settings.concurrency)
        self._is_plugin = isinstance(settings, PluginVoiceSettings)
        self.prices = getattr(settings, "prices", None)
        #: The seconds of each sound that a plug-in has made, until it is billed.
        self._unbilled: dict[SpeechRequest, list[float]] = {}

    async def say_async(self, request: SpeechRequest) -> Sound:
        if not self._is_plugin:
            return await super().say_async(request)
        bill = SpeechBill.of_text(self.prices, request.text, 0)
        async with bill.payment.reserved():
            with paid_request():
                sound = await super().say_async(request)
            # Nothing is charged for a text that is said again from memory.
            for seconds in self._unbilled.pop(self._unshifted_request(request)[0], ()):
                bill.charge({"characters": len(request.text), "seconds": round(seconds, 3)})
        return sound

    def _max_threads(self) -> int:
        return self._allowed

    def _synthesise(self, request: SpeechRequest) -> Sound:
        with self._call_slots:
            result = self._call(
                request.text, speaker=request.speaker, lang=request.lang, like=request.like
            )
        if isinstance(result, tuple) and len(result) == 2:
            result = waveform_wav(result[0], result[1], f"the voice {self.name}")
        if (
            isinstance(result, bytes)
            and is_wav(result)
            and not (wav := parse_wav(result)).is_compressed
        ):
            sound = wav.decode()
            if self._is_plugin:
                self._unbilled.setdefault(request, []).append(sound.duration)
            return sound
        raise TypeError(f"it returned {type(result).__name__}, not (samples, rate) or a plain WAV")
