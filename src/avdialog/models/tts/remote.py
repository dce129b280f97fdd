"""TTS over HTTP: OpenAI-compatible `audio/speech` endpoints, and Gemini's generateContent."""

import asyncio
import json
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import ItemError
from avdialog.base.mappings import merge_nested
from avdialog.media.files import UnreadableError
from avdialog.media.sound import Sound, to_float
from avdialog.media.wav import is_wav, parse_wav
from avdialog.models.forecast import SpeechBill
from avdialog.models.gemini.model import (
    GeminiModel,
    generate_route,
    key_variable,
    read_parts,
    read_usage,
)
from avdialog.models.http.body import MediaBlob, RequestBody
from avdialog.models.http.endpoint import Endpoint
from avdialog.models.http.errors import FilteredError, RetryableError, retry_on_parse_error
from avdialog.models.http.model import audio_endpoint
from avdialog.models.http.server import ApiRoute
from avdialog.models.openai.model import OpenAIModel
from avdialog.models.openai.response import PCM_RATE, read_speech
from avdialog.models.tts.base import (
    PitchShiftedEngine,
    ReferenceClip,
    SpeechRequest,
    UnspeakableError,
)
from avdialog.models.tts.cache import cached_sound, invalidate_source
from avdialog.models.tts.pitch_shift import shift_pitch_and_rate
from avdialog.models.tts.settings import GeminiVoiceSettings, OpenAIVoiceSettings
from avdialog.models.tts.text import WritingSystem

# A sentence is shifted in 2 ms. In a thread, each step would wait for the interpreter's lock.
_QUICK_SECONDS = 10

# Text, or a compressed file. PCM has no header, so either would otherwise play as noise.
_NOT_PCM = re.compile(rb"\s*[{<][^\x00-\x08]*\Z|[\s -~]*\Z|ID3|OggS|fLaC|\xff[\xf3\xfb]..\0{4}")
_LOCAL_PATH = re.compile(r"[/\\.~]|[A-Za-z]:[/\\]")

_RAW_PCM_MIME = re.compile(r"audio/(l16|pcm)(?:.*rate=(\d{4,6}))?", re.IGNORECASE)
_CUT_OFF = "the speech reached the token limit, so it lacks its end."


class RemoteVoice(PitchShiftedEngine):
    """Base class of TTS engines behind HTTP, whose responses are cached on disk.

    It never requests a speaking rate: each would be paid for anew, and a server may ignore it.
    """

    concurrency = 8
    is_local = False
    longest = 1000  # OpenAI takes 4,096 characters, or for newer models 2,000 tokens

    def __init__(self, connect: Callable[[], Endpoint], route: ApiRoute, *form: str) -> None:
        """Check the server. `form` is whatever else decides the format of its responses."""
        self._connect, self._path = connect, route.path
        self._shared, self._pacing = connect(), asyncio.Lock()
        self._source = [self._shared.public, route.model, *form]
        run_sync(self._shared.check(route))

    def reads(self, script: WritingSystem, lang: str) -> bool:
        # A server of several languages is trusted with the odd word of a further one.
        return len(self._languages) > 1 if script == "other" else super().reads(script, lang)

    async def say_async(self, request: SpeechRequest) -> Sound:
        self._shared.throttle.ceiling = self.concurrency
        unshifted, pitch, rate = self._unshifted_request(request)
        sound = await self._fetch_cached(self._shared, unshifted)
        if sound.duration <= _QUICK_SECONDS:
            # One at a time with passes of the loop between, so that each is sent on at once.
            # Otherwise dialogues move in step, and every turn waits for all the others' shifts.
            async with self._pacing:
                await asyncio.sleep(0)
                return shift_pitch_and_rate(sound.mono(), pitch, rate)
        return await asyncio.to_thread(lambda: shift_pitch_and_rate(sound.mono(), pitch, rate))

    async def close(self) -> None:
        self._pacing = asyncio.Lock()  # a lock belongs to one event loop
        await self._shared.close()

    @abstractmethod
    def _request(self, request: SpeechRequest) -> tuple[dict[str, Any], list[Any]]:
        """Return the request's fields, and its key among this server's entries in the cache."""

    @abstractmethod
    def _read(self, raw: bytes) -> Sound:
        """Parse the server's response into audio."""

    def _tokens(self, raw: bytes) -> Mapping[str, float]:
        """Return the tokens that a response counts."""
        return {}

    def _synthesise(self, request: SpeechRequest) -> Sound:
        async def with_own_endpoint() -> Sound:
            # An endpoint of its own, since connections belong to this call's event loop.
            server = self._connect()
            try:
                return await self._fetch_cached(server, request)
            finally:
                await server.close()

        return run_sync(with_own_endpoint())

    async def _fetch_cached(self, server: Endpoint, request: SpeechRequest) -> Sound:
        fields, key = self._request(request)

        async def fetch() -> Sound:
            body = RequestBody(fields, []).data
            bill = SpeechBill.of_text(self.prices, request.text, len(body))

            def read(raw: bytes) -> Sound:
                seconds = 0.0
                try:
                    seconds = (sound := self._read(raw)).duration
                finally:  # A response is paid for, whether or not it can be used.
                    counts = {"characters": len(request.text), "seconds": round(seconds, 3)}
                    bill.charge({**counts, **self._tokens(raw)})
                return sound

            try:
                sound = await server.post(
                    self._path, body, read, bill.payment, apply_headers=_check_whole
                )
            except ItemError as error:
                kind = UnspeakableError if isinstance(error, FilteredError) else ItemError
                raise kind(f"the voice {self.name} failed at {server.public}: {error}") from None
            # Checked here, or one silent response would be kept for good.
            return self._check_audible(sound, request)

        return await (
            cached_sound([server.public, *key], fetch, self._source) if request.keep else fetch()
        )


def _check_whole(sound: Sound, headers: Mapping[str, str]) -> Sound:
    """vLLM-Omni sends speech that was cut off as a success, and says so only in a header."""
    if headers.get("x-audio-truncated", "").lower() == "true":
        raise ItemError(_CUT_OFF)
    return sound


class OpenAIVoice(RemoteVoice):
    """A TTS engine that calls an OpenAI-compatible `audio/speech` endpoint."""

    def __init__(self, settings: OpenAIVoiceSettings) -> None:
        self.clones, self._languages = settings.clones, settings.languages
        self._settings, self.prices = settings, settings.prices
        self._speakers = len(settings.voices)
        model = settings.target
        # A local server may name its model by the folder that it is in.
        short = PureWindowsPath(model).name if _LOCAL_PATH.match(model) else model
        self.name = settings.voice_name(f"openai:{short}")
        route = ApiRoute("audio/speech", model)
        super().__init__(
            partial(audio_endpoint, settings, OpenAIModel), route, settings.response_format
        )

    def _request(self, request: SpeechRequest) -> tuple[dict[str, Any], list[Any]]:
        # Some cloning models refuse a voice's name beside an example.
        speaker_fields = (
            {"ref_text": request.like.text}
            if request.like
            else {"voice": self._settings.voices[request.speaker]}
        )
        fields: dict[str, Any] = {
            **self._settings.extra,
            "model": self._settings.target,
            "input": request.text,
            **speaker_fields,
            "response_format": self._settings.response_format,
        }
        key = [fields, self._settings.sample_rate]
        if request.like:
            clip, version = _encode_clip(request.like)
            key, fields = [*key, version], {**fields, "ref_audio": clip}
        return fields, key

    def _read(self, raw: bytes) -> Sound:
        if is_wav(raw):
            try:
                wav = parse_wav(raw)
            except UnreadableError:
                raise RetryableError("the response is an empty or damaged WAV file") from None
            if wav.joined:
                # Earlier versions kept only the first chunk of such a server's responses.
                invalidate_source(self._source)
            if not wav.is_compressed:
                return wav.decode()
        elif self._settings.response_format == "pcm" and not _NOT_PCM.match(raw):
            samples = np.frombuffer(raw, "<i2", len(raw) // 2)
            return Sound(to_float(samples[None]), self._settings.sample_rate)
        # Not retried: it would be paid for, and come back the same.
        raise ItemError(f"the response is not plain {self._settings.response_format.upper()}.")


@lru_cache(maxsize=64)
def _encode_clip(clip: ReferenceClip) -> tuple[MediaBlob, str]:
    """Return a reference clip as a data URL, and its hash."""
    return MediaBlob.of(clip.wav, prefix="data:audio/wav;base64,"), sha256(clip.wav).hexdigest()


class GeminiVoice(RemoteVoice):
    """A TTS engine that calls a Gemini speech model."""

    def __init__(self, settings: GeminiVoiceSettings) -> None:
        self._settings, self.prices = settings, settings.prices
        self._languages, self._speakers = settings.languages, len(settings.voices)
        self.name = settings.voice_name(settings.model)
        keyed = settings.model_copy(update={"key_env": key_variable(settings.key_env)})
        connect = partial(audio_endpoint, keyed, GeminiModel)
        super().__init__(connect, generate_route(settings.target))

    def _request(self, request: SpeechRequest) -> tuple[dict[str, Any], list[Any]]:
        voice = {"prebuiltVoiceConfig": {"voiceName": self._settings.voices[request.speaker]}}
        config = {"responseModalities": ["AUDIO"], "speechConfig": {"voiceConfig": voice}}
        fields = {
            "contents": [{"role": "user", "parts": [{"text": request.text}]}],
            "generationConfig": merge_nested(config, self._settings.extra),
        }
        return fields, [self._path, fields]

    def _tokens(self, raw: bytes) -> Mapping[str, float]:
        with suppress(RetryableError), retry_on_parse_error(raw):
            usage = read_usage(json.loads(raw).get("usageMetadata") or {})
            return {
                name: usage[name] for name in ("input_tokens", "output_tokens") if name in usage
            }
        return {}

    def _read(self, raw: bytes) -> Sound:
        with retry_on_parse_error(raw):
            end, parts = read_parts(json.loads(raw), self._shared.reported)
            if end == "refused":
                raise FilteredError("its content filter refused the text.")
            if end == "cut_off":
                raise ItemError(_CUT_OFF)
            sounds = [part["inlineData"] for part in parts if "inlineData" in part]
            # Newer models send a WAV file, and older ones bare samples.
            bare = _RAW_PCM_MIME.match(sounds[0]["mimeType"]) if sounds else None
            rate = int(bare[2] or PCM_RATE) if bare else None
            wav = read_speech([each["data"] for each in sounds], rate)
        if wav is None:
            raise RetryableError("the response holds no speech")
        return parse_wav(wav).decode()
