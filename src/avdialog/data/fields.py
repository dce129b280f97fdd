"""The fields of one row that a user wrote, with errors that name them."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.base.tables import fold


class Fields:
    """A JSON object by folded name. A field that is null or blank counts as absent.

    Fields that are not `known` are left alone, unless they look like a misspelt one.
    """

    def __init__(self, record: Any, known: Collection[str], name: str = "") -> None:
        self._inside = f' in "{name}"' if name else ""
        if not isinstance(record, Mapping):
            what = f'"{name}"' if name else "it"
            raise InputError(f"{what} is not an object.", f"give it the fields {', '.join(known)}.")
        self._values: dict[str, Any] = {}
        for written, value in record.items():
            field = written if written in known else fold(str(written))
            if field in self._values:
                raise InputError(f'"{field}"{self._inside} is given twice.', "remove one.")
            self._values[field] = value
        for other in [field for field in self._values if field not in known]:
            absent = [field for field in known if field not in self._values]
            if near := get_close_matches(other[:40], absent, 1, 0.82):
                raise InputError(
                    f'unknown field "{other}"{self._inside}.', f'did you mean "{near[0]}"?'
                )

    def __contains__(self, name: str) -> bool:
        """Whether it is written, even as null."""
        return name in self._values

    def get(self, name: str) -> Any:
        value = self._values.get(name)
        return None if isinstance(value, str) and not value.strip() else value

    def wrong(self, name: str, shape: str) -> InputError:
        value = self.get(name)
        if value is None:
            return InputError(f'"{name}"{self._inside} is missing.', f"set it to {shape}.")
        shown = json.dumps(value, ensure_ascii=False, default=str)[:80]
        return InputError(f'"{name}"{self._inside} is {shown}.', f"make it {shape}.")

    def text(self, name: str, default: str | None = None) -> str:
        """Without a default, this and the readers below need the field."""
        if self.get(name) is None and default is not None:
            return default
        if (text := _text(self.get(name))) is None:
            raise self.wrong(name, "text")
        return text

    def texts(self, name: str) -> list[str]:
        """A list of texts, one text, or none."""
        value = self.get(name)
        entries = [] if value is None else value if isinstance(value, list | tuple) else [value]
        texts = [text for text in map(_text, entries) if text is not None]
        if len(texts) < len(entries):
            raise self.wrong(name, "a list of texts")
        return texts

    def one_of(self, name: str, values: Sequence[str], default: str | None = None) -> str:
        if self.get(name) is None and default is None:
            raise self.wrong(name, f"one of {', '.join(values)}")
        written = self.text(name, default)
        for value in values:
            if written == value or fold(written) == fold(value):
                return value
        raise unknown(name, written[:80], values)

    def whole(self, name: str, least: int, default: int | None = None) -> int:
        if self.get(name) is None and default is not None:
            return default
        text = _text(self.get(name)) or ""
        if not (text.isdecimal() and len(text) < 10 and int(text) >= least):
            raise self.wrong(name, f"a whole number from {least}")
        return int(text)

    def seconds(self, name: str) -> float:
        try:
            value = float(_text(self.get(name)) or "nan")
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise self.wrong(name, "a number of seconds from 0, such as 75.5")
        return abs(value)  # not -0.0

    def flag(self, name: str, default: bool) -> bool:
        value = self.get(name)
        word = str(default if value is None else value).strip().lower()
        if word not in ("true", "false", "1", "0"):
            raise self.wrong(name, "true or false")
        return word in ("true", "1")


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:  # half of a surrogate pair
            return None
        return value.strip()
    if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
        return None
    # Data frames write whole numbers as 3.0.
    return str(value).removesuffix(".0")
