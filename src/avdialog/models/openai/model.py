"""The adapter."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from avdialog.models import qwen_omni
from avdialog.models.openai.audio import PCM_RATE
from avdialog.models.openai.content import Content
from avdialog.models.openai.demands import DEMANDS
from avdialog.models.openai.response import Listening, read_reply, read_stream, read_usage
from avdialog.models.remote.body import Body, merged
from avdialog.models.remote.demands import Demands
from avdialog.models.remote.model import RemoteModel
from avdialog.models.remote.route import Route
from avdialog.models.settings import OpenAISettings
from avdialog.models.turn import Message, Reply, Request

#: The `voice` that asks for speech and leaves the choice to the server.
ANY_VOICE = "default"
#: Of a speaking model's response: over an hour at 24 kHz.
MAX_SPOKEN_BYTES = 256 * 1024**2
_PATH = "chat/completions"


class OpenAIModel(RemoteModel):
    HOME = "https://api.openai.com/v1"
    URL_VARIABLE = "OPENAI_BASE_URL"
    KEY_VARIABLE = "OPENAI_API_KEY"

    def __init__(self, settings: OpenAISettings) -> None:
        super().__init__(settings)
        self._convention = settings
        self.route = Route(_PATH, settings.target)
        self._demands = Demands(DEMANDS)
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
        self._fields = merged(fields, settings.extra)
        self.speaks = settings.voice is not None
        if self.speaks:
            self.http.max_response_bytes = MAX_SPOKEN_BYTES
        # An `[extra]` that keeps other requests to text must not silence these.
        self._spoken = merged(fields | _speech_fields(settings), settings.extra)
        self._spoken["modalities"] = ["text", "audio"]
        self.structured &= "response_format" not in settings.extra

    def body(self, request: Request) -> Body:
        speaks = request.speak and self.speaks
        fields = self._spoken if speaks else self._fields
        if request.schema is not None and self.structured:
            schema = {"name": "reply", "strict": True, "schema": dict(request.schema)}
            fields = fields | {"response_format": {"type": "json_schema", "json_schema": schema}}
        messages: Sequence[Message] = request.messages
        notes: tuple[str, ...] = ()
        if speaks and self._needs_prompt:
            messages, notes = qwen_omni.prompted(messages)
        body = Content(messages, self._convention, self.media).body(fields)
        body.speaks, body.notes = speaks, (*body.notes, *notes)
        return body

    async def send(self, body: Body) -> Reply:
        listening = Listening(body.speaks, PCM_RATE if self._sends_samples(body) else None)
        read = read_stream if self._convention.stream else read_reply
        reader = partial(read, reported=self.http.reported, listening=listening)
        return await self._demands.send(body, partial(self.post, _PATH, read=reader))

    def usage_in(self, raw: bytes) -> dict[str, float]:
        return read_usage(raw)

    def _sends_samples(self, body: Body) -> bool:
        """Whether speech may come without a header. DashScope's does, though it is called "wav"."""
        audio = body.fields.get("audio")
        asked = audio.get("format") if isinstance(audio, dict) else None
        if self._convention.stream and (not asked or self._convention.video.startswith("dash")):
            return asked in (None, "wav", "pcm", "pcm16")
        return asked in ("pcm", "pcm16")


def _speech_fields(settings: OpenAISettings) -> dict[str, Any]:
    vllm = settings.video.startswith("vllm")
    # OpenAI streams nothing else. vllm-omni's WAV chunks state their rate, which varies by model.
    bare = settings.stream and not (vllm or settings.video.startswith("dashscope"))
    named = {} if settings.voice == ANY_VOICE else {"voice": settings.voice}
    # vllm-omni reads the voice only from the top level.
    return {"audio": {**named, "format": "pcm16" if bare else "wav"}, **(named if vllm else {})}
