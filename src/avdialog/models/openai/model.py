"""The adapter."""

from functools import partial
from typing import Any

from avdialog.models.openai.content import Content
from avdialog.models.openai.response import read_reply, read_stream, read_usage
from avdialog.models.remote.body import Body, merged
from avdialog.models.remote.model import RemoteModel
from avdialog.models.settings import OpenAISettings
from avdialog.models.turn import Reply, Request


class OpenAIModel(RemoteModel):
    HOME = "https://api.openai.com/v1"
    URL_VARIABLE = "OPENAI_BASE_URL"
    KEY_VARIABLE = "OPENAI_API_KEY"

    def __init__(self, settings: OpenAISettings) -> None:
        super().__init__(settings)
        self._convention = settings
        # OpenAI's reasoning models reject the older name, and some other servers the newer.
        limit = "max_completion_tokens" if self.at_home else "max_tokens"
        chosen: dict[str, Any] = {limit: settings.max_tokens, "temperature": settings.temperature}
        if settings.stream:
            chosen |= {"stream": True, "stream_options": {"include_usage": True}}
        fields = {name: value for name, value in chosen.items() if value is not None}
        self._fields = merged({"model": settings.target, **fields}, settings.extra)
        read = read_stream if settings.stream else read_reply
        self._read = partial(read, reported=self.http.reported)

    def body(self, request: Request) -> Body:
        return Content(request.messages, self._convention, self.media).body(self._fields)

    async def send(self, body: Body) -> Reply:
        return await self.post("chat/completions", body, self._read)

    def usage_in(self, raw: bytes) -> dict[str, float]:
        return read_usage(raw)
