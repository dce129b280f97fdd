"""Reading the text files that users write, however their editor saved them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from avdialog.base.decoding import decode
from avdialog.base.errors import InputError
from avdialog.base.syntax import json_at, parse_json, parse_toml

MAX_TEXT_BYTES = 1024**3
MAX_TOML_BYTES = 4 * 1024**2
_PIECE = 1024**2
_AFTER_ENTRY = re.compile(r"\s*(?:,\s*|(?P<end>\])\s*\Z)")
_AFTER_LINE = re.compile(r"[ \t]*(?:\n\s*|\Z)")
#: What exporters call the one list in an object.
_WRAPPERS = {"data", "rows", "records", "items", "predictions", "results"}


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


def read_filled(path: Path) -> str:
    """The text of a file that may not be empty."""
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty.", "write or copy it again.")
    return text


def read_json(path: Path) -> Any:
    return parse_json(read_filled(path), str(path))[0][1]


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path, MAX_TOML_BYTES), str(path))


def read_records(path: Path) -> list[Any]:
    """The entries of a JSON list, or the values of a JSON Lines file."""
    return [record for _, record in records_by_line(path)]


def records_by_line(path: Path) -> list[tuple[int | None, Any]]:
    """Each record after the line on which it starts, which is None within a list."""
    values = parse_json(read_filled(path), str(path), several=True)
    if len(values) == 1 and (listed := _listed(values[0][1])) is not None:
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


def _listed(value: Any) -> list[Any] | None:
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
        if after is None or (not listed and _listed(record) is not None):
            raise ValueError("not a list or lines of JSON")
        yield record
        position = after.end()
        if position == len(text) and (after.lastgroup == "end" or not listed):
            if file.read(1):
                raise ValueError("more follows")
            return
