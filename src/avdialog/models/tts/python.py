"""`python:MODULE:FACTORY`: speech from the user's own object."""

import inspect
from pathlib import PureWindowsPath
from secrets import token_hex
from threading import Semaphore
from typing import Any

from avdialog.base.errors import InputError
from avdialog.media.sound import Sound
from avdialog.media.wav import is_wav, parse_wav
from avdialog.models.audio.waveform import waveform_wav
from avdialog.models.python.adapter import code_hash, make_object, stated_revision
from avdialog.models.settings import PythonSettings
from avdialog.models.tts.base import PitchShiftedEngine, SpeechRequest
from avdialog.models.tts.settings import PythonVoiceSettings

_FIX = "make the factory return a function such as say(text, *, speaker, lang, like)."


class PythonVoice(PitchShiftedEngine):
    """A TTS engine that calls the user's `say(text, *, speaker, lang, like)`."""

    def __init__(self, settings: PythonVoiceSettings) -> None:
        code = PythonSettings(model=settings.model, options=settings.options)
        try:
            self._call: Any = make_object(code)
        except InputError as error:
            raise InputError(error.problem, f"check that the module imports, and {_FIX}") from error
        try:
            inspect.signature(self._call).bind("", speaker=0, lang="en", like=None)
        except TypeError as error:
            raise InputError(f"{settings.model} cannot be called ({error}).", _FIX) from None
        except ValueError:
            pass  # compiled code may have no signature
        module, _, factory = settings.target.rpartition(":")
        # Code in a notebook has no file, and so can never be known to be unchanged.
        version = code_hash(code) or token_hex()
        if revision := stated_revision(self._call):
            version += f"+{revision}"
        # A name of the user's hides the version.
        self.cacheable = bool(revision) and not settings.name
        self.name = settings.voice_name(f"python:{PureWindowsPath(module).name}:{factory}", version)
        self.clones, self._languages = settings.clones, settings.languages
        self._speakers = settings.speakers
        self.concurrency = self._allowed = settings.concurrency
        # A suite calls `speak` from threads of its own.
        self._call_slots = Semaphore(settings.concurrency)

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
            return wav.decode()
        raise TypeError(f"it returned {type(result).__name__}, not (samples, rate) or a plain WAV")
