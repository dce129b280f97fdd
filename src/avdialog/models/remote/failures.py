"""What a server's errors and rate-limit headers mean."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any

from avdialog.base.errors import ContextError, InputError, ItemError
from avdialog.models.remote import wordings

RESUME = "then repeat the command; finished work is kept."

#: Turns the error object in a response into what to raise.
Reported = Callable[[Any], Exception]

_ACCOUNT_CODE = re.compile(r'"code":\s*"?(401|402|429)\b')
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


class QuotaError(RateLimitError):
    """A limit on tokens a minute, or a quota that is spent: only waiting tells which."""


class NoResponseError(PassingError):
    """The time for one try ran out."""


class BadRequestError(ItemError):
    """An HTTP 400 or 422, from which an adapter may learn what the server takes."""

    #: The whole response, with no key in it.
    text = ""


class SchemaRefusedError(BadRequestError):
    """A bad request, by an error that speaks of structured output."""


class FilteredError(ItemError):
    """A content filter stopped the request. From a turn model, that is a refusal."""


class MediaRefusedError(InputError):
    """The server takes no media of some kind, or not in the form that the settings choose."""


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
    should_retry = headers.get("x-should-retry")
    if status not in (401, 402, 422, 429) and _is_filtered(status, text):
        return FilteredError(message)
    if status == 429 and should_retry != "false" and wordings.QUOTA_OR_RATE.search(text):
        return QuotaError(message, retry_after(headers))
    if stop := _about_account(server, status, text, message) or _about_setup(server, text, message):
        return stop
    if status == 429 and "Request too large" in text:
        return ItemError(message)  # over the limit for a minute all by itself
    # Gateways pass it on as a 5xx.
    if status == 413 or (status != 429 and wordings.TOO_LONG.search(text)):
        return ContextError(message)
    if should_retry != "false" and (status in (408, 409, 429) or status >= 500):
        delay = _RETRY_DELAY.search(text)
        wait = float(delay[1]) if delay else retry_after(headers)
        return (RateLimitError if status == 429 else PassingError)(message, wait)
    if should_retry == "true":
        return PassingError(message, retry_after(headers))
    if status not in (400, 422):
        return ItemError(message)
    error = (SchemaRefusedError if wordings.ABOUT_SCHEMA.search(text) else BadRequestError)(message)
    error.text = text
    return error


def reported_failure(server: str, text: str) -> Exception:
    """The error for an error object inside a success, as gateways and streams send it.

    The request was accepted, so it is tried again unless its words or code name a lasting cause.
    """
    if code := _ACCOUNT_CODE.search(text):
        return failure(server, int(code[1]), {}, text)
    if wordings.QUOTA_GONE.search(text) or wordings.QUOTA_OR_RATE.search(text):
        return failure(server, 429, {}, text)
    message = f"the server reported an error: {_summary(text)}"
    if _is_filtered(403, text):
        return FilteredError(message)
    kind = ContextError if wordings.TOO_LONG.search(text) else PassingError
    stop = _about_account(server, 400, text, message) or _about_setup(server, text, message)
    return stop or kind(message)


def _is_filtered(status: int, text: str) -> bool:
    flagged = status == 403 and wordings.FLAGGED.search(text)
    return bool(
        wordings.FILTERED.search(text) or (flagged and not wordings.USER_FLAGGED.search(text))
    )


def _about_account(server: str, status: int, text: str, message: str) -> InputError | None:
    """The error for a key, a bill or a model's name with which no request can work."""
    if wordings.UNPAID.search(text):
        return InputError(f"the bill at {server} is unpaid. {message}", f"pay it, {RESUME}")
    if status in (401, 403) or (status == 400 and wordings.BAD_KEY.search(text)):
        return InputError(f"{server} refused the key. {message}", f"set a valid key, {RESUME}")
    if status == 402 or (status == 429 and wordings.QUOTA_GONE.search(text)):
        return quota_spent(server, message)
    if status in (404, 405) or 300 <= status < 400 or wordings.NO_MODEL.search(text):
        return InputError(
            f"{server} does not serve this model. {message}",
            "check the model's name and the base URL, which usually ends in /v1.",
        )
    return None


def _about_setup(server: str, text: str, message: str) -> InputError | None:
    """The error for a server that refuses every request with this kind of media."""
    if wordings.UNTRUSTED_KWARGS.search(text):
        return MediaRefusedError(
            f"{server} refuses the settings that go with a video. {message}",
            f"start it with `vllm serve --trust-request-mm-kwargs`, {RESUME}",
        )
    match = wordings.NOT_TAKEN.search(text)
    kind = match[match.lastindex or 0].lower() if match else None
    if kind == "video" or wordings.UNKNOWN_PART.search(text):
        return MediaRefusedError(
            f"{server} takes no video file. {message}",
            'set video = "frames" in the model file, and use a new run folder.',
        )
    if kind:
        takes = '["image", "video"]' if kind == "audio" else '["audio"]'
        return MediaRefusedError(
            f"the model at {server} takes no {kind}. {message}",
            f"serve a model that does. Or say what it takes in its file, as in takes = {takes}, "
            "and use a new run folder.",
        )
    return None


def quota_spent(server: str, message: str) -> InputError:
    return InputError(f"the quota at {server} is spent. {message}", f"add credit or wait, {RESUME}")


def no_text(fields: Iterable[str]) -> ItemError:
    """It is not tried again, since it would be paid for and most likely come back the same."""
    names = one_line(", ".join(dict.fromkeys(fields)))
    return ItemError(f"the reply holds no text, only what we do not read: {names}.")


def model_name(value: Any) -> str:
    """What a response gives as its model. It is "" for anything but text."""
    return one_line(value) if isinstance(value, str) else ""


def one_line(text: str) -> str:
    """A server's own short text, fit for a terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:200]).split())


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
