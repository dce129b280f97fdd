"""Classification of a live server's errors and closed connections."""

import re

from avdialog.base.errors import ContextError, InputError, ItemError
from avdialog.models.live.line import ClosedError
from avdialog.models.remote.failures import (
    FilteredError,
    PassingError,
    QuotaError,
    RateLimitError,
    failure,
)

#: After the handshake there is no HTTP status, so it is inferred. The first match counts.
_STATUSES = [
    (status, re.compile(words, re.IGNORECASE))
    for status, words in (
        (401, r"invalid.?api.?key|incorrect api key|api.key.(not.valid|expired|invalid)"),
        (403, r"unregistered callers|permission.denied|access.?denied|unauthenticated"),
        (402, r"billing_not_active|arrearage|credits are depleted"),
        (404, r"model.?not.?found|invalid_model|model.{0,120}(is not found|does not exist)"),
        (429, r"rate.?limit|resource.{1,10}exhausted|quota|throttling|too many"),
        (429, r"session.limit.reached|session slots are in use"),  # speech-to-speech
    )
]
#: Gemini's close frame has no room to say whether the quota is a minute's or a day's.
_QUOTA = "exceeded your current quota"
#: Close codes for a message that the server does not accept.
_OUR_FAULT = (1003, 1007, 1008, 1009)


class LimitedError(ItemError):
    """A rate limit or quota error that ended a running stream."""

    def __init__(self, limit: RateLimitError) -> None:
        super().__init__(str(limit))
        self.limit = limit


def refusal(server: str, text: str, *, ours: bool, setup: bool = False) -> Exception:
    """Return the exception for a live server's error message `text`, which must be redacted.

    `ours` means that the server blames our message, and `setup` that it was the session's setup.
    """
    text = " ".join(text.split())[:300]
    status = next((status for status, words in _STATUSES if words.search(text)), 500)
    error = failure(server, status, {}, text)
    label = f"HTTP {status}: "  # which was never sent
    if isinstance(error, InputError):
        return InputError(error.problem.replace(label, "", 1), error.fix)
    if status == 429 and _QUOTA in text:
        return QuotaError(text)
    if status == 429 or isinstance(error, ContextError | FilteredError):
        return type(error)(text)
    if ours and setup:
        return InputError(
            f"{server} refused the session's settings: {text}",
            "correct the model's name or the model file.",
        )
    return ItemError(text) if ours else PassingError(text)


def closure(server: str, error: ClosedError, *, setup: bool = False) -> Exception:
    """Return the exception for a closed connection."""
    return refusal(server, str(error), ours=error.code in _OUR_FAULT, setup=setup)
