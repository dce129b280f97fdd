"""Reading a table's cells as texts, lists, options and answers."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.labels import normalise_label
from avdialog.base.paths import to_nfc
from avdialog.benchmarks.predictions import is_null

MAX_OPTIONS = len(ascii_uppercase)

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ENTRY = rf"{_QUOTED}|[-+]?[\d.]++(?:e[-+]?\d+)?|None|null|nan|NaN|[Tt]rue|[Ff]alse"
#: A list as JSON, Python or NumPy writes it. The last has no commas.
_LIST = re.compile(rf"\[\s*+(?:(?:{_ENTRY})(?:\s*+,\s*+|\s++|(?=\])))*+\]", re.DOTALL)
_ENTRIES = re.compile(_ENTRY, re.DOTALL)
_LABEL = re.compile(r"[(（\[]?([A-Za-z])(?:[)）\]][.:]?|[.:：、．])\s*")
_LETTER = re.compile(r"(?:option |choice )?[(（\[]?([a-z])[)）\]]?[.:]?", re.IGNORECASE)
_STRAIGHT = str.maketrans("‘’“”–", "''\"\"-")
_INDEX = re.compile(r"(\d{1,9})(?:[.,]0+)?")


def as_text(value: Any) -> str:
    """Return a cell as text, which is empty for a null.

    >>> as_text(" 007 "), as_text(3.0), as_text(float("nan")), as_text(False)
    ('007', '3', '', 'False')
    """
    if is_null(value):
        return ""
    if isinstance(value, Mapping | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str)
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return to_nfc(text.strip())


def as_list(value: Any) -> list[Any] | None:
    """Return a cell that is a list, or a text that spells one, or else None.

    >>> as_list("['None' \\"it's\\"]"), as_list("[1.50, null]"), as_list("[laughs]")
    (['None', "it's"], ['1.50', None], None)
    """
    if isinstance(value, list | tuple):
        return list(value)
    if not (isinstance(value, str) and _LIST.fullmatch(value.strip())):
        return None
    return [_entry(written) for written in _ENTRIES.findall(value)]


def _entry(written: str) -> str | None:
    if written[0] not in "'\"":
        return None if written in ("None", "null", "nan", "NaN") else written
    try:
        return str(json.loads(written, strict=False))
    except ValueError:
        # Only escapes that Python writes are read, since it warns of any other.
        escapes = r"\\(?:[\\'\"nrt]|x[\da-f]{2}|u[\da-f]{4}|U00(?:0[\da-f]|10)[\da-f]{4})"
        return re.sub(escapes, lambda escape: ast.literal_eval(f'"{escape[0]}"'), written[1:-1])


def media_paths(cell: Any) -> list[str]:
    """Return the paths in a cell: one, a list, or the `path` of a saved `Audio` value."""
    entries = as_list(cell)
    paths = (
        each.get("path") if isinstance(each, Mapping) and "path" in each else each
        for each in ([cell] if entries is None else entries)
    )
    found = [path for path in paths if as_text(path)]
    if wrong := [path for path in found if not isinstance(path, str) or "://" in path]:
        raise InputError(
            f"its media is {as_text(wrong[0])[:80]}, which is no file's path.",
            "save the file beside the table, and give its path from there.",
        )
    return list(map(as_text, found))


def option_cells(cells: Sequence[Any]) -> list[Any]:
    """Return a row's options, from several columns or from one that lists them."""
    if len(cells) > 1:
        return list(cells)
    if not as_text(cell := cells[0]):
        return []
    if isinstance(cell, Mapping) and all(len(name) == 1 for name in cell):
        return [cell[name] for name in sorted(cell)]
    if (entries := as_list(cell)) is not None:
        return entries
    lines = [line for line in as_text(cell).splitlines() if line.strip()]
    if len(lines) > 1 and _without_letters(lines) != lines:
        return lines
    raise InputError(
        f"its options are {as_text(cell)[:80]}, which is no list.",
        'write them as ["one", "two"], or give each a column of its own.',
    )


@dataclass(frozen=True)
class Options:
    """A row's options, without the letters that the data may have put before them."""

    texts: list[str]
    written: list[str]

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Options":
        """Read options. A blank one keeps its letter if others follow it."""
        if any(isinstance(cell, Mapping | list) for cell in cells):
            raise InputError("one of its options is a list or an object.", "give each as text.")
        written = list(map(as_text, cells))
        texts = _without_letters(written)
        while texts and not texts[-1]:
            texts = texts[:-1]
        if sum(map(bool, texts)) == 1 or len(texts) > MAX_OPTIONS:
            raise InputError(
                f"it has {sum(map(bool, texts))} of 2 to {MAX_OPTIONS} options.",
                "correct them. With `choices=none`, a judge compares replies with the answer.",
            )
        return cls(texts, written[: len(texts)])

    def by_text(self, answer: str) -> int | None:
        """Return the option that an answer spells out, with or without its letter."""
        spellings = [self.texts] if self.written == self.texts else [self.texts, self.written]
        for form in (str, str.casefold, fold):
            wanted = form(answer)
            for texts in spellings:
                found = [n for n, text in enumerate(texts) if text and form(text) == wanted]
                if len({self.texts[n] for n in found}) == 1:
                    return found[0]
        label = _LABEL.match(answer)
        lettered = self.by_letter(label[1]) if label else None
        if label and lettered is not None:
            same = fold(self.texts[lettered]) == fold(answer[label.end() :])
            return lettered if same else None
        return None

    def by_letter(self, answer: str) -> int | None:
        letter = _LETTER.fullmatch(answer)
        return self._at(ord(letter[1].upper()) - ord("A")) if letter else None

    def by_index(self, answer: str, base: int) -> int | None:
        return None if (number := as_count(answer)) is None else self._at(number - base)

    def label(self, index: int) -> dict[str, Any]:
        """Return an item's label. `right` is the answer's index, then those that repeat it."""
        answer = self.texts[index]
        same = (n for n, text in enumerate(self.texts) if text == answer and n != index)
        return {"answer": answer, "options": self.texts, "right": [index, *same]}

    def _at(self, index: int) -> int | None:
        return index if 0 <= index < len(self.texts) and self.texts[index] else None


def as_count(text: str) -> int | None:
    return int(whole[1]) if (whole := _INDEX.fullmatch(text)) else None


def fold(text: str) -> str:
    """Return a text without what differs between two typings of it, such as case or a full stop."""
    text = text.translate(_STRAIGHT)
    return normalise_label(text) or text if len(text) < 200 else text.casefold()


def _without_letters(options: list[str]) -> list[str]:
    """Remove "A. ", "(B)" and the like, if every option begins with its own letter."""
    labels = [_LABEL.match(option.strip()) for option in options]
    in_order = (
        not option or (label and label[1].upper() == letter)
        for option, label, letter in zip(options, labels, ascii_uppercase, strict=False)
    )
    texts = [
        o.strip()[label.end() :] if label else o for o, label in zip(options, labels, strict=True)
    ]
    # Options that are letters alone, such as "(A)", are their own texts.
    return texts if all(in_order) and any(texts) else options
