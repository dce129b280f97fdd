"""Finding the dict or list that is a reply's answer, inside whatever the model put around it."""

import re
from collections.abc import Collection
from typing import Any

from avdialog.scoring.answers import MAX_REPLY_CHARS, normalise
from avdialog.scoring.literals import UNREADABLE, json_or_literal
from avdialog.scoring.loose_json import find_objects

_BRACKET = re.compile(r"[{}\[\]]")
_OPENER = {"}": "{", "]": "["}
_NESTED = re.compile(r"\[\s*+(?:[\[{]|(?:None|null)\b)")
_STARTS_DATA = re.compile(r"""\[\s*+[\[{]|\{\s*+["'0-9]""")
_INSIDE_DATA = re.compile(r"""(?:[\[,]|["'0-9]\s*:)\s*$""")
_MAX_RECORDS, _MAX_WRAPPERS = 1000, 4

#: Keys, as `normalise` leaves them, under which models put their whole answer.
_WRAPPERS = frozenset(
    {"answer", "answers", "final answer", "result", "results", "output", "response", "data"}
    | {"prediction", "predictions", "objects", "detections", "items"}
)
#: Keys that say something about the answer, and name no class.
REMARKS = frozenset(
    {"reason", "reasoning", "explanation", "thought", "thinking", "note", "notes", "description"}
    | {"confidence", "score", "total", "count", "id", "error", "status", "code", "message"}
    | {"status code", "error code", "detail", "success"}
)
#: Those of them that cannot hold an answer in words or a number.
_STATUS = REMARKS - {"reason", "reasoning", "explanation", "description", "total", "count"}
_FENCE = re.compile(r"```(?:json)?")
_LABELS = ("label", "name", "class", "category", "kind", "object", "type", "source", "sound")


def answer_value(reply: str, wrappers: Collection[str] = ()) -> Any:
    """The reply's last dict, or list of dicts or lists, out of any wrapper such as `answer`.

    None if there is no such thing. `UNREADABLE` if it is broken, cut off or reports an error.

    >>> answer_value('Not {"cat": 1}. So: {"answer": [{"dog": 2}]} See [1].')
    [{'dog': 2}]
    """
    value = _last_structure(reply[-MAX_REPLY_CHARS:])
    for _ in range(_MAX_WRAPPERS):
        members = by_name(value)
        if _reports_error(members):
            return UNREADABLE
        inner = [each for key, each in members.items() if key in _WRAPPERS or key in wrappers]
        if len(inner) != 1:
            break
        value = inner[0]
        if isinstance(value, str):
            value = _last_structure(value) if "{" in value else value
        if value is None:
            return UNREADABLE
    return value


def is_status(reply: str) -> bool:
    """Whether the whole reply is JSON that reports an error, or only says something of itself.

    >>> is_status('{"error": {"code": 3}}'), is_status('{"score": 1}'), is_status('{"dogs": 3}')
    (True, True, False)
    """
    text = _FENCE.sub("", reply).strip() if "{" in reply else ""
    return text.startswith(("{", "[")) and _is_status(json_or_literal(text), _MAX_WRAPPERS)


def _is_status(value: Any, depth: int) -> bool:
    if isinstance(value, list):
        return bool(depth and value) and all(_is_status(each, depth - 1) for each in value)
    members = by_name(value)
    others = (
        key in _WRAPPERS and depth and _is_status(each, depth - 1)
        for key, each in members.items()
        if key not in _STATUS
    )
    return bool(members) and (_reports_error(members) or all(others))


def _reports_error(members: dict[str, Any]) -> bool:
    return any(map(members.get, ("error", "errors", "refusal")))


def by_name(value: Any) -> dict[str, Any]:
    """A dict's members under normalised keys. Empty for anything else."""
    if not isinstance(value, dict):
        return {}
    return {name_of(key): each for key, each in value.items()}


def name_of(key: Any) -> str:
    """A key or label with case, spaces, hyphens and underscores folded. Empty if it is no text."""
    if isinstance(key, str):
        return normalise(key)
    return str(key) if type(key) is int and 0 <= key < 10**9 else ""


def label_of(record: Any) -> str:
    """What an object such as `{"label": "dog", ...}` is about. Empty if it does not say."""
    members = by_name(record)
    return next((name_of(members[key]) for key in _LABELS if isinstance(members.get(key), str)), "")


def _last_structure(text: str) -> Any:
    spans, unclosed = _outermost(text)
    spans = [
        (start, end)
        for start, end in spans
        if text.find("{", start, end) >= 0 or _NESTED.match(text, start)
    ]
    is_cut = any(_STARTS_DATA.match(text, start) for start in unclosed)
    if not spans:
        return UNREADABLE if is_cut else None
    start, end = spans.pop()
    if is_cut and _INSIDE_DATA.search(text[max(0, start - 100) : start]):
        return UNREADABLE  # a part of something that was cut off
    value = _parsed(text[start:end])
    if isinstance(value, set) or value is UNREADABLE:
        # Brackets around an answer may be prose, as in "[Final: {...}]".
        return _last_structure(text[start + 1 : end - 1]) if _is_aside(text, start) else UNREADABLE
    # Labelled objects may come one to a line, with no list around them.
    records = [value]
    while label_of(records[-1]) and spans and not text[spans[-1][1] : start].strip(", \r\n\t"):
        if len(records) == _MAX_RECORDS:
            return UNREADABLE
        start, end = spans.pop()
        records.append(_parsed(text[start:end]))
    return records[::-1] if len(records) > 1 else value


def _is_aside(text: str, start: int) -> bool:
    return text[start] == "[" and text[start + 1].isalpha() and text.count("[") < 100


def _outermost(text: str) -> tuple[list[tuple[int, int]], list[int]]:
    """The spans of the outermost balanced brackets, and where the unclosed ones start."""
    spans: list[tuple[int, int]] = []
    opened: dict[str, list[int]] = {"{": [], "[": []}
    for bracket in _BRACKET.finditer(text):
        if bracket[0] in opened:
            opened[bracket[0]].append(bracket.start())
        elif waiting := opened[_OPENER[bracket[0]]]:
            start = waiting.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, bracket.end()))
    return spans, [*opened["{"], *opened["["]]


def _parsed(text: str) -> Any:
    value = json_or_literal(text)
    if value is not UNREADABLE:
        return value
    whole = f'{{"value": {text}}}'
    found = find_objects(whole, limit=1)
    return found[0].value["value"] if found and found[0].end == len(whole) else UNREADABLE
