"""Classification of finish reasons. Gateways pass on each vendor's own terms."""

import re
from typing import Any, Literal

from avdialog.base.errors import InputError
from avdialog.models.remote.failures import RESUME

Ending = Literal["refused", "broken", "cut_off", "done", "unknown"]

#: Patterns for each vendor's finish reasons. The first that matches any reason decides.
_FINISH_PATTERNS: tuple[tuple[Ending, str], ...] = (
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


def ending(*reasons: Any) -> Ending:
    """Classify a reply's finish reason and, behind a gateway, the vendor's own reason.

    >>> ending("eos"), ending("stop", "network_error")
    ('done', 'broken')
    >>> ending("error", "SAFETY"), ending(None)
    ('refused', 'unknown')
    """
    words = [re.sub(r"\W", "_", reason[:100].lower()) for reason in reasons if reason]
    if _BANNED in words:
        raise InputError(
            f"Google has limited or closed the account, for prohibited use ({_BANNED.upper()}).",
            f"take it up with Google or use another account, {RESUME}",
        )
    matches = (
        kind for kind, pattern in _FINISH_PATTERNS if any(re.search(pattern, w) for w in words)
    )
    return next(matches, "unknown")
