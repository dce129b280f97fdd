"""Readers for the text, JSON, JSON Lines and TOML files that users write."""

import hashlib
import json
import re
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError

MAX_TEXT_BYTES = 1024**3
MAX_TOML_BYTES = 4 * 1024**2
MAX_DEPTH = 100

# The mark comes first, since a search for a rare character is three times as fast.
_MARK_AT_LINE_START = re.compile("\ufeff(?<=\n\ufeff)")
_FENCED = re.compile(r"(\s*)```[\w+-]*[ \t]*((?=\n).*\n)```\s*", re.DOTALL)

# Both formats are first tokenised. A token in a named group is typed punctuation, which is
# replaced. The others, strings above all, are matched only so that they are passed over.
_WIDE = "\xa0\u3000\u200b，：＝"
_NARROW = str.maketrans(_WIDE, "   ,:=")
_TYPED = rf'(?P<curly>[“”][^“”"\n]*[“”])|(?P<wide>[{_WIDE}])'
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
# Runs of strings with only plain JSON between them, and of numbers, keep large files fast.
_STRINGS = (
    r'(?:"[^"]*+(?:(?<!\\)"|(?:(?<=[^\\]\\)"[^"]*+)+(?<!\\)")'
    rf'[^"“”{_WIDE}/#,]*+,?+[ \n{{]*+(?=")){{1,100}}'
)
_NUMBERS = r"[\[\d](?:[\[\d., ]*[\[\d])?"
# A comment after a value is not taken, since it may be the rest of a text with a stray quote.
_JSON_TOKEN = re.compile(
    rf"{_STRINGS}|{_STRING}|{_NUMBERS}|{_TYPED}"
    r"|(?P<blank>,(?=\s*[}\]])|^[ \t]*(?://.*|#.*|/\*(?s:.*?)\*/))|/\*(?s:.*)",
    re.MULTILINE,
)
_TOML_TOKEN = re.compile(
    r'"""(?s:\\.|.)*?(?:"{3,5}|\Z)'
    rf"|'''(?s:.*?)(?:'{{3,5}}|\Z)|{_STRING}|'[^'\n]*'?|#.*|{_TYPED}"
)
_LONG_KEY = re.compile(rf"\.(?:[\w \t-]+\.){{{MAX_DEPTH}}}")
_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*+(,?)\s*+")
#: What exporters call the one list in an object.
_WRAPPERS = {"data", "rows", "records", "items", "predictions", "results"}


def decode(raw: bytes, where: str) -> str:
    """Decode a user's file, which is in UTF-8, UTF-16 or UTF-32."""
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{where}, line {line}: not {error.encoding.upper()} text.",
            'save it as UTF-8, which a spreadsheet calls "CSV UTF-8".',
        ) from error


def read_text(path: Path, most: int = MAX_TEXT_BYTES) -> str:
    """Read a file's text, with `\\n` as its line end and without a code fence around it."""
    text = decode(_read_bytes(path, most), str(path))
    if "\r" in text:
        # Python's csv module writes \r\r\n on Windows.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined keep their byte-order marks.
    text = _MARK_AT_LINE_START.sub("", text.lstrip("\ufeff"))
    fenced = _FENCED.fullmatch(text)
    return fenced[1] + fenced[2] if fenced else text


def read_nonempty_text(path: Path) -> str:
    """Read the text of a file that may not be empty."""
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty.", "write or copy it again.")
    return text


def read_toml(path: Path, most: int = MAX_TOML_BYTES) -> dict[str, Any]:
    """Read a TOML file. An error never shows the line, which could hold an API key."""
    text = _plain_punctuation(read_text(path, most), _TOML_TOKEN)
    try:
        # The parser's time and memory grow with the square of a key's parts.
        if _LONG_KEY.search(_TOML_TOKEN.sub("x", text)):
            raise RecursionError
        table = tomllib.loads(text)
        values = _nested_values(table)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}.",
            "correct it there. Text needs quotes, and 'single quotes' if it has a backslash.",
        ) from error
    except (RecursionError, ValueError) as error:
        raise _limit_error(str(path), error) from None
    if any(isinstance(value, str) and re.search("[\b\f]", value) for value in values):
        raise InputError(
            f"{path}: a backslash before b or f, as in \\boxed, makes a control character.",
            "write \\\\, or put the text in 'single quotes'.",
        )
    return table


def toml_line(path: Path, holds: Callable[[dict[str, Any]], bool]) -> int:
    """Return the first line by whose end a valid TOML file's table `holds` something.

    The parser keeps no positions, so this bisects the file's beginnings.
    """
    lines = _plain_punctuation(read_text(path, MAX_TOML_BYTES), _TOML_TOKEN).split("\n")

    def held_by(count: int) -> bool:
        for end, closing in product(range(count, 0, -1), ("", "\n]", "\n]}", "\n]}]")):
            with suppress(tomllib.TOMLDecodeError):
                return holds(tomllib.loads("\n".join(lines[:end]) + closing))
        return False

    return bisect_left(range(len(lines)), True, key=held_by)


def read_json(path: Path) -> Any:
    """Read a file that holds one JSON value."""
    return parse_json(read_nonempty_text(path), str(path))


def parse_json(text: str, where: str) -> Any:
    """Parse a text that holds one JSON value. `where` names it in errors."""
    return _JsonText(text, where).value()


def stream_records(path: Path) -> Iterator[Any]:
    """Yield the entries of a JSON list or the values of a JSON Lines file, parsing one by one."""
    return (record for _, record in _JsonText(read_nonempty_text(path), str(path)).records())


def read_records(path: Path) -> list[Any]:
    """Read the entries of a JSON list, or the values of a JSON Lines file."""
    return list(stream_records(path))


def records_by_line(path: Path) -> list[tuple[int | None, Any]]:
    """Read each record with the line on which it starts, which is None within a list."""
    return list(_JsonText(read_nonempty_text(path), str(path)).numbered_records())


class _RepeatedKeyError(ValueError):
    pass


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if value != fields[name]:
                raise _RepeatedKeyError(name)
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


class _JsonText:
    """The text of a JSON or JSON Lines file, parsed as one value or as records."""

    def __init__(self, text: str, where: str) -> None:
        self._text = _plain_punctuation(text, _JSON_TOKEN)
        self._where = where

    def value(self) -> Any:
        value, end = self._parse(self._skip_space(0), is_record=False)
        self._require_end(end)
        return value

    def numbered_records(self) -> Iterator[tuple[int | None, Any]]:
        line, counted = 1, 0
        for start, record in self.records():
            if start is not None:
                line, counted = line + self._text.count("\n", counted, start), start
            yield None if start is None else line, record

    def records(self) -> Iterator[tuple[int | None, Any]]:
        """Return each record with its offset in the text, which is None within a list."""
        start = self._skip_space(0)
        if start == len(self._text):
            raise self._syntax_error("Expecting value", start)
        return self._entries(start) if self._text.startswith("[", start) else self._lines(start)

    def _entries(self, bracket: int) -> Iterator[tuple[None, Any]]:
        start = self._skip_space(bracket + 1)
        more = not self._text.startswith("]", start)
        while more:
            entry, end = self._parse(start)
            yield None, entry
            start, more = self._skip_separator(end)
        if not self._text.startswith("]", start):
            raise self._syntax_error("Expecting ',' or ']'", start)
        self._require_end(start + 1)

    def _lines(self, start: int) -> Iterator[tuple[int | None, Any]]:
        text, size, first = self._text, len(self._text), start
        while start < size:
            record, end = self._parse(start)
            separator = _SEPARATOR.match(text, end)
            assert separator
            following = separator.end()
            if following == size and start == first and _is_wrapper(record):
                yield from ((None, entry) for entries in record.values() for entry in entries)
            else:
                yield start, record
            start = following

    def _parse(self, start: int, is_record: bool = True) -> tuple[Any, int]:
        """Return the value at `start` and its end. The error of a record names its first line."""
        text = self._text
        try:
            value, end = _DECODER.raw_decode(text, start)
            if end - start > 2 * MAX_DEPTH and _has_many_brackets(text, start, end):
                _nested_values(value)
        except (RecursionError, ValueError) as error:
            where = f"{self._where}, line {self._line(start)}" if is_record else self._where
            raise _json_error(where, error) from None
        return value, end

    def _require_end(self, position: int) -> None:
        position, _ = self._skip_separator(position)
        if position < len(self._text):
            raise self._syntax_error("Extra data", position)

    def _syntax_error(self, message: str, position: int) -> InputError:
        return _json_error(self._where, json.JSONDecodeError(message, self._text, position))

    def _line(self, position: int) -> int:
        return self._text.count("\n", 0, position) + 1

    def _skip_space(self, position: int) -> int:
        space = _SPACE.match(self._text, position)
        assert space
        return space.end()

    def _skip_separator(self, position: int) -> tuple[int, bool]:
        """Return where the next value starts, and whether a comma comes before it."""
        separator = _SEPARATOR.match(self._text, position)
        assert separator
        return separator.end(), bool(separator[1])


def _read_bytes(path: Path, most: int) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file.", "check the path.")
        if path.stat().st_size > most:
            power = min(3, (most.bit_length() - 1) // 10)
            limit = f"{most >> 10 * power} {('bytes', 'KiB', 'MiB', 'GiB')[power]}"
            raise InputError(
                f"{path}: past the limit of {limit} for such a file.",
                "split it, or check that this is the right file.",
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.", "check its path and permissions.") from error


def _plain_punctuation(text: str, tokens: re.Pattern[str]) -> str:
    """Replace typed punctuation by text of the same length, so that errors keep their place."""
    pieces, end = [], 0
    # Unlike `sub`, this makes no copy of a text that has nothing to replace.
    for token in tokens.finditer(text):
        if token.lastgroup:
            pieces += [text[end : token.start()], _replacement(token)]
            end = token.end()
    return "".join([*pieces, text[end:]])


def _replacement(token: re.Match[str]) -> str:
    if token.lastgroup == "curly":
        return f'"{token[0][1:-1]}"'
    if token.lastgroup == "wide":
        return token[0].translate(_NARROW)
    return re.sub(".", " ", token[0])


def _is_wrapper(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and len(value) == 1
        and all(name in _WRAPPERS and isinstance(inner, list) for name, inner in value.items())
    )


def _has_many_brackets(text: str, start: int, end: int) -> bool:
    """Return whether a value could be too deep. Finding is faster than counting or walking it."""
    far = start + MAX_DEPTH
    if text.find("[", far, end) < 0 and text.find("{", far, end) < 0:
        return False
    return text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH


def _nested_values(value: Any) -> list[Any]:
    """Return the values at every depth. Raise `RecursionError` past `MAX_DEPTH`."""
    values, level = [], [value]
    for _ in range(MAX_DEPTH + 1):
        values += level
        nests = (each for each in level if isinstance(each, dict | list))
        level = [v for nest in nests for v in (nest.values() if isinstance(nest, dict) else nest)]
        if not level:
            return values
    raise RecursionError


def _json_error(where: str, error: Exception) -> InputError:
    if isinstance(error, json.JSONDecodeError):
        return InputError(
            f"{where}: not valid JSON ({error.msg}: line {error.lineno}, column {error.colno}).",
            "correct it there; a file that ends early was cut off while being written.",
        )
    if isinstance(error, _RepeatedKeyError):
        twice = f'"{error.args[0][:80]}" is given twice in one object'
        return InputError(f"{where}: {twice}.", "remove one.")
    return _limit_error(where, error)


def _limit_error(where: str, error: Exception) -> InputError:
    deep = f"nested too deeply, past the limit of {MAX_DEPTH} levels"
    what = deep if isinstance(error, RecursionError) else "a number of thousands of digits"
    return InputError(f"{where}: {what}.", "check that this is the right file.")


def file_digest(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
