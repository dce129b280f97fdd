"""Speech from an OpenAI-compatible `audio/speech` endpoint."""

import json
import os
import re
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, ItemError
from avdialog.media.reading import Unreadable
from avdialog.media.sound import Sound, to_float
from avdialog.media.wav import is_wav, parse_wav
from avdialog.models.openai import OpenAIModel
from avdialog.models.remote.endpoint import Endpoint
from avdialog.models.remote.failures import PassingError
from avdialog.models.remote.server import read_key
from avdialog.models.speech.cache import stored
from avdialog.models.speech.engine import ShiftedEngine
from avdialog.models.speech.settings import OpenAIVoiceSettings
from avdialog.runs.loop import run_to_end

# Text, or a compressed file. PCM has no header, so either would otherwise play as noise.
_NOT_PCM = re.compile(rb"\s*[{<][^\x00-\x08]*\Z|[\s -~]*\Z|ID3|OggS|fLaC|\xff[\xf3\xfb]..\0{4}")
_LOCAL_PATH = re.compile(r"[/\\.~]|[A-Za-z]:[/\\]")


class OpenAIVoice(ShiftedEngine):
    """Never sends `speed`: each rate would be paid for anew, and a server may ignore it."""

    def __init__(self, settings: OpenAIVoiceSettings) -> None:
        home = OpenAIModel.HOME
        base_url = settings.base_url or os.environ.get(OpenAIModel.URL_VARIABLE) or home
        required = base_url.rstrip("/") == home or settings.key_env is not None
        variable = settings.key_env or OpenAIModel.KEY_VARIABLE
        key = read_key(variable, settings.model, required=required)
        # One for each request, since its connections belong to that request's event loop.
        self._connect = partial(
            Endpoint, base_url, key, timeout=settings.timeout, retries=settings.retries
        )
        self._settings = settings
        self._speakers = len(settings.voices)
        model = settings.target
        # A local server may name its model by the folder that it is in.
        short = PureWindowsPath(model).name if _LOCAL_PATH.match(model) else model
        self.name = settings.voice_name(f"openai:{short}")
        run_to_end(self._connect().check())

    def _record(self, text: str, speaker: int, rate: float) -> Sound:
        server = self._connect()
        fields = {
            **self._settings.extra,
            "model": self._settings.target,
            "input": text,
            "voice": self._settings.voices[speaker],
            "response_format": self._settings.response_format,
        }
        return stored(
            [server.public, fields, self._settings.sample_rate],
            # Checked here, or one silent response would be kept for good.
            lambda: self._audible(run_to_end(self._fetch(server, fields)), text),
        )

    async def _fetch(self, server: Endpoint, fields: dict[str, Any]) -> Sound:
        try:
            return await server.post("audio/speech", json.dumps(fields).encode(), self._read)
        except ItemError as error:
            raise InputError(
                f"the voice {self.name} failed at {server.public}: {error}",
                'check the server, "voices" and "response_format", then repeat the command; '
                "phrases already fetched are kept.",
            ) from None
        finally:
            await server.close()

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
