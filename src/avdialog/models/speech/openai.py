"""Speech from an OpenAI-compatible `audio/speech` endpoint."""

import re
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from avdialog.base.errors import ItemError
from avdialog.media.reading import Unreadable
from avdialog.media.sound import Sound, to_float
from avdialog.media.wav import is_wav, parse_wav
from avdialog.models.openai_audio import audio_endpoint
from avdialog.models.remote.body import Blob
from avdialog.models.remote.failures import PassingError
from avdialog.models.remote.route import Route
from avdialog.models.speech.cache import distrust_earlier
from avdialog.models.speech.engine import Line
from avdialog.models.speech.served import ServedVoice
from avdialog.models.speech.settings import OpenAIVoiceSettings
from avdialog.models.speech.voice import Example

# Text, or a compressed file. PCM has no header, so either would otherwise play as noise.
_NOT_PCM = re.compile(rb"\s*[{<][^\x00-\x08]*\Z|[\s -~]*\Z|ID3|OggS|fLaC|\xff[\xf3\xfb]..\0{4}")
_LOCAL_PATH = re.compile(r"[/\\.~]|[A-Za-z]:[/\\]")


class OpenAIVoice(ServedVoice):
    """A TTS engine that calls an OpenAI-compatible `audio/speech` endpoint."""

    def __init__(self, settings: OpenAIVoiceSettings) -> None:
        self.clones, self._languages = settings.clones, settings.languages
        self._settings = settings
        self._speakers = len(settings.voices)
        model = settings.target
        # A local server may name its model by the folder that it is in.
        short = PureWindowsPath(model).name if _LOCAL_PATH.match(model) else model
        self.name = settings.voice_name(f"openai:{short}")
        route = Route("audio/speech", model)
        super().__init__(partial(audio_endpoint, settings), route, settings.response_format)

    def _request(self, take: Line) -> tuple[dict[str, Any], list[Any]]:
        # Some cloning models refuse a voice's name beside an example.
        speaker_fields = (
            {"ref_text": take.like.text}
            if take.like
            else {"voice": self._settings.voices[take.speaker]}
        )
        fields: dict[str, Any] = {
            **self._settings.extra,
            "model": self._settings.target,
            "input": take.text,
            **speaker_fields,
            "response_format": self._settings.response_format,
        }
        key = [fields, self._settings.sample_rate]
        if take.like:
            clip, version = _encode_clip(take.like)
            key, fields = [*key, version], {**fields, "ref_audio": clip}
        return fields, key

    def _read(self, raw: bytes) -> Sound:
        if is_wav(raw):
            try:
                wav = parse_wav(raw)
            except Unreadable:
                raise PassingError("the response is an empty or damaged WAV file") from None
            if wav.joined:
                # Earlier versions kept only the first chunk of such a server's responses.
                distrust_earlier(self._source)
            if not wav.is_compressed:
                return wav.decode()
        elif self._settings.response_format == "pcm" and not _NOT_PCM.match(raw):
            samples = np.frombuffer(raw, "<i2", len(raw) // 2)
            return Sound(to_float(samples[None]), self._settings.sample_rate)
        # Not retried: it would be paid for, and come back the same.
        raise ItemError(f"the response is not plain {self._settings.response_format.upper()}.")


@lru_cache(maxsize=64)
def _encode_clip(example: Example) -> tuple[Blob, str]:
    """Return a reference clip as a data URL, and its hash."""
    return Blob.of(example.wav, prefix="data:audio/wav;base64,"), sha256(example.wav).hexdigest()
