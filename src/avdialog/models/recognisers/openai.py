"""Transcripts from an OpenAI-compatible `audio/transcriptions` endpoint."""

import asyncio
import json
from collections.abc import Mapping
from secrets import token_hex
from typing import Any

from avdialog.base.errors import ItemError
from avdialog.media.sound import Sound
from avdialog.models.openai_audio import audio_endpoint
from avdialog.models.recognisers.settings import OpenAIRecogniserSettings
from avdialog.models.remote.endpoint import Endpoint
from avdialog.models.remote.failures import reading
from avdialog.models.remote.server import Server
from avdialog.models.whisper import split_at_pauses

# Random, so that no setting or sound can hold it.
_BOUNDARY = token_hex(16)
# Some servers hear only Whisper's first window, and say nothing of the rest.
_WINDOW_SECONDS = 30


class OpenAIRecogniser:
    def __init__(self, settings: OpenAIRecogniserSettings) -> None:
        self.concurrency = 8
        self._settings = settings
        self._http = audio_endpoint(settings, _FormEndpoint)

    async def check(self) -> None:
        await self._http.check()

    async def transcribe(self, sound: Sound, lang: str | None = None) -> str:
        self._http.throttle.ceiling = self.concurrency
        fields = {**self._settings.extra, "model": self._settings.target, "response_format": "json"}
        if language := self._settings.language or lang:
            fields["language"] = language
        forms = await asyncio.to_thread(lambda: [_form(fields, wav) for wav in _windows(sound)])
        try:
            texts = [await self._http.post("audio/transcriptions", f, self._read) for f in forms]
        except ItemError as error:
            raise ItemError(f"the recogniser {self._settings.label} failed: {error}") from None
        return " ".join(filter(None, texts))

    def facts(self) -> dict[str, Any]:
        return {}  # a server tells nothing of its weights

    async def close(self) -> None:
        await self._http.close()

    def _read(self, raw: bytes) -> str:
        with reading(raw):
            body = json.loads(raw)
            if body.get("error"):
                raise self._http.reported(body["error"])
            return str.strip(body["text"])


class _FormEndpoint(Endpoint):
    async def send(
        self,
        server: Server,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[Mapping[str, str], bytes]:
        form = {**(headers or {}), "Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
        return await super().send(server, method, path, body, form)


def _windows(sound: Sound) -> list[bytes]:
    """WAV files of all but the silent windows, for which Whisper invents words."""
    windows = split_at_pauses(sound.mono().samples[0], _WINDOW_SECONDS * sound.rate, sound.rate)
    return [Sound(window[None], sound.rate).wav() for window in windows if window.any()]


def _form(fields: Mapping[str, Any], wav: bytes) -> bytes:
    """As bytes, since aiohttp's own form cannot be handed to the retry layer."""
    start = f"--{_BOUNDARY}\r\nContent-Disposition: form-data; name="
    head = "".join(
        f'{start}"{name}"\r\n\r\n{value if isinstance(value, str) else json.dumps(value)}\r\n'
        for name, value in fields.items()
    )
    head += f'{start}"file"; filename="speech.wav"\r\nContent-Type: audio/wav\r\n\r\n'
    return b"".join((head.encode(), wav, f"\r\n--{_BOUNDARY}--\r\n".encode()))
