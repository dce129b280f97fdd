"""Classification of a server's errors and rate-limit headers."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any

from avdialog.base.errors import ContextError, InputError, ItemError
from avdialog.models.remote.wordings import (
    ABOUT_SCHEMA,
    BAD_KEY,
    FILTERED,
    FLAGGED,
    NO_MODEL,
    NOT_TAKEN,
    QUOTA_GONE,
    QUOTA_OR_RATE,
    TOO_LONG,
    UNKNOWN_PART,
    UNPAID,
    UNTRUSTED_KWARGS,
    USER_FLAGGED,
)

RESUME = "then repeat the command; finished work is kept."

#: Converts the error object in a response to an exception.
Reported = Callable[[Any], Exception]

_ACCOUNT_CODE = re.compile(r'"code":\s*"?(401|402|429)\b')
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class PassingError(Exception):
    """A transient failure, worth a retry. `wait` is the delay that the server asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class RateLimitError(PassingError):
    """A rate limit: the server works, but wants fewer requests."""


class QuotaError(RateLimitError):
    """Either a tokens-per-minute limit or a spent quota. Only waiting tells which."""


class NoResponseError(PassingError):
    """A timeout of one attempt."""


class BadRequestError(ItemError):
    """An HTTP 400 or 422, from which an adapter may learn what the server accepts."""

    #: The whole response body, with keys redacted.
    text = ""


class SchemaRefusedError(BadRequestError):
    """A bad request whose error message mentions structured output."""


class FilteredError(ItemError):
    """A request that a content filter blocked. From a turn model, it counts as a refusal."""


class MediaRefusedError(InputError):
    """A server's rejection of a kind of media, or of the form in which the settings send it."""


@contextmanager
def reading(raw: bytes) -> Iterator[None]:
    """Turn errors from parsing the malformed response `raw` into a `RetryableError`."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise PassingError(f"the response holds no message: {raw[:200]!r}") from None


def failure(server: str, status: int, headers: Mapping[str, str], text: str) -> Exception:
    """Return the exception for an HTTP error status. `text` is the body, with keys redacted."""
    message = f"HTTP {status}: {_error_summary(text)}"
    should_retry = headers.get("x-should-retry")
    if status not in (401, 402, 422, 429) and _is_filtered(status, text):
        return FilteredError(message)
    if status == 429 and should_retry != "false" and QUOTA_OR_RATE.search(text):
        return QuotaError(message, retry_after(headers))
    if fatal := _account_error(server, status, text, message) or _media_error(
        server, text, message
    ):
        return fatal
    if status == 429 and "Request too large" in text:
        return ItemError(message)  # this request alone exceeds the per-minute limit
    # Gateways pass it on as a 5xx.
    if status == 413 or (status != 429 and TOO_LONG.search(text)):
        return ContextError(message)
    if should_retry != "false" and (status in (408, 409, 429) or status >= 500):
        delay = _RETRY_DELAY.search(text)
        wait = float(delay[1]) if delay else retry_after(headers)
        return (RateLimitError if status == 429 else PassingError)(message, wait)
    if should_retry == "true":
        return PassingError(message, retry_after(headers))
    if status not in (400, 422):
        return ItemError(message)
    error = (SchemaRefusedError if ABOUT_SCHEMA.search(text) else BadRequestError)(message)
    error.text = text
    return error


def reported_failure(server: str, text: str) -> Exception:
    """Return the exception for an error object that a gateway or stream sends with HTTP 200.

    The request was accepted, so it is retried unless the message or code names a permanent cause.
    """
    if code := _ACCOUNT_CODE.search(text):
        return failure(server, int(code[1]), {}, text)
    if QUOTA_GONE.search(text) or QUOTA_OR_RATE.search(text):
        return failure(server, 429, {}, text)
    message = f"the server reported an error: {_error_summary(text)}"
    if _is_filtered(403, text):
        return FilteredError(message)
    kind = ContextError if TOO_LONG.search(text) else PassingError
    fatal = _account_error(server, 400, text, message) or _media_error(server, text, message)
    return fatal or kind(message)


def _is_filtered(status: int, text: str) -> bool:
    flagged = status == 403 and FLAGGED.search(text)
    return bool(FILTERED.search(text) or (flagged and not USER_FLAGGED.search(text)))


def _account_error(server: str, status: int, text: str, message: str) -> InputError | None:
    """Return an error if the key, the bill or the model's name would fail every request."""
    if UNPAID.search(text):
        return InputError(f"the bill at {server} is unpaid. {message}", f"pay it, {RESUME}")
    if status in (401, 403) or (status == 400 and BAD_KEY.search(text)):
        return InputError(f"{server} refused the key. {message}", f"set a valid key, {RESUME}")
    if status == 402 or (status == 429 and QUOTA_GONE.search(text)):
        return quota_spent(server, message)
    if status in (404, 405) or 300 <= status < 400 or NO_MODEL.search(text):
        return InputError(
            f"{server} does not serve this model. {message}",
            "check the model's name and the base URL, which usually ends in /v1.",
        )
    return None


def _media_error(server: str, text: str, message: str) -> InputError | None:
    """Return an error if the server would reject every request with this kind of media."""
    if UNTRUSTED_KWARGS.search(text):
        return MediaRefusedError(
            f"{server} refuses the settings that go with a video. {message}",
            f"start it with `vllm serve --trust-request-mm-kwargs`, {RESUME}",
        )
    match = NOT_TAKEN.search(text)
    kind = match[match.lastindex or 0].lower() if match else None
    if kind == "video" or UNKNOWN_PART.search(text):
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
    """Return the error for a reply with no text. A retry would be billed and likely the same."""
    names = one_line(", ".join(dict.fromkeys(fields)))
    return ItemError(f"the reply holds no text, only what we do not read: {names}.")


def model_name(value: Any) -> str:
    """Return a response's model field as one line, or "" if it is not a string."""
    return one_line(value) if isinstance(value, str) else ""


def one_line(text: str) -> str:
    """Shorten a server's text to one printable line."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:200]).split())


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the delay in seconds that the Retry-After headers ask for, or None.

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
    """Return the seconds until the rate limit resets, or 0 if another such request fits now.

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


def _error_summary(text: str) -> str:
    return " ".join(_error_message(text).split())[:300]


def _error_message(text: str) -> str:
    try:
        body: Any = json.loads(text)
        body = body[0] if isinstance(body, list) else body
        error = body.get("error") or body.get("detail") or body
        return str(error.get("message", error) if isinstance(error, dict) else error)
    except (ValueError, AttributeError, IndexError, RecursionError):
        return text
