"""Finding the dict or list that is a reply's answer, inside whatever the model put around it."""

import re
from collections.abc import Collection
from typing import Any

from avdialog.scoring.answers import MAX_WRAPPERS, WRAPPERS, by_name, name_of, reports_error
from avdialog.scoring.literals import MAX_REPLY_CHARS, UNREADABLE, json_or_literal
from avdialog.scoring.loose_json import find_objects

_BRACKET = re.compile(r"[{}\[\]]")
_OPENER = {"}": "{", "]": "["}
_NESTED = re.compile(r"\[\s*+(?:[\[{]|(?:None|null)\b)")
_STARTS_DATA = re.compile(r"""\[\s*+[\[{]|\{\s*+["'0-9]""")
_INSIDE_DATA = re.compile(r"""(?:[\[,]|["'0-9]\s*:)\s*$""")
_MAX_RECORDS = 1000

_LABELS = ("label", "name", "class", "category", "kind", "object", "type", "source", "sound")


def answer_value(reply: str, wrappers: Collection[str] = ()) -> Any:
    """Return the reply's last dict, or list of dicts or lists, unwrapped from keys like `answer`.

    Return None if there is none, and `UNREADABLE` if it is broken, cut off or reports an error.

    >>> answer_value('Not {"cat": 1}. So: {"answer": [{"dog": 2}]} See [1].')
    [{'dog': 2}]
    """
    value = _last_structure(reply[-MAX_REPLY_CHARS:])
    for _ in range(MAX_WRAPPERS):
        members = by_name(value)
        if reports_error(members):
            return UNREADABLE
        inner = [each for key, each in members.items() if key in WRAPPERS or key in wrappers]
        if len(inner) != 1:
            break
        value = inner[0]
        if isinstance(value, str):
            value = _last_structure(value) if "{" in value else value
        if value is None:
            return UNREADABLE
    return value


def label_of(record: Any) -> str:
    """Return the normalised label of an object such as `{"label": "dog", ...}`, or ""."""
    members = by_name(record)
    return next((name_of(members[key]) for key in _LABELS if isinstance(members.get(key), str)), "")


def _last_structure(text: str) -> Any:
    spans, unclosed = _outermost_brackets(text)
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
    value = _parse_structure(text[start:end])
    if isinstance(value, set) or value is UNREADABLE:
        # Brackets around an answer may be prose, as in "[Final: {...}]".
        return _last_structure(text[start + 1 : end - 1]) if _is_aside(text, start) else UNREADABLE
    # Labelled objects may come one to a line, with no list around them.
    records = [value]
    while label_of(records[-1]) and spans and not text[spans[-1][1] : start].strip(", \r\n\t"):
        if len(records) == _MAX_RECORDS:
            return UNREADABLE
        start, end = spans.pop()
        records.append(_parse_structure(text[start:end]))
    return records[::-1] if len(records) > 1 else value


def _is_aside(text: str, start: int) -> bool:
    return text[start] == "[" and text[start + 1].isalpha() and text.count("[") < 100


def _outermost_brackets(text: str) -> tuple[list[tuple[int, int]], list[int]]:
    """Return the spans of the outermost balanced brackets, and where the unclosed ones start."""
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


def _parse_structure(text: str) -> Any:
    value = json_or_literal(text)
    if value is not UNREADABLE:
        return value
    whole = f'{{"value": {text}}}'
    found = find_objects(whole, limit=1)
    return found[0].value["value"] if found and found[0].end == len(whole) else UNREADABLE
