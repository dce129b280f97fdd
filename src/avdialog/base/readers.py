"""Readers for the text, JSON, JSON Lines and TOML files that users write."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from avdialog.base.errors import InputError

_NOT_TEXT = {
    (b"version https://git-lfs",): ("a Git LFS pointer, not the file", "run `git lfs pull`."),
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): ("a compressed file", "unpack it."),
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): (
        "a workbook, document or archive, not text",
        'unpack an archive, and save a sheet as "CSV UTF-8".',
    ),
    (b"{\\rtf",): ("rich text (RTF)", "save it as plain text; in TextEdit, Make Plain Text."),
    (b"PAR1\x15",): ("a Parquet file, not text", "export its rows as JSON Lines."),
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): ("a web page", "download the file itself."),
}
_FENCED = re.compile(r"(\s*)```[\w+-]*[ \t]*(?=\n)")

MAX_DEPTH = 100

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_TYPED = r'(?P<curly>[“”][^“”"\n]*[“”])|(?P<wide>[\xa0\u3000\u200b，：＝])'
# A comment after a value is not taken, since it may be the rest of a text with a stray quote.
_JSON_SLIPS = re.compile(
    rf"{_STRING}|{_TYPED}|(?P<idle>,(?=\s*[}}\]])|^[ \t]*(?://|#).*)"
    r"|(?P<block>^[ \t]*/\*(?s:.*?)(?:\*/|\Z))",
    re.MULTILINE,
)
_TOML_SLIPS = re.compile(
    r'"""(?s:\\.|.)*?(?:"{3,5}|\Z)'
    rf"|'''(?s:.*?)(?:'{{3,5}}|\Z)|{_STRING}|'[^'\n]*'?|#.*|{_TYPED}"
)
_NARROW = str.maketrans("\xa0\u3000\u200b，：＝", "   ,:=")
_LONG_KEY = re.compile(rf"\.(?:[\w \t-]+\.){{{MAX_DEPTH}}}")
_BETWEEN = re.compile(r"\s*(?:,\s*)?")
_BACKSLASH = "a backslash starts an escape here", "write paths with /, and any other as \\\\."

MAX_TEXT_BYTES = 1024**3
MAX_TOML_BYTES = 4 * 1024**2
_PIECE = 1024**2
_AFTER_ENTRY = re.compile(r"\s*(?:,\s*|(?P<end>\])\s*\Z)")
_AFTER_LINE = re.compile(r"[ \t]*(?:\n\s*|\Z)")
#: What exporters call the one list in an object.
_WRAPPERS = {"data", "rows", "records", "items", "predictions", "results"}


def decode(raw: bytes, where: str) -> str:
    """UTF-8, UTF-16 or UTF-32 as text whose lines end in `\\n`, and keep their numbers."""
    for starts, (what, fix) in _NOT_TEXT.items():
        if raw.startswith(starts):
            raise InputError(f"{where}: {what}.", fix)
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{where}, line {line}: not {error.encoding.upper()} text.",
            'save it as UTF-8, which a spreadsheet calls "CSV UTF-8". '
            "`iconv -f GBK -t UTF-8` converts GBK, and `-f CP1252` Windows-1252.",
        ) from error
    if "\r" in text:
        # Python's csv module writes \r\r\n on Windows.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InputError(
            f"{where}, line {line}: not UTF-8 text, for it has a NUL character.",
            "remove it. A crash leaves these, and so does adding UTF-16 to a UTF-8 file.",
        )
    # Files that were joined keep their marks, and `copy` on Windows ends them with Ctrl-Z.
    return _unfenced(text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a"))


def _unfenced(text: str) -> str:
    """Without the code fence that it was copied in."""
    if (opening := _FENCED.match(text)) and text.rstrip().endswith("\n```"):
        return opening[1] + text.rstrip()[opening.end() : -3]
    return text


# JSON and TOML as people type them: slips with one meaning are mended, and the rest named.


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


def json_at(text: str, start: int) -> tuple[Any, int]:
    """The strict JSON value there, and its end. Raises `ValueError` or `RecursionError`."""
    value, end = _DECODER.raw_decode(text, start)
    if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH:
        for _ in _levels(value):
            pass
    return value, end


def parse_json(text: str, where: str, *, several: bool = False) -> list[tuple[int, Any]]:
    """The value with its first line or, if `several` may follow one another, each of them."""
    try:
        return _json_values(text, where, several)
    except InputError as error:
        if not isinstance(error.__cause__, json.JSONDecodeError):
            raise
    return _json_values(_JSON_SLIPS.sub(_fix_typo, text), where, several)


def parse_toml(text: str, where: str) -> dict[str, Any]:
    text = _TOML_SLIPS.sub(_fix_typo, text)
    try:
        # The parser's time and memory grow with the square of a key's parts.
        if _LONG_KEY.search(_TOML_SLIPS.sub("x", text)):
            raise RecursionError
        table = tomllib.loads(text)
        values = [value for level in _levels(table) for value in level]
    except tomllib.TOMLDecodeError as error:
        cause, fix = _toml_cause(text, str(error))
        raise InputError(
            f"{where}: not valid TOML: {error}{cause and ': '}{cause}.", fix
        ) from error
    except (RecursionError, ValueError) as error:
        raise _past_limit(where, error) from None
    if any(isinstance(value, str) and re.search("[\b\f]", value) for value in values):
        raise InputError(
            f"{where}: a backslash before b or f, as in \\boxed, makes a control character.",
            "write \\\\, or put the text in 'single quotes'.",
        )
    return table


def _levels(value: Any) -> Iterator[list[Any]]:
    """The values at each depth, without recursion. Raises `RecursionError` past the limit."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        yield level
        nests = (each for each in level if isinstance(each, dict | list))
        level = [v for nest in nests for v in (nest.values() if isinstance(nest, dict) else nest)]
        if not level:
            return
    raise RecursionError


def _fix_typo(found: re.Match[str]) -> str:
    """Of the same length, so that an error keeps its line and column."""
    text = found[0]
    if found.lastgroup == "curly":
        return f'"{text[1:-1]}"'
    if found.lastgroup == "wide":
        return text.translate(_NARROW)
    if found.lastgroup == "idle" or (found.lastgroup == "block" and text.endswith("*/")):
        return re.sub(".", " ", text)
    return text


def _json_values(text: str, where: str, several: bool) -> list[tuple[int, Any]]:
    values: list[tuple[int, Any]] = []
    start = len(text) - len(text.lstrip())
    line, counted = 1, 0
    several = several and not text.startswith("[", start)
    while not values or start < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            if values and not several:
                raise json.JSONDecodeError("Extra data", text, start)
            value, end = json_at(text, start)
        except json.JSONDecodeError as error:
            raise _not_json(error, where, start, several) from error
        except _RepeatedKeyError as error:
            place = f"{where}, line {line}" if several else where
            raise InputError(
                f'{place}: "{error.args[0][:80]}" is given twice in one object.', "remove one."
            ) from None
        except (RecursionError, ValueError) as error:
            raise _past_limit(f"{where}, line {line}", error) from None
        values.append((line, value))
        between = _BETWEEN.match(text, end)
        start = between.end() if between else end
    return values


def _not_json(error: json.JSONDecodeError, where: str, start: int, lines: bool) -> InputError:
    text, at = error.doc, error.pos
    # A row that is not closed shows only on the next line.
    if lines and (end := text.find("\n", start, at)) >= 0 and text[start:end].strip() != "{":
        at = end
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    here = text[at : at + 8]
    fix = "correct it there; a file that ends early was cut off while being written."
    cause = error.msg
    if "escape" in cause:
        cause, fix = _BACKSLASH
    elif here.startswith(("'", "True", "False", "None")):
        cause, fix = (
            "Python's single quotes or words",
            "write it with json.dumps, not str or print.",
        )
    elif here.startswith(("//", "/*", "#")):
        cause, fix = "a comment after a value", "remove it, or give it a line of its own."
    elif here.startswith(tuple("“”‘’")):
        cause, fix = "a curly quote", 'write straight ones (").'
    elif not re.search(r"[{\[]", text[:200]) and re.search("[,;\t]", text[:200]):
        cause, fix = "it looks like a table", "save it as JSON Lines, with an object for each row."
    return InputError(f"{where}, line {line}, column {column}: not valid JSON ({cause}).", fix)


def _toml_cause(text: str, message: str) -> tuple[str, str]:
    """The line itself is never shown, since it could hold a key."""
    numbered = re.search(r"at line (\d+)", message)
    line = text.split("\n")[int(numbered[1]) - 1 if numbered else -1]
    if text.lstrip().startswith("{"):
        return "it looks like JSON", 'write a line of name = "value" for each setting.'
    if re.search("Unescaped|hex value|Escaped", message):
        return _BACKSLASH[0], "write paths with /, or put the text in 'single quotes'."
    if re.search("overwrite|twice|Duplicate", message):
        return "a name is given twice", "remove one."
    if re.search(r"=\s*(True|False|TRUE|FALSE)\b", line):
        return "", "write true or false in lower case."
    if re.search(r"=\s*-?\d+,\d", line):
        return "a comma in a number", "write decimals with a point, and thousands with nothing."
    if re.match(r"\s*[\w-]+\s*:", line):
        return "it looks like YAML", 'write name = "value".'
    if "Invalid value" in message or re.search("[“”‘’]", line):
        return "", 'put text in straight quotes, as in name = "value".'
    return "", "correct that line."


def _past_limit(where: str, error: Exception) -> InputError:
    deep = f"nested too deeply, past the limit of {MAX_DEPTH} levels"
    what = deep if isinstance(error, RecursionError) else "a number of thousands of digits"
    return InputError(f"{where}: {what}.", "check that this is the right file.")


def read_text(path: Path, most: int = MAX_TEXT_BYTES) -> str:
    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file.", "check the path.")
        if path.stat().st_size > most:
            limit = f"{most >> 30} GiB" if most >> 30 else f"{most >> 20} MiB"
            raise InputError(
                f"{path}: past the limit of {limit} for such a file.",
                "split it, or check that this is the right file.",
            )
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.", "check its path and permissions.") from error
    return decode(raw, str(path))


def read_nonempty_text(path: Path) -> str:
    """The text of a file that may not be empty."""
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty.", "write or copy it again.")
    return text


def read_json(path: Path) -> Any:
    return parse_json(read_nonempty_text(path), str(path))[0][1]


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path, MAX_TOML_BYTES), str(path))


def read_records(path: Path) -> list[Any]:
    """The entries of a JSON list, or the values of a JSON Lines file."""
    return [record for _, record in records_by_line(path)]


def records_by_line(path: Path) -> list[tuple[int | None, Any]]:
    """Each record after the line on which it starts, which is None within a list."""
    values = parse_json(read_nonempty_text(path), str(path), several=True)
    if len(values) == 1 and (listed := _record_list(values[0][1])) is not None:
        return [(None, record) for record in listed]
    return list(values)


def stream_records(path: Path) -> Iterator[Any]:
    """`read_records`, without holding a large file or all its records at once."""
    count = 0
    try:
        if path.is_file() and _PIECE < path.stat().st_size <= MAX_TEXT_BYTES:
            with path.open(encoding="utf-8-sig") as file:
                for record in _stream(file):
                    yield record
                    count += 1
            return
    except (OSError, ValueError, RecursionError):
        pass  # Reading it whole handles the other forms, and says where an error is.
    yield from read_records(path)[count:]


def _record_list(value: Any) -> list[Any] | None:
    if isinstance(value, dict) and len(value) == 1 and value.keys() <= _WRAPPERS:
        [value] = value.values()
    return value if isinstance(value, list) else None


def _stream(file: TextIO) -> Iterator[Any]:
    text = file.read(_PIECE).lstrip()
    listed = text.startswith("[")
    text, position = text[listed:].lstrip(), 0
    while True:
        if len(text) - position < _PIECE:
            text, position = text[position:].lstrip() + file.read(_PIECE), 0
        record, position = json_at(text, position)
        after = (_AFTER_ENTRY if listed else _AFTER_LINE).match(text, position)
        if after is None or (not listed and _record_list(record) is not None):
            raise ValueError("not a list or lines of JSON")
        yield record
        position = after.end()
        if position == len(text) and (after.lastgroup == "end" or not listed):
            if file.read(1):
                raise ValueError("more follows")
            return
