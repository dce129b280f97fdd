"""The fields of one row that a user wrote, with errors that name them."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.base.names import composed
from avdialog.base.tables import fold, read_number

_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def folded(
    record: Mapping[str, Any], known: Collection[str] = (), name: str = ""
) -> dict[str, Any]:
    """Return a JSON object with its field names normalised. `name` names it in errors.

    Fields that are not `known` are left alone, unless they look like a misspelt one.
    """
    return dict(
        zip(_normalised_names(tuple(record), tuple(known), name), record.values(), strict=True)
    )


@lru_cache(maxsize=4096)
def _normalised_names(
    written: tuple[str, ...], known: tuple[str, ...], name: str
) -> tuple[str, ...]:
    fields: dict[str, None] = {}
    for each in written:
        field = each if each in known else fold(str(each))
        if field in fields:
            raise InputError(f'"{field[:80]}"{_error_context(name)} is given twice.', "remove one.")
        fields[field] = None
    absent = [field for field in known if field not in fields]
    for other in fields:
        if other not in known and (near := get_close_matches(other[:40], absent, 1, 0.82)):
            raise InputError(
                f'unknown field "{other}"{_error_context(name)}.', f'did you mean "{near[0]}"?'
            )
    return tuple(fields)


def _error_context(name: str) -> str:
    return f' in "{name}"' if name else ""


class Fields:
    """Typed access to a row's fields, by normalised name. Null or blank counts as absent."""

    def __init__(self, record: Any, known: Collection[str], name: str = "") -> None:
        self._error_context = _error_context(name)
        if not isinstance(record, Mapping):
            what = f'"{name}"' if name else "it"
            raise InputError(f"{what} is not an object.", f"give it the fields {', '.join(known)}.")
        self._values = folded(record, known, name)

    def __contains__(self, name: str) -> bool:
        """Return whether the field is present, even as null."""
        return name in self._values

    def get(self, name: str) -> Any:
        value = self._values.get(name)
        return None if isinstance(value, str) and not value.strip() else value

    def wrong(self, name: str, shape: str) -> InputError:
        """Return the error for a field that is missing, or is not what `shape` describes."""
        value = self.get(name)
        if value is None:
            return InputError(f'"{name}"{self._error_context} is missing.', f"set it to {shape}.")
        shown = json.dumps(value, ensure_ascii=False, default=str)[:80]
        return InputError(f'"{name}"{self._error_context} is {shown}.', f"make it {shape}.")

    def text(self, name: str, default: str | None = None) -> str:
        """Read a text field. As with the other readers, it is required if there is no default."""
        if self.get(name) is None and default is not None:
            return default
        if (text := _as_text(self.get(name))) is None:
            raise self.wrong(name, "text")
        return text

    def texts(self, name: str) -> list[str]:
        """Read a list of texts, which may be written as one text or be absent."""
        value = self.get(name)
        entries = [] if value is None else value if isinstance(value, list | tuple) else [value]
        texts = [text for text in map(_as_text, entries) if text is not None]
        if len(texts) < len(entries):
            raise self.wrong(name, "a list of texts")
        return texts

    def one_of(self, name: str, values: Sequence[str], default: str | None = None) -> str:
        """Read a field that must match one of `values`, once both are normalised."""
        if self.get(name) is None and default is None:
            raise self.wrong(name, f"one of {', '.join(values)}")
        written = self.text(name, default)
        for value in values:
            if written == value or fold(written.rstrip(".。")) == fold(value):
                return value
        raise unknown(name, written[:80], values)

    def whole(self, name: str, least: int, default: int | None = None) -> int:
        """Read an integer of at least `least`."""
        if self.get(name) is None and default is not None:
            return default
        text = _as_text(self.get(name)) or ""
        if not (text.isdecimal() and len(text) < 10 and int(text) >= least):
            raise self.wrong(name, f"a whole number from {least}")
        return int(text)

    def seconds(self, name: str) -> float:
        """Read a finite, non-negative number of seconds."""
        text = _as_text(self.get(name)) or "nan"
        try:
            value = read_number(text, name) if "," in text else float(text)
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise self.wrong(name, "a number of seconds from 0, such as 75.5")
        return abs(value)  # not -0.0

    def flag(self, name: str, default: bool) -> bool:
        """Read a boolean, written as true/false, yes/no or 1/0."""
        value = self.get(name)
        word = str(default if value is None else value).strip().lower().removesuffix(".0")
        if word not in _FLAGS:
            raise self.wrong(name, "true or false")
        return _FLAGS[word]


def terms(fields: Fields) -> dict[str, Any]:
    """Return a row's `source` and `licence`."""
    licence = fields.text("licence", "") or fields.text("license", "") or None
    return {"source": fields.text("source", "unknown"), "licence": licence}


def key_and_group(fields: Fields, task: str, position: int, group_id: str) -> tuple[str, str]:
    """Return the key and group of a `reference`, which may omit both, and its id too."""
    key = fields.text("key", f"{task}/{fields.text('id', str(position))}")
    return key, fields.text("group", f"{task}/{group_id}" if group_id else key)


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:  # half of a surrogate pair
            return None
        return composed(value.strip())
    if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
        return None
    # Data frames write whole numbers as 3.0.
    return str(value).removesuffix(".0")
