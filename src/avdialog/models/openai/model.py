"""The adapter, and its reading of responses."""

import json
from typing import Any

from avdialog.models.openai.content import chat_messages, texts_of
from avdialog.models.remote.body import Body
from avdialog.models.remote.failures import PassingError
from avdialog.models.remote.model import RemoteModel
from avdialog.models.settings import OpenAISettings
from avdialog.models.turn import Reply, Request
from avdialog.scoring.answers import split_thinking

_USAGE = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}


class OpenAIModel(RemoteModel):
    HOME = "https://api.openai.com/v1"
    URL_VARIABLE = "OPENAI_BASE_URL"
    KEY_VARIABLE = "OPENAI_API_KEY"

    def __init__(self, settings: OpenAISettings) -> None:
        super().__init__(settings)
        # OpenAI's reasoning models reject the older name, and some other servers the newer.
        limit = "max_completion_tokens" if self.at_home else "max_tokens"
        chosen = {limit: settings.max_tokens, "temperature": settings.temperature}
        self._fields = {
            "model": settings.target,
            **{name: value for name, value in chosen.items() if value is not None},
            **settings.extra,
        }

    def body(self, request: Request) -> Body:
        messages = chat_messages(request.messages, self.media)
        return Body({**self._fields, "messages": messages}, texts_of(messages))

    async def send(self, body: Body) -> Reply:
        return await self.post("chat/completions", body, read_reply)


def read_reply(raw: bytes) -> Reply:
    """The reply in a response. One with no message is a failure, not an empty answer."""
    try:
        body = json.loads(raw)
        choice = body["choices"][0]
        finish = choice.get("finish_reason")
        filtered = finish == "content_filter"
        message = (choice.get("message") or {}) if filtered else choice["message"]
        refused = filtered or bool(message.get("refusal"))
        content = _text(message.get("content") or message.get("refusal"))
        reasoning = _text(message.get("reasoning") or message.get("reasoning_content"))
        counts = body.get("usage") or {}
        usage = {ours: int(counts[name]) for name, ours in _USAGE.items() if counts.get(name)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise PassingError(f"the response holds no message: {raw[:200]!r}") from None
    if finish == "error":
        raise PassingError("the server ended the reply with an error")
    thinking, text = split_thinking(content)
    return Reply(
        text,
        refused=refused,
        cut_off=finish == "length",
        thinking=reasoning or thinking,
        usage=usage,
    )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    if content is None or isinstance(content, str):
        return content or ""
    raise TypeError("content is not text")
