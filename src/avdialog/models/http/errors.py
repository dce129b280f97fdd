"""Classification of a server's errors, rate-limit headers and finish reasons."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from avdialog.base.errors import ContextLengthError, InputError, ItemError

RESUME_HINT = "then repeat the command; finished work is kept."

#: Converts the error object in a response to an exception.
ErrorFactory = Callable[[Any], Exception]

_ACCOUNT_CODE = re.compile(r'"code":\s*"?(401|402|429)\b')
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

FinishKind = Literal["refused", "broken", "cut_off", "done", "unknown"]

#: Patterns for each vendor's finish reasons. The first that matches any reason decides.
_FINISH_PATTERNS: tuple[tuple[FinishKind, str], ...] = (
    (
        "refused",
        r"content_?filter|filtered|safety|recitation|blocklist|prohibited|refus|guardrail|toxic"
        r"|sensitive|moderat|policy|model_armor|^(spii|language|escalation|blocked)$",
    ),
    (
        "broken",
        r"error|abort|fail|cancel|interrupt|time_?out|timed_out|overload|insufficient|unavailable"
        r"|exception|exhausted|disconnect|rate_?limit|malformed|unexpected|missing|too_many"
        r"|(^|_)other$",
    ),
    ("cut_off", r"length|max_?\w*tokens|limit|context_window|continuation|incomplete|repetition"),
    ("done", r"stop|eos|(^|_)end|complete|finished|done|normal|success|tool|function_call"),
)
_BANNED = "pup_limited_disabled"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_BAD_KEY = _any_of(
    r"API_KEY_INVALID|API key (not valid|expired)",  # Gemini
    r"No connected db|no_db_connection",  # LiteLLM, for any key but its master key
)
_NO_MODEL = _any_of(r"Invalid model name", r"is not a valid model ID")  # LiteLLM, OpenRouter
#: From DashScope.
_UNPAID = _any_of(r"(?-i:\bArrearage\b)", r"make sure your account is in good standing")
# Gemini's limits for a minute say "quota" too, so only its daily and zero ones count as spent.
_QUOTA_SPENT = _any_of(
    r"insufficient_quota|billing_not_active", r'"quotaId":\s*"[^"]*PerDay|limit: 0\b(?!\.)'
)
#: DashScope's tokens-per-minute limit. OpenAI uses the second message for a spent quota.
_QUOTA_OR_RATE = _any_of(
    r"Allocated quota exceeded|Throttling\.AllocationQuota",
    r"(?s:\A(?=.*insufficient_quota)(?=.*exceeded your current quota))",
)
_CONTENT_FILTER = _any_of(
    r"Data_?Inspection_?Failed|data may contain inappropriate content",  # DashScope
    r"\bcontent_filter\b|ResponsibleAIPolicyViolation",  # Azure
    r"triggering Azure OpenAI.{1,8}content management policy",
    r"content_?policy_?violation|moderation_blocked|violating our usage policy",  # OpenAI
    r"rejected as a result of (our|the) safety system",
    r"input was flagged|flagged_input",  # OpenRouter
)
#: With a 403, this means a content filter, unless it is about the account.
_FLAGGED = _any_of(r"\bflagged\b")
_USER_FLAGGED = _any_of(r"\b(account|key|organi[sz]ation|project|IP)\b[^.\"]{0,40}\bflagged")
_SCHEMA_ERROR = _any_of(
    r"response.?(format|schema|mime)|json.?(schema|mode)|structured.?output|guided.?(json|decod)"
)
_TOO_LONG = _any_of(
    r"context_length_exceeded|maximum context length|exceeds the context window",  # OpenAI
    r"input token count.{0,20} exceeds|request payload size exceeds the limit",  # Gemini
    r"longer than the (maximum model|model's context) length",  # vLLM, SGLang
    r"exceeds the available context size|prompt is too long",  # llama.cpp, Anthropic
    r"range of input length should be|total message token length exceed",  # DashScope
    r"the (audio|video file) is too long|multimodal file size is too large",
    r"max bytes per data-uri item",
)
_LOADING = _any_of(r"loading model|model is (currently |still )?loading")  # llama.cpp, the Hub
#: From LiteLLM, and from vLLM as it goes down.
_BACKEND_GONE = _any_of(r"connection ?error|cannot connect to host", r"EngineDead|EngineCore")
_UNTRUSTED_KWARGS = _any_of(  # vLLM
    r"trust.request.mm.kwargs", r"(mm_processor|media_io)_kwargs[^.]{0,80}(disabled|not allowed)"
)
#: From llama.cpp and vLLM. The group that matches is the kind of media.
_UNSUPPORTED_MEDIA = _any_of(
    r"\b(audio|image|video) input is not supported", r"At most 0 (audio|image|video)\(s\) may be"
)
#: From llama.cpp and LiteLLM. Of our parts, only those for video are not OpenAI's own.
_UNKNOWN_PART = _any_of(
    r"unsupported content\[\]\.type|Invalid user message at index",
    r"((unsupported|unknown) [\w ]{0,20}type|invalid value)\W{1,6}(video_url|input_video)\b",
)


class RetryableError(Exception):
    """A transient failure, worth a retry. `wait` is the delay that the server asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class RateLimitError(RetryableError):
    """A rate limit: the server works, but wants fewer requests."""


class QuotaError(RateLimitError):
    """Either a tokens-per-minute limit or a spent quota. Only waiting tells which."""


class NoResponseError(RetryableError):
    """A timeout of one attempt."""


class UnavailableServerError(RetryableError):
    """A failure which may mean that the server has gone away, or only that this request broke."""


class UnreachableError(UnavailableServerError):
    """A failure that no request could have caused, such as a refused connection."""


class BrokenResponseError(UnavailableServerError):
    """A response that began and did not end, and so may be billed."""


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
def retry_on_parse_error(raw: bytes) -> Iterator[None]:
    """Turn errors from parsing the malformed response `raw` into a `RetryableError`."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise RetryableError(f"the response holds no message: {raw[:200]!r}") from None


def http_error(server: str, status: int, headers: Mapping[str, str], text: str) -> Exception:
    """Return the exception for an HTTP error status. `text` is the body, with keys redacted."""
    message = f"HTTP {status}: {_error_summary(text)}"
    should_retry = headers.get("x-should-retry")
    if status not in (401, 402, 422, 429) and _is_filtered(status, text):
        return FilteredError(message)
    if status == 429 and should_retry != "false" and _QUOTA_OR_RATE.search(text):
        return QuotaError(message, retry_after(headers))
    fatal = _account_error(server, status, text, message) or _media_error(server, text, message)
    if fatal:
        return fatal
    if status == 429 and "Request too large" in text:
        return ItemError(message)  # this request alone exceeds the per-minute limit
    # Gateways pass it on as a 5xx.
    if status == 413 or (status != 429 and _TOO_LONG.search(text)):
        return ContextLengthError(message)
    if should_retry != "false" and (status in (408, 409, 429) or status >= 500):
        delay = _RETRY_DELAY.search(text)
        wait = float(delay[1]) if delay else retry_after(headers)
        return _retryable_kind(status, text)(message, wait)
    if should_retry == "true":
        return RetryableError(message, retry_after(headers))
    if status not in (400, 422):
        return ItemError(message)
    error = (SchemaRefusedError if _SCHEMA_ERROR.search(text) else BadRequestError)(message)
    error.text = text
    return error


def _retryable_kind(status: int, text: str) -> type[RetryableError]:
    if status == 429:
        return RateLimitError
    if status == 503 and _LOADING.search(text):
        return UnreachableError
    is_gone = status in (502, 503) or (status == 500 and _BACKEND_GONE.search(text))
    return UnavailableServerError if is_gone else RetryableError


def embedded_error(server: str, text: str) -> Exception:
    """Return the exception for an error object that a gateway or stream sends with HTTP 200.

    The request was accepted, so it is retried unless the message or code names a permanent cause.
    """
    if code := _ACCOUNT_CODE.search(text):
        return http_error(server, int(code[1]), {}, text)
    if _QUOTA_SPENT.search(text) or _QUOTA_OR_RATE.search(text):
        return http_error(server, 429, {}, text)
    message = f"the server reported an error: {_error_summary(text)}"
    if _is_filtered(403, text):
        return FilteredError(message)
    kind = ContextLengthError if _TOO_LONG.search(text) else RetryableError
    fatal = _account_error(server, 400, text, message) or _media_error(server, text, message)
    return fatal or kind(message)


def _is_filtered(status: int, text: str) -> bool:
    flagged = status == 403 and _FLAGGED.search(text)
    return bool(_CONTENT_FILTER.search(text) or (flagged and not _USER_FLAGGED.search(text)))


def _account_error(server: str, status: int, text: str, message: str) -> InputError | None:
    """Return an error if the key, the bill or the model's name would fail every request."""
    if _UNPAID.search(text):
        return InputError(f"the bill at {server} is unpaid. {message}", f"pay it, {RESUME_HINT}")
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(text)):
        return InputError(f"{server} refused the key. {message}", f"set a valid key, {RESUME_HINT}")
    if status == 402 or (status == 429 and _QUOTA_SPENT.search(text)):
        return quota_spent_error(server, message)
    if status in (404, 405) or 300 <= status < 400 or _NO_MODEL.search(text):
        return InputError(
            f"{server} does not serve this model. {message}",
            "check the model's name and the base URL, which usually ends in /v1.",
        )
    return None


def _media_error(server: str, text: str, message: str) -> InputError | None:
    """Return an error if the server would reject every request with this kind of media."""
    if _UNTRUSTED_KWARGS.search(text):
        return MediaRefusedError(
            f"{server} refuses the settings that go with a video. {message}",
            f"start it with `vllm serve --trust-request-mm-kwargs`, {RESUME_HINT}",
        )
    match = _UNSUPPORTED_MEDIA.search(text)
    kind = match[match.lastindex or 0].lower() if match else None
    if kind == "video" or _UNKNOWN_PART.search(text):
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


def quota_spent_error(server: str, message: str) -> InputError:
    return InputError(
        f"the quota at {server} is spent. {message}", f"add credit or wait, {RESUME_HINT}"
    )


def no_text_error(fields: Iterable[str]) -> ItemError:
    """Return the error for a reply with no text. A retry would be billed and likely the same."""
    names = one_line(", ".join(dict.fromkeys(fields)))
    return ItemError(f"the reply holds no text, only what we do not read: {names}.")


def parse_model_name(value: Any) -> str:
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


def rate_limit_wait(headers: Mapping[str, str], tokens: float) -> float:
    """Return the seconds until the rate limit resets, or 0 if another such request fits now.

    >>> rate_limit_wait({"x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "1m"}, 50)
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


def classify_finish(*reasons: Any) -> FinishKind:
    """Classify a reply's finish reason and, behind a gateway, the vendor's own reason.

    >>> classify_finish("eos"), classify_finish("stop", "network_error")
    ('done', 'broken')
    >>> classify_finish("error", "SAFETY"), classify_finish(None)
    ('refused', 'unknown')
    """
    words = [re.sub(r"\W", "_", reason[:100].lower()) for reason in reasons if reason]
    if _BANNED in words:
        raise InputError(
            f"Google has limited or closed the account, for prohibited use ({_BANNED.upper()}).",
            f"take it up with Google or use another account, {RESUME_HINT}",
        )
    matches = (
        kind for kind, pattern in _FINISH_PATTERNS if any(re.search(pattern, w) for w in words)
    )
    return next(matches, "unknown")
