"""Speech from Gemini's text-to-speech models, through generateContent."""

import json
import re
from functools import partial
from typing import Any

from avdialog.base.errors import ItemError
from avdialog.media.sound import Sound
from avdialog.media.wav import parse_wav
from avdialog.models.gemini.model import GeminiModel, generate_route, key_variable
from avdialog.models.gemini.response import read_parts
from avdialog.models.openai.audio import PCM_RATE, read_speech
from avdialog.models.openai_audio import audio_endpoint
from avdialog.models.remote.body import merged
from avdialog.models.remote.failures import FilteredError, PassingError, reading
from avdialog.models.speech.engine import Line
from avdialog.models.speech.served import ServedVoice
from avdialog.models.speech.settings import GeminiVoiceSettings

_RAW_PCM_MIME = re.compile(r"audio/(l16|pcm)(?:.*rate=(\d{4,6}))?", re.IGNORECASE)


class GeminiVoice(ServedVoice):
    """A TTS engine that calls a Gemini speech model."""

    def __init__(self, settings: GeminiVoiceSettings) -> None:
        self._settings = settings
        self._languages, self._speakers = settings.languages, len(settings.voices)
        self.name = settings.voice_name(settings.model)
        keyed = settings.model_copy(update={"key_env": key_variable(settings.key_env)})
        connect = partial(audio_endpoint, keyed, vendor=GeminiModel)
        super().__init__(connect, generate_route(settings.target))

    def _request(self, take: Line) -> tuple[dict[str, Any], list[Any]]:
        voice = {"prebuiltVoiceConfig": {"voiceName": self._settings.voices[take.speaker]}}
        config = {"responseModalities": ["AUDIO"], "speechConfig": {"voiceConfig": voice}}
        fields = {
            "contents": [{"role": "user", "parts": [{"text": take.text}]}],
            "generationConfig": merged(config, self._settings.extra),
        }
        return fields, [self._path, fields]

    def _read(self, raw: bytes) -> Sound:
        with reading(raw):
            end, parts = read_parts(json.loads(raw), self._shared.reported)
            if end == "refused":
                raise FilteredError("its content filter refused the text.")
            if end == "cut_off":
                raise ItemError("the speech reached the token limit, so it lacks its end.")
            sounds = [part["inlineData"] for part in parts if "inlineData" in part]
            # Newer models send a WAV file, and older ones bare samples.
            bare = _RAW_PCM_MIME.match(sounds[0]["mimeType"]) if sounds else None
            rate = int(bare[2] or PCM_RATE) if bare else None
            wav = read_speech([each["data"] for each in sounds], rate)
        if wav is None:
            raise PassingError("the response holds no speech")
        return parse_wav(wav).decode()
