"""The adapter, and its reading of responses."""

import asyncio
import json
import os
from typing import Any

from avdialog.base.errors import InputError
from avdialog.models.http import Endpoint, PassingError
from avdialog.models.openai.content import chat_messages
from avdialog.models.settings import OpenAISettings
from avdialog.models.turn import ALL_KINDS, Reply, Request, TurnModel
from avdialog.scoring.answers import split_thinking

OPENAI = "https://api.openai.com/v1"
_USAGE = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}


class OpenAIModel(TurnModel):
    concurrency = 8

    def __init__(self, settings: OpenAISettings) -> None:
        self._settings = settings
        base_url = settings.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI
        is_openai = base_url.rstrip("/") == OPENAI
        self._server = Endpoint(
            base_url,
            _key(settings, required=is_openai),
            timeout=settings.timeout,
            retries=settings.retries,
        )
        self.endpoint = self._server.public
        self.takes = ALL_KINDS if settings.takes is None else frozenset(settings.takes)
        # OpenAI's reasoning models reject the older name, and some other servers the newer.
        limit = "max_completion_tokens" if is_openai else "max_tokens"
        chosen = {limit: settings.max_tokens, "temperature": settings.temperature}
        self._fields = {
            "model": settings.target,
            **{name: value for name, value in chosen.items() if value is not None},
            **settings.extra,
        }

    async def check(self) -> None:
        await self._server.check()

    async def reply(self, request: Request) -> Reply:
        body = await asyncio.to_thread(self._body, request)
        return await self._server.post("chat/completions", body, read_reply)

    async def close(self) -> None:
        await self._server.close()

    def _body(self, request: Request) -> bytes:
        messages = chat_messages(request.messages, self._settings)
        return json.dumps({**self._fields, "messages": messages}).encode()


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


def _key(settings: OpenAISettings, *, required: bool) -> str | None:
    variable = settings.key_env or "OPENAI_API_KEY"
    key = os.environ.get(variable, "").strip()
    if not key and (required or settings.key_env):
        raise InputError(
            f"{settings.model} has no key: {variable} is not set.",
            f"export {variable}. For a server of your own, set OPENAI_BASE_URL or base_url.",
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has.", "copy the key again.")
    return key or None
