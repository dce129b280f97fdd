"""Reading dicts and lists out of replies. Nothing here evaluates code."""

import ast
import json
import re
import warnings
from typing import Any

#: The longest reply that is parsed whole. A run stores a longer one, but parsers see only its ends.
MAX_REPLY_CHARS = 1_000_000
#: What the parsers return for text that holds no value; `None` is a value.
UNREADABLE: Any = object()
#: Python's parser needs hundreds of bytes for each byte of a hostile literal.
MAX_LITERAL_CHARS = 100_000

_ERRORS = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError)
_STRING_OR_NULL = re.compile(r"""('[^']*'|"[^"]*")|\bnull\b""")


def literal(text: str) -> Any:
    """Parse `text` as a Python literal, or return `UNREADABLE`."""
    if len(text) > MAX_LITERAL_CHARS:
        return UNREADABLE
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except _ERRORS:
        return UNREADABLE


def json_value(text: str) -> Any:
    """Parse `text` as JSON, or return `UNREADABLE`."""
    if len(text) > MAX_REPLY_CHARS:
        return UNREADABLE
    try:
        return json.loads(text)
    except _ERRORS:
        return UNREADABLE


def json_or_literal(text: str) -> Any:
    """Parse `text` as JSON or a Python literal, which may hold `null`, or return `UNREADABLE`."""
    # With no other quote or escape in it, a dict in single quotes is JSON, which parses faster.
    value = json_value(text if '"' in text or "\\" in text else text.replace("'", '"'))
    if value is UNREADABLE and len(text) <= MAX_LITERAL_CHARS:
        return literal(_STRING_OR_NULL.sub(lambda match: match[1] or "None", text))
    return value
