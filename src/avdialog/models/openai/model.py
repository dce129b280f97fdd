"""The `openai:` turn model."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from avdialog.models import qwen_omni
from avdialog.models.base import Message, Reply, Request
from avdialog.models.http.body import RequestBody, merge_fields
from avdialog.models.http.model import RemoteModel, RequestFixer
from avdialog.models.http.server import ApiRoute
from avdialog.models.openai.audio import PCM_RATE
from avdialog.models.openai.request import REQUEST_FIXES, ChatRequestBuilder
from avdialog.models.openai.response import SpeechOptions, read_reply, read_stream, read_usage
from avdialog.models.settings import OpenAISettings

#: The `voice` that asks for speech and leaves the choice to the server.
ANY_VOICE = "default"
#: The size limit of a response with speech: over an hour at 24 kHz.
MAX_SPOKEN_BYTES = 256 * 1024**2
_PATH = "chat/completions"


class OpenAIModel(RemoteModel):
    """A model served by an OpenAI-compatible chat completions API."""

    HOME = "https://api.openai.com/v1"
    URL_VARIABLE = "OPENAI_BASE_URL"
    KEY_VARIABLE = "OPENAI_API_KEY"

    def __init__(self, settings: OpenAISettings) -> None:
        super().__init__(settings)
        self._openai_settings = settings
        self.route = ApiRoute(_PATH, settings.target)
        self._fixer = RequestFixer(REQUEST_FIXES)
        # vllm-omni adds no system prompt. DashScope's models are left as it serves them.
        hosted = settings.video.startswith("dashscope")
        self._needs_prompt = qwen_omni.needs_prompt(settings.target) and not hosted
        # OpenAI's reasoning models reject the older name, and some other servers the newer.
        limit = "max_completion_tokens" if self.at_home else "max_tokens"
        chosen: dict[str, Any] = {limit: settings.max_tokens, "temperature": settings.temperature}
        if settings.stream:
            chosen |= {"stream": True, "stream_options": {"include_usage": True}}
        fields = {name: value for name, value in chosen.items() if value is not None}
        fields = {"model": settings.target, **fields}
        self._fields = merge_fields(fields, settings.extra)
        self.speaks = settings.voice is not None
        if self.speaks:
            self.http.max_response_bytes = MAX_SPOKEN_BYTES
        # An `[extra]` that keeps other requests to text must not silence these.
        self._fields_with_speech = merge_fields(fields | _speech_fields(settings), settings.extra)
        self._fields_with_speech["modalities"] = ["text", "audio"]
        self.structured &= "response_format" not in settings.extra

    def body(self, request: Request) -> RequestBody:
        speaks = request.speak and self.speaks
        fields = self._fields_with_speech if speaks else self._fields
        if request.schema is not None and self.structured:
            schema = {"name": "reply", "strict": True, "schema": dict(request.schema)}
            fields = fields | {"response_format": {"type": "json_schema", "json_schema": schema}}
        messages: Sequence[Message] = request.messages
        notes: tuple[str, ...] = ()
        if speaks and self._needs_prompt:
            messages, notes = qwen_omni.with_system_prompt(messages)
        body = ChatRequestBuilder(messages, self._openai_settings, self.media).body(fields)
        body.speaks, body.notes = speaks, (*body.notes, *notes)
        return body

    async def send(self, body: RequestBody) -> Reply:
        speech_options = SpeechOptions(body.speaks, PCM_RATE if self._sends_raw_pcm(body) else None)
        read = read_stream if self._openai_settings.stream else read_reply
        reader = partial(read, reported=self.http.reported, speech_options=speech_options)
        return await self._fixer.send(body, partial(self.post, _PATH, read=reader))

    def parse_usage(self, raw: bytes) -> dict[str, float]:
        return read_usage(raw)

    def _sends_raw_pcm(self, body: RequestBody) -> bool:
        """Return whether speech may come as raw PCM. DashScope's does, though called "wav"."""
        audio = body.fields.get("audio")
        asked = audio.get("format") if isinstance(audio, dict) else None
        if self._openai_settings.stream and (
            not asked or self._openai_settings.video.startswith("dash")
        ):
            return asked in (None, "wav", "pcm", "pcm16")
        return asked in ("pcm", "pcm16")


def _speech_fields(settings: OpenAISettings) -> dict[str, Any]:
    """Return the request fields that ask for speech."""
    vllm = settings.video.startswith("vllm")
    # OpenAI streams nothing else. vllm-omni's WAV chunks state their rate, which varies by model.
    raw_pcm = settings.stream and not (vllm or settings.video.startswith("dashscope"))
    named = {} if settings.voice == ANY_VOICE else {"voice": settings.voice}
    # vllm-omni reads the voice only from the top level.
    return {"audio": {**named, "format": "pcm16" if raw_pcm else "wav"}, **(named if vllm else {})}
