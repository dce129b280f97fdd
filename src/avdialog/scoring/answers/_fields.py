"""The keys of a reply in JSON: which hold its answer, and which only report on it."""

import re
from typing import Any

from avdialog.scoring.answers._text import normalise
from avdialog.scoring.literals import json_or_literal

MAX_WRAPPERS = 4
#: Keys, as `normalise` leaves them, under which models put their whole answer.
WRAPPERS = frozenset(
    {"answer", "answers", "final answer", "result", "results", "output", "response", "data"}
    | {"prediction", "predictions", "objects", "detections", "items"}
)
#: Keys that say something about the answer, and name no class.
REMARKS = frozenset(
    {"reason", "reasoning", "explanation", "thought", "thinking", "note", "notes", "description"}
    | {"confidence", "score", "total", "count", "id", "error", "status", "code", "message"}
    | {"status code", "error code", "detail", "success"}
)
#: The metadata keys that cannot hold an answer in words or a number.
_STATUS = REMARKS - {"reason", "reasoning", "explanation", "description", "total", "count"}
_JSON_FENCE = re.compile(r"```(?:json)?")


def is_status(reply: str) -> bool:
    """Return whether the whole reply is JSON that holds only an error or status metadata.

    >>> is_status('{"error": {"code": 3}}'), is_status('{"score": 1}'), is_status('{"dogs": 3}')
    (True, True, False)
    """
    text = _JSON_FENCE.sub("", reply).strip() if "{" in reply else ""
    return text.startswith(("{", "[")) and _is_status(json_or_literal(text), MAX_WRAPPERS)


def _is_status(value: Any, depth: int) -> bool:
    if isinstance(value, list):
        return bool(depth and value) and all(_is_status(each, depth - 1) for each in value)
    members = by_name(value)
    others = (
        key in WRAPPERS and depth and _is_status(each, depth - 1)
        for key, each in members.items()
        if key not in _STATUS
    )
    return bool(members) and (reports_error(members) or all(others))


def reports_error(members: dict[str, Any]) -> bool:
    """Return whether a JSON object has a non-empty `error`, `errors` or `refusal`."""
    return any(map(members.get, ("error", "errors", "refusal")))


def by_name(value: Any) -> dict[str, Any]:
    """Return a dict with its keys normalised, or an empty dict for any other value."""
    if not isinstance(value, dict):
        return {}
    return {name_of(key): each for key, each in value.items()}


def name_of(key: Any) -> str:
    """Fold a key's case, spaces, hyphens and underscores.

    Return "" if it is not text or an index.
    """
    if isinstance(key, str):
        return normalise(key)
    return str(key) if type(key) is int and 0 <= key < 10**9 else ""
