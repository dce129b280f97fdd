"""What a server's errors and rate-limit headers mean."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any

from avdialog.base.errors import ContextError, InputError, ItemError

RESUME = "then repeat the command; finished work is kept."

#: Turns the error object in a response into what to raise.
Reported = Callable[[Any], Exception]

# Gemini's limits for a minute say "quota" too, so only its daily and zero ones count as spent.
_QUOTA_GONE = re.compile(
    r'insufficient_quota|billing_not_active|"quotaId":\s*"[^"]*PerDay|limit: 0\b(?!\.)'
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)")  # Gemini's comes as a 400
_ACCOUNT_CODE = re.compile(r'"code":\s*"?(401|402|429)\b')
_ABOUT_SCHEMA = re.compile(
    r"response.?(format|schema|mime)|json.?(schema|mode)|structured.?output|guided.?(json|decod)",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    "|".join(
        (
            r"context_length_exceeded|maximum context length|exceeds the context window",  # OpenAI
            r"input token count.{0,20} exceeds|request payload size exceeds the limit",  # Gemini
            r"longer than the (maximum model|model's context) length",  # vLLM, SGLang
            r"exceeds the available context size|prompt is too long",  # llama.cpp, Anthropic
            r"range of input length should be|total message token length exceed",  # DashScope
            r"the (audio|video file) is too long|multimodal file size is too large",
            r"max bytes per data-uri item",
        )
    ),
    re.IGNORECASE,
)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class PassingError(Exception):
    """A failure that another try may not meet."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class RateLimitError(PassingError):
    """The server is well, and wants fewer requests."""


class NoResponseError(PassingError):
    """The time for one try ran out."""


class SchemaRefusedError(ItemError):
    """A bad request, by an error that speaks of structured output."""


@contextmanager
def reading(raw: bytes) -> Iterator[None]:
    """Around the reading of a response, so that one of the wrong shape is tried again."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise PassingError(f"the response holds no message: {raw[:200]!r}") from None


def failure(server: str, status: int, headers: Mapping[str, str], text: str) -> Exception:
    """The error for a response that is not a success. `text` is its body, with no key in it."""
    message = f"HTTP {status}: {_summary(text)}"
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(text)):
        return InputError(f"{server} refused the key. {message}", f"set a valid key, {RESUME}")
    if status == 402 or (status == 429 and _QUOTA_GONE.search(text)):
        return InputError(
            f"the quota at {server} is spent. {message}", f"add credit or wait, {RESUME}"
        )
    if status in (404, 405) or 300 <= status < 400:
        return InputError(
            f"{server} does not serve this model. {message}",
            "check the model's name and the base URL, which usually ends in /v1.",
        )
    if status == 429 and "Request too large" in text:
        return ItemError(message)  # over the limit for a minute all by itself
    # Gateways pass it on as a 5xx.
    if status == 413 or (status != 429 and _TOO_LONG.search(text)):
        return ContextError(message)
    if status in (408, 409, 429) or status >= 500:
        delay = _RETRY_DELAY.search(text)
        wait = float(delay[1]) if delay else retry_after(headers)
        return (RateLimitError if status == 429 else PassingError)(message, wait)
    if status in (400, 422) and _ABOUT_SCHEMA.search(text):
        return SchemaRefusedError(message)
    return ItemError(message)


def reported_failure(server: str, text: str) -> Exception:
    """The error for an error object inside a success, as gateways and streams send it.

    The request was accepted, so it is tried again unless the key, quota, rate or its length
    is the cause.
    """
    if code := _ACCOUNT_CODE.search(text):
        return failure(server, int(code[1]), {}, text)
    if _QUOTA_GONE.search(text):
        return failure(server, 429, {}, text)
    kind = ContextError if _TOO_LONG.search(text) else PassingError
    return kind(f"the server reported an error: {_summary(text)}")


def model_name(value: Any) -> str:
    """What a response gives as its model, as one short line. It is "" for anything but text."""
    if not isinstance(value, str):
        return ""
    return " ".join("".join(c if c.isprintable() else " " for c in value[:200]).split())


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks us to wait, if it does.

    >>> retry_after({"retry-after-ms": "250", "retry-after": "1"})
    0.25
    """
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            return max(0.0, float(headers[name]) * unit)
        except (KeyError, ValueError):
            continue
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return None


def until_refilled(headers: Mapping[str, str], tokens: float) -> float:
    """The seconds to rest, if a response says that no further request like it would fit.

    >>> until_refilled({"x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "1m"}, 50)
    60.0
    """
    rest = 0.0
    for unit, needed in (("requests", 1), ("tokens", tokens)):
        left = headers.get(f"x-ratelimit-remaining-{unit}", "")
        if left.isdecimal() and float(left) < needed:
            parts = _DURATION.findall(headers.get(f"x-ratelimit-reset-{unit}", ""))
            rest = max(rest, sum(float(number) * _SECONDS[name] for number, name in parts))
    return rest


def _summary(text: str) -> str:
    return " ".join(_message(text).split())[:300]


def _message(text: str) -> str:
    try:
        body: Any = json.loads(text)
        body = body[0] if isinstance(body, list) else body
        error = body.get("error") or body.get("detail") or body
        return str(error.get("message", error) if isinstance(error, dict) else error)
    except (ValueError, AttributeError, IndexError, RecursionError):
        return text
