"""Tolerant parsers for the JSON and Python literals in replies. Nothing here evaluates code.

The tolerant parser accepts JSON as models write it, with slips that leave only one reading.

The slips are a stray backslash, quotes inside a string, single or curly quotes, bare keys, a
missing or extra comma, full-width marks, comments, Python's constants and a missing last brace.
Repair libraries also complete what was cut off and pick among repeated keys, which is guessing.
"""

import ast
import json
import re
import warnings
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

#: The longest reply that is parsed whole. A run stores a longer one, but parsers see only its ends.
MAX_REPLY_CHARS = 1_000_000
#: What the parsers return for text that holds no value; `None` is a value.
UNREADABLE: Any = object()
#: Python's parser needs hundreds of bytes for each byte of a hostile literal.
MAX_LITERAL_CHARS = 100_000

_ERRORS = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError)
_STRING_OR_NULL = re.compile(r"""('[^']*'|"[^"]*")|\bnull\b""")

#: Each broken start may cost a pass over this much of the text.
_MAX_STARTS, _MAX_REPAIRED_CHARS = 200, 20_000
_MAX_DEPTH = 20

_CLOSING = {'"': '"', "'": "'", "“": "”", "‘": "’"}
_QUOTED_KEY = r"""["'“‘]([^"'“”‘’\n{}]{1,100})["'”’]"""
_BARE_KEY = r"(\w[\w -]{0,50}+)"
_GAP = r"(?:\s++|//[^\n]*+|/\*[^*]{0,500}+\*/)*+"
_KEY = re.compile(rf"(?:{_QUOTED_KEY}|{_BARE_KEY})\s*+[:：]")
_START = re.compile(rf"""\{{{_GAP}(?:["'“‘]|{_BARE_KEY}[:：])""")
_SPACE = re.compile(_GAP)
_COMMAS = re.compile(rf"{_GAP}(?:[,，]{_GAP})*+")
_END = re.compile(r"\Z|```")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,20})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?(?![\w.])")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_CONSTANT = re.compile(rf"(?:{'|'.join(_CONSTANTS)})\b", re.IGNORECASE | re.ASCII)
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt']""")


def parse_literal(text: str) -> Any:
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
        return parse_literal(_STRING_OR_NULL.sub(lambda match: match[1] or "None", text))
    return value


@dataclass(frozen=True)
class FoundObject:
    """A JSON object found in a text, with its span."""

    value: dict[str, Any]
    start: int
    end: int
    #: Its strings that hold unescaped quotes, and so may have swallowed a member.
    unsure: tuple[str, ...] = ()


def find_objects(text: str, limit: int = _MAX_STARTS) -> list[FoundObject]:
    r"""Return the outermost JSON objects in `text`, except any that gives a key two values.

    Only the first `limit` places where one could start are tried.

    >>> text = '''{a: "It says "hi".", 'b': True,} {"c": 1, "c": 2}'''
    >>> [found.value for found in find_objects(text)]
    [{'a': 'It says "hi".', 'b': True}]
    """
    objects: list[FoundObject] = []
    for brace in islice(_START.finditer(text), limit):
        start = brace.start()
        if (not objects or start >= objects[-1].end) and (parsed := _object_at(text, start)):
            objects.append(parsed)
    return objects


def _object_at(text: str, start: int) -> FoundObject | None:
    try:
        value, end = _STRICT.raw_decode(text, start)
        return FoundObject(value, start, end)
    except (ValueError, RecursionError):
        parser = _Parser(text[start : start + _MAX_REPAIRED_CHARS])
    try:
        value = parser.object(0)
    except ValueError:
        return None
    if parser.at == _MAX_REPAIRED_CHARS:
        return None
    return FoundObject(value, start, start + parser.at, tuple(parser.unsure))


def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict from `pairs`. Raise `ValueError` if a key has two different values."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) is not value and members[key] != value:
            raise ValueError(f'"{key}" has two values')
    return members


# Models put raw line breaks into strings.
_STRICT = json.JSONDecoder(object_pairs_hook=without_conflicts, strict=False)


class _Parser:
    """A tolerant JSON parser.

    Each method reads one part at `at` and moves past it, or raises `ValueError`.
    """

    def __init__(self, text: str) -> None:
        self._text, self.at = text, 0
        self.unsure: list[str] = []

    def object(self, depth: int) -> dict[str, Any]:
        self.at += 1
        pairs: list[tuple[str, Any]] = []
        while not self._closes("}"):
            # Only after a whole inner object, since any other value may have been cut short.
            if pairs and _END.match(self._text, self.at) and self._follows("}"):
                break
            if not (key := self._take(_KEY)):
                raise ValueError("no key")
            value = self._value(depth, "member" if key[1] else "bare member")
            pairs.append(((key[1] or key[2]).strip(), value))
        return without_conflicts(pairs)

    def _list(self, depth: int) -> list[Any]:
        self.at += 1
        entries = []
        while not self._closes("]"):
            entries.append(self._value(depth, "entry"))
        return entries

    def _value(self, depth: int, place: str) -> Any:
        self._take(_SPACE)
        first = self._text[self.at : self.at + 1]
        if first in ("{", "[") and depth < _MAX_DEPTH:
            return self.object(depth + 1) if first == "{" else self._list(depth + 1)
        if first in _CLOSING:
            return self._string(_CLOSING[first], place)
        if constant := self._take(_CONSTANT):
            value = _CONSTANTS[constant[0].lower()]
        elif number := self._take(_NUMBER):
            value = json.loads(number[0])
        else:
            raise ValueError("no value")
        # Not "3-4", "4/5" or "true or false".
        if not _value_end("", place).match(self._text, self.at):
            raise ValueError("more than a value")
        return value

    def _string(self, quote: str, place: str) -> str:
        """Parse a string, which ends at the first quote that JSON punctuation follows."""
        for mark in _value_end(quote, place).finditer(self._text, self.at + 1):
            if mark[0] == quote:
                written, self.at = self._text[self.at + 1 : mark.start()], mark.end()
                if quote in _ESCAPE.sub("", written):
                    self.unsure.append(written)
                return _ESCAPE.sub(_unescaped, written)
        raise ValueError("no closing quote")

    def _closes(self, bracket: str) -> bool:
        self._take(_COMMAS)
        closed = self._text.startswith(bracket, self.at)
        self.at += closed
        return closed

    def _follows(self, mark: str) -> bool:
        return self._text[: self.at].rstrip().endswith(mark)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self.at):
            self.at = match.end()
        return match


@cache
def _value_end(quote: str, place: str) -> re.Pattern[str]:
    """Compile a pattern for `quote` where a value may end. It matches escapes too, to skip them."""
    if place == "entry":
        after = r"""[,，]?\s*+\]|[,，]\s*+["'“‘{\[0-9-]"""
    else:
        after = rf"(?:[,，]{_GAP})*+(?:\}}|{_QUOTED_KEY}\s*+[:：])"
    if place == "bare member":
        after += rf"|[,，]{_GAP}{_BARE_KEY}[:：]"
    escape = r"\\.|" if quote else ""
    return re.compile(rf"{escape}{quote}(?={_GAP}(?:{after}))")


def _unescaped(escape: re.Match[str]) -> str:
    return "'" if escape[0] == "\\'" else str(json.loads(f'"{escape[0]}"'))
