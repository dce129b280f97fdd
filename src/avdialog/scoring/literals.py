"""Reading dicts and lists out of replies. Nothing here evaluates code."""

import ast
import json
import re
import warnings
from itertools import islice
from typing import Any

from avdialog.scoring.answers import MAX_REPLY_CHARS

#: What the readers return for text that holds no value; `None` is a value.
UNREADABLE: Any = object()
#: Python's parser needs hundreds of bytes for each byte of a hostile literal.
MAX_LITERAL_CHARS = 100_000

_ERRORS = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError)
_BRACE = re.compile(r"[{}]")
_OBJECT_START = re.compile(r'\{\s*"')
#: Each broken start may cost a pass over the whole text.
_MAX_OBJECT_STARTS = 200
_STRING_OR_NULL = re.compile(r"""('[^']*'|"[^"]*")|\bnull\b""")


def literal(text: str) -> Any:
    """`text` as a Python literal, or `UNREADABLE`."""
    if len(text) > MAX_LITERAL_CHARS:
        return UNREADABLE
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except _ERRORS:
        return UNREADABLE


def json_value(text: str) -> Any:
    """`text` as JSON, or `UNREADABLE`."""
    if len(text) > MAX_REPLY_CHARS:
        return UNREADABLE
    try:
        return json.loads(text)
    except _ERRORS:
        return UNREADABLE


def json_or_literal(text: str) -> Any:
    """`text` as JSON, as a Python literal or as a literal with JSON's `null`, or `UNREADABLE`."""
    # With no other quote or escape in it, a dict in single quotes is JSON, which parses faster.
    value = json_value(text if '"' in text or "\\" in text else text.replace("'", '"'))
    if value is UNREADABLE and len(text) <= MAX_LITERAL_CHARS:
        return literal(_STRING_OR_NULL.sub(lambda match: match[1] or "None", text))
    return value


def last_dict(text: str) -> dict[Any, Any] | None:
    """The last outermost balanced `{...}` of `text`, if it is a dict.

    >>> last_dict("Not {'cat': 1} but answer={'dog': 2, 'cow': null}.")
    {'dog': 2, 'cow': None}
    """
    text = text[-MAX_REPLY_CHARS:]
    opened: list[int] = []
    span = None
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            span = slice(opened.pop(), brace.end())
    value = json_or_literal(text[span]) if span else None
    return value if isinstance(value, dict) else None


def json_objects(text: str) -> list[dict[str, Any]]:
    """The outermost JSON objects in `text`. One that repeats a key is not among them.

    >>> json_objects('So: {"a": {"b": "}"}}, and not {"a": 1, "a": 2}.')
    [{'a': {'b': '}'}}]
    """
    found, position = [], 0
    for start in islice(_OBJECT_START.finditer(text), _MAX_OBJECT_STARTS):
        if start.start() >= position:
            try:
                value, position = _OBJECTS.raw_decode(text, start.start())
            except _ERRORS:
                continue
            found.append(value)
    return found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)


# Models put raw line breaks into strings.
_OBJECTS = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
