"""Transcripts from an OpenAI-compatible `audio/transcriptions` endpoint."""

import asyncio
import json
import math
from collections.abc import Mapping
from contextlib import nullcontext
from secrets import token_hex
from typing import Any

from avdialog.base.errors import ItemError
from avdialog.media.sound import Sound
from avdialog.models.asr.settings import OpenAIRecogniserSettings
from avdialog.models.asr.whisper import WINDOW_SECONDS, audible_windows, whisper_code
from avdialog.models.forecast import SpeechBill
from avdialog.models.http.body import RequestBody
from avdialog.models.http.endpoint import Endpoint
from avdialog.models.http.errors import FilteredError, retry_on_parse_error
from avdialog.models.http.model import audio_endpoint
from avdialog.models.http.server import ApiRoute, Server
from avdialog.models.openai.model import OpenAIModel
from avdialog.runs.requests import unbroken

# Random, so that no setting or sound can hold it.
_BOUNDARY = token_hex(16)


class OpenAIRecogniser:
    """An ASR client that uploads audio one 30 s window at a time."""

    cacheable = True
    is_local = False

    def __init__(self, settings: OpenAIRecogniserSettings) -> None:
        self.concurrency = 8
        self._settings = settings
        self._http = audio_endpoint(settings, OpenAIModel, _FormEndpoint)

    async def check(self) -> None:
        await self._http.check(ApiRoute("audio/transcriptions", self._settings.target))

    async def transcribe(self, sound: Sound, lang: str | None = None) -> str:
        self._http.throttle.ceiling = self.concurrency
        fields = {**self._settings.extra, "model": self._settings.target, "response_format": "json"}
        # The settings already use this server's language code. An item's tag must be converted.
        if language := self._settings.language or (lang and whisper_code(lang)):
            fields["language"] = language
        forms = await asyncio.to_thread(
            lambda: [(_encode_form(fields, w.wav()), w.duration) for w in _windows(sound)]
        )
        try:
            with unbroken() if len(forms) > 1 else nullcontext():
                texts = [await self._post(form, seconds) for form, seconds in forms]
        except ItemError as error:
            kind = FilteredError if isinstance(error, FilteredError) else ItemError
            raise kind(f"the recogniser {self._settings.label} failed: {error}") from None
        return " ".join(filter(None, texts))

    def facts(self) -> dict[str, Any]:
        return {}  # a server tells nothing of its weights

    async def close(self) -> None:
        await self._http.close()

    async def _post(self, form: bytes, seconds: float) -> str:
        bill = SpeechBill.of_sound(self._settings.prices, seconds)

        def read(raw: bytes) -> str:
            with retry_on_parse_error(raw):
                body = json.loads(raw)
                if body.get("error"):
                    raise self._http.reported(body["error"])
                # OpenAI bills whole seconds.
                bill.charge({"seconds": math.ceil(seconds), **_tokens(body.get("usage"))})
                return str.strip(body["text"])

        return await self._http.post("audio/transcriptions", form, read, bill.payment)


class _FormEndpoint(Endpoint):
    """An endpoint whose request bodies are multipart forms."""

    async def send(
        self,
        server: Server,
        method: str,
        path: str,
        body: bytes | RequestBody | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[Mapping[str, str], bytes]:
        form = {**(headers or {}), "Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
        return await super().send(server, method, path, body, form)


def _windows(sound: Sound) -> list[Sound]:
    windows = audible_windows(sound, sound.rate, WINDOW_SECONDS * sound.rate)
    return [Sound(window[None], sound.rate) for window in windows]


def _tokens(usage: Any) -> dict[str, float]:
    """Return the tokens in a response's `usage`. A model that is billed by time counts none."""
    if not isinstance(usage, dict):
        return {}
    details = usage.get("input_token_details")
    audio = details.get("audio_tokens") if isinstance(details, dict) else None
    counts = {name: usage.get(name) for name in ("input_tokens", "output_tokens")}
    counts["audio_input_tokens"] = audio
    return {name: count for name, count in counts.items() if isinstance(count, int) and count > 0}


def _encode_form(fields: Mapping[str, Any], wav: bytes) -> bytes:
    """Encode a multipart form as bytes, since aiohttp's `FormData` cannot be resent on retry."""
    start = f"--{_BOUNDARY}\r\nContent-Disposition: form-data; name="
    head = "".join(
        f'{start}"{name}"\r\n\r\n{value if isinstance(value, str) else json.dumps(value)}\r\n'
        for name, value in fields.items()
    )
    head += f'{start}"file"; filename="speech.wav"\r\nContent-Type: audio/wav\r\n\r\n'
    return b"".join((head.encode(), wav, f"\r\n--{_BOUNDARY}--\r\n".encode()))
