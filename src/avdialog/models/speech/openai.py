"""Speech from an OpenAI-compatible `audio/speech` endpoint."""

import asyncio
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
from avdialog.models.remote.body import Blob, Body
from avdialog.models.remote.endpoint import Endpoint
from avdialog.models.remote.failures import PassingError
from avdialog.models.speech.cache import stored
from avdialog.models.speech.engine import Line, ShiftedEngine
from avdialog.models.speech.settings import OpenAIVoiceSettings
from avdialog.models.speech.shifting import shifted
from avdialog.models.speech.text import Script
from avdialog.models.speech.voice import Example
from avdialog.runs.loop import run_to_end

# Text, or a compressed file. PCM has no header, so either would otherwise play as noise.
_NOT_PCM = re.compile(rb"\s*[{<][^\x00-\x08]*\Z|[\s -~]*\Z|ID3|OggS|fLaC|\xff[\xf3\xfb]..\0{4}")
# A sentence is shifted in 2 ms. In a thread, each step would wait for the interpreter's lock.
_QUICK_SECONDS = 10
_LOCAL_PATH = re.compile(r"[/\\.~]|[A-Za-z]:[/\\]")


class OpenAIVoice(ShiftedEngine):
    """Never sends `speed`: each rate would be paid for anew, and a server may ignore it."""

    concurrency = 8
    longest = 1000  # OpenAI takes 4,096 characters, or for newer models 2,000 tokens

    def __init__(self, settings: OpenAIVoiceSettings) -> None:
        self._connect = partial(audio_endpoint, settings)
        self._shared, self._pacing = self._connect(), asyncio.Lock()
        self.clones, self._languages = settings.clones, settings.languages
        self._settings = settings
        self._speakers = len(settings.voices)
        model = settings.target
        # A local server may name its model by the folder that it is in.
        short = PureWindowsPath(model).name if _LOCAL_PATH.match(model) else model
        self.name = settings.voice_name(f"openai:{short}")
        run_to_end(self._shared.check())

    def reads(self, script: Script, lang: str) -> bool:
        # A server of several languages is trusted with the odd word of a further one.
        return len(self._languages) > 1 if script == "other" else super().reads(script, lang)

    async def say_soon(self, line: Line) -> Sound:
        self._shared.throttle.ceiling = self.concurrency
        take, pitch, rate = self._take(line)
        sound = await self._stored(self._shared, take)
        if sound.duration <= _QUICK_SECONDS:
            # One at a time with passes of the loop between, so that each is sent on at once.
            # Otherwise dialogues move in step, and every turn waits for all the others' shifts.
            async with self._pacing:
                await asyncio.sleep(0)
                return shifted(sound.mono(), pitch, rate)
        return await asyncio.to_thread(lambda: shifted(sound.mono(), pitch, rate))

    async def close(self) -> None:
        self._pacing = asyncio.Lock()  # a lock belongs to one event loop
        await self._shared.close()

    def _record(self, take: Line) -> Sound:
        async def alone() -> Sound:
            # An endpoint of its own, since connections belong to this call's event loop.
            server = self._connect()
            try:
                return await self._stored(server, take)
            finally:
                await server.close()

        return run_to_end(alone())

    async def _stored(self, server: Endpoint, take: Line) -> Sound:
        # Some cloning models refuse a voice's name beside an example.
        who = (
            {"ref_text": take.like.text}
            if take.like
            else {"voice": self._settings.voices[take.speaker]}
        )
        fields: dict[str, Any] = {
            **self._settings.extra,
            "model": self._settings.target,
            "input": take.text,
            **who,
            "response_format": self._settings.response_format,
        }
        key = [server.public, fields, self._settings.sample_rate]
        if take.like:
            clip, version = _encoded(take.like)
            key, fields = [*key, version], {**fields, "ref_audio": clip}

        async def fetch() -> Sound:
            try:
                sound = await server.post("audio/speech", Body(fields, []).data, self._read)
            except ItemError as error:
                failed = f"the voice {self.name} failed at {server.public}: {error}"
                raise ItemError(failed) from None
            # Checked here, or one silent response would be kept for good.
            return self._audible(sound, take)

        return await (stored(key, fetch) if take.keep else fetch())

    def _read(self, raw: bytes) -> Sound:
        if is_wav(raw):
            try:
                wav = parse_wav(raw)
                if not wav.is_compressed:
                    return wav.decode()
            except Unreadable:
                raise PassingError("the response is an empty or damaged WAV file") from None
        elif self._settings.response_format == "pcm" and not _NOT_PCM.match(raw):
            samples = np.frombuffer(raw, "<i2", len(raw) // 2)
            return Sound(to_float(samples[None]), self._settings.sample_rate)
        # Not tried again: it would be paid for, and come back the same.
        raise ItemError(f"the response is not plain {self._settings.response_format.upper()}.")


@lru_cache(maxsize=64)
def _encoded(example: Example) -> tuple[Blob, str]:
    """As a data URL, and its hash."""
    return Blob.of(example.wav, prefix="data:audio/wav;base64,"), sha256(example.wav).hexdigest()
