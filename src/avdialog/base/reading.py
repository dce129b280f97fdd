"""Reading the text files that users write, however their editor saved them."""

import codecs
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from avdialog.base.errors import InputError

MAX_TEXT_BYTES = 1024**3
_PIECE = 1024**2
_DECODER = json.JSONDecoder()
_AFTER_ENTRY = re.compile(r"\s*(?:,\s*|(?P<end>\])\s*\Z)")
_AFTER_LINE = re.compile(r"[ \t]*(?:\n\s*|\Z)")

# UTF-32's marks begin with UTF-16's, so they are tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, or of a UTF-16 or UTF-32 file that has a byte-order mark."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file.", "check the path.")
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: past the limit of 1 GiB for a text file.", "split it.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.", "check its permissions.") from error
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), "utf-8-sig")
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text.", "save it as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text.", "save it as UTF-8.")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{path}: a Git LFS pointer, not the file.", "run `git lfs pull`.")
    return text


def read_json(path: Path) -> Any:
    return _parse_json(read_text(path), path)


def read_records(path: Path) -> list[Any]:
    """The entries of a JSON list, or the values of a JSON Lines file."""
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path}: the file is empty.", "write or copy it again.")
    if not text.lstrip().startswith("["):
        lines = text.split("\n")
        first = next(line for line in lines if line.strip())
        # An indented object is one value, not a line of its own.
        if first.strip() != "{":
            numbered = enumerate(lines, 1)
            return [_parse_json(line, path, number) for number, line in numbered if line.strip()]
    value = _parse_json(text, path)
    return value if isinstance(value, list) else [value]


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
        pass  # Reading it whole handles other encodings, and says where an error is.
    yield from read_records(path)[count:]


def _stream(file: TextIO) -> Iterator[Any]:
    text = file.read(_PIECE).lstrip()
    listed = text.startswith("[")
    text, position = text[listed:].lstrip(), 0
    while True:
        if len(text) - position < _PIECE:
            text, position = text[position:].lstrip() + file.read(_PIECE), 0
        record, position = _DECODER.raw_decode(text, position)
        after = (_AFTER_ENTRY if listed else _AFTER_LINE).match(text, position)
        if after is None:
            raise ValueError("not a list or lines of JSON")
        yield record
        position = after.end()
        if position == len(text) and (after.lastgroup == "end" or not listed):
            if file.read(1):
                raise ValueError("more follows")
            return


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}.", "correct that line.") from error


def _parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {first_line + error.lineno - 1}, column {error.colno}: "
            f"not valid JSON ({error.msg}).",
            "correct it there; a file that ends early was cut off while being written.",
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{path}: JSON nested too deeply, or with a number of thousands of digits.",
            "check that this is the right file.",
        ) from error
