"""From a file's bytes to its text, or to what it is instead."""

import json
import re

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
