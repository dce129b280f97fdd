"""Which column of a table holds what, and the settings to suggest where that is not clear."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from string import ascii_lowercase
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.base.tables import normalise_name
from avdialog.benchmarks.qa.cells import as_list, as_text
from avdialog.benchmarks.qa.definition import NO_COLUMN, Names, TaskKeys, as_names
from avdialog.data.dataset import kind_of_name
from avdialog.data.table import Table
from avdialog.models.base import MediaKind

Row = Mapping[str, Any]
KINDS: tuple[MediaKind, ...] = ("video", "image", "audio")

_FIELD = re.compile(r"\{([^{}]+)\}")
_SERIES = re.compile(r"((?:choice|option|opt|answer|ans)s?_?|)([a-z]|\d)")
_SENTENCE = re.compile(r"(?s).*[?.:!？。：！]|\S+(\s+\S+){3,}")
#: What other sets call a key's column. They are only suggested.
_USUAL_NAMES = {
    "question": "prompt instruction query problem q text",
    "choices": "choice candidates option alternatives",
    "answer": "correct_answer gt gold label target reference ground_truth solution correct",
}


class UnclearKeyError(InputError):
    """A key's column is missing or ambiguous. `guesses` are values that may settle it."""

    def __init__(self, problem: str, guesses: Mapping[str, str], other: str = "") -> None:
        super().__init__(problem)
        self.guesses, self.other = dict(guesses), other


@dataclass(frozen=True)
class Column:
    """A column, or a field within one, as `metadata.lighting` is."""

    steps: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.steps[-1]

    def __call__(self, row: Row) -> Any:
        value: Any = row
        for step in self.steps:
            if isinstance(value, str):
                with suppress(ValueError, RecursionError):
                    value = json.loads(value)
            value = _field(value, step) if isinstance(value, Mapping) else None
        return value


@dataclass(frozen=True)
class Pattern:
    """A text made from columns, as `clips/{id}.wav` is."""

    text: str
    columns: Mapping[str, Column]

    def __call__(self, row: Row) -> str:
        def value(field: re.Match[str]) -> str:
            if text := as_text(self.columns[field[1]](row)):
                return text
            raise InputError(f'"{field[1]}" is empty, and "{self.text}" needs it.', "fill it in.")

        return _FIELD.sub(value, self.text)


def _field(row: Row, name: str) -> Any:
    if name in row:
        return row[name]
    same = [key for key in row if normalise_name(str(key)) == normalise_name(name)]
    if len(same) > 1:
        raise InputError(f'"{name}" could be "{same[0]}" or "{same[1]}".', "name one exactly.")
    return row[same[0]] if same else None


def likely_columns(keys: TaskKeys) -> list[str]:
    """Return the names that a table's header may have under these keys."""
    roles = ("question", "choices", "answer", "id", "group", "by", *KINDS)
    return ["options", *roles, *(name for key in roles for name in as_names(getattr(keys, key)))]


def column_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(str(name) for row in rows for name in row))


def has_column(rows: Sequence[Row], name: str) -> bool:
    return any(Column(tuple(name.split(".")))(row) is not None for row in rows)


class Columns:
    """The columns that the keys name in one table. Raises `UnclearKeyError`."""

    def __init__(
        self, keys: TaskKeys, table: Table, rows: Sequence[Row], *, needs_answer: bool
    ) -> None:
        self._keys, self._table, self._rows = keys, table, rows
        self._names = column_names(rows)
        self._folded = {normalise_name(name): name for name in reversed(self._names)}
        self.question = self._question()
        self.answer = self._one("answer")
        self.labels = as_names(keys.labels)
        self.choices = self._choices()
        if not (self.choices or self.labels or keys.choices):
            self.labels = self.class_names(self.answer)
        self.media = {kind: self._several(kind, patterns=True) for kind in KINDS}
        self.id = next(iter(self._several("id", patterns=True)), None)
        self.group = next(iter(self._several("group", patterns=True)), None)
        self.by = [column for column in self._several("by") if isinstance(column, Column)]
        # Columns of these two names hold other things too often to be taken unasked.
        self.until = self._one("until") if keys.until else None
        self.transcript = self._one("transcript") if keys.transcript else None
        if keys.answer_as == "count" and (self.choices or self.labels):
            raise UnclearKeyError("a count has no options", {"choices": NO_COLUMN})
        self._check_complete(needs_answer)

    def class_names(self, column: Column | None) -> list[str]:
        """Return the names of a `ClassLabel` column's integers, or nothing for another."""
        names = {normalise_name(name): some for name, some in self._table.class_names.items()}
        return names.get(normalise_name(".".join(column.steps)), []) if column else []

    def warn_of_unused_media(self) -> None:
        for kind, name in self._unused_media().items():
            print_status(f'The {kind} in "{name}" is not sent, since no key names it.')
        if not any(self.media.values()):
            print_status(
                "No column is named for audio, video or image, so the model gets only text."
            )

    def _find(self, written: str) -> Column | None:
        if normalise_name(written) in self._folded:
            return Column((written,))
        steps = tuple(written.split("."))
        is_known = len(steps) > 1 and normalise_name(steps[0]) in self._folded
        return Column(steps) if is_known and has_column(self._rows, written) else None

    def _named(self, key: str, written: str) -> Column:
        if column := self._find(written):
            return column
        near = get_close_matches(normalise_name(written), self._folded, 1)
        guess = self._folded[near[0]] if near else self._guess(key) or "COLUMN"
        others = [guess if name == written else name for name in as_names(getattr(self._keys, key))]
        value = ",".join(others) if near and guess in others else guess
        if f"{{{written}}}" in (whole := str(getattr(self._keys, key))):
            value = whole.replace(f"{{{written}}}", f"{{{guess}}}")
        raise UnclearKeyError(f'there is no column "{written[:80]}" for {key}', {key: value})

    def _one(self, key: str) -> Column | None:
        written = getattr(self._keys, key)
        if written is None:
            return self._find(key)
        return None if written == NO_COLUMN else self._named(key, written)

    def _several(self, key: str, *, patterns: bool = False) -> list[Column | Pattern]:
        written: Names = getattr(self._keys, key)
        if written == NO_COLUMN:
            return []
        name = key if written is None else written
        if isinstance(name, str) and (whole := self._find(name)):
            return [whole]
        return [
            self._pattern(key, name) if patterns and _FIELD.search(name) else self._named(key, name)
            for name in as_names(written)
        ]

    def _pattern(self, key: str, text: str) -> Pattern:
        return Pattern(text, {field: self._named(key, field) for field in _FIELD.findall(text)})

    def _question(self) -> Column | Pattern | str | None:
        """Return the question's column or pattern, or the one question of all rows."""
        written = self._keys.question
        if not written or self._find(written):
            return self._one("question")
        if _FIELD.search(written):
            return self._pattern("question", written)
        if _SENTENCE.fullmatch(written.strip()):
            # A long name with a typo must not be asked as the question.
            near = get_close_matches(normalise_name(written), self._folded, 1, 0.85)
            return self._named("question", written) if near else written
        return self._one("question")

    def _choices(self) -> list[Column | Pattern]:
        if self.labels and self._keys.choices:
            raise InputError("there are both `choices` and `labels`.", "keep one.")
        if self.labels or self._keys.choices:
            return self._several("choices")
        found = list(filter(None, map(self._find, ("choices", "options"))))
        if len(found) > 1:
            problem = 'both "choices" and "options" could hold the options'
            raise UnclearKeyError(problem, {"choices": "choices"}, "choices=options")
        return [*found]

    def _check_complete(self, needs_answer: bool) -> None:
        keys, lacking = self._keys, {}
        has_own_words = keys.prompt is not None and "{question}" not in keys.prompt
        if not (self.question or keys.question or has_own_words):
            lacking["question"] = self._guess("question") or "The question for all rows?"
        if needs_answer and not (self.answer or keys.answer):
            lacking["answer"] = self._guess("answer") or "COLUMN"
        if not (self.choices or self.labels or keys.choices) and (guess := self._guess("choices")):
            lacking["choices"] = guess
        if not any(self.media.values()):
            lacking |= self._unused_media()
        if lacking:
            optional = [key for key in lacking if key not in ("question", "answer")]
            other = f"{optional[0]}={NO_COLUMN}" if optional else ""
            raise UnclearKeyError(f"no column is named for {', '.join(lacking)}", lacking, other)

    def _guess(self, key: str) -> str | None:
        if key in KINDS:
            return ",".join(self._media_columns().get(key, ()))
        if key == "choices" and (series := self._series()):
            return series
        usual = [key, *_USUAL_NAMES.get(key, "").split()]
        for names in (
            [name for name in usual if name in self._folded],
            [*map(normalise_name, self._table.class_names)] if key == "answer" else [],
            [name for name in self._folded if key in name.split("_")],
            get_close_matches(key, self._folded, 1, 0.8),
        ):
            if names:
                return self._folded[names[0]]
        return None

    def _series(self) -> str | None:
        """Return columns such as `option_a,option_b`, with one option in each."""
        by_start: dict[str, dict[str, str]] = defaultdict(dict)
        for match in filter(None, map(_SERIES.fullmatch, sorted(self._folded))):
            by_start[match[1]][match[2]] = self._folded[match[0]]
        for columns in by_start.values():
            for marks in (ascii_lowercase, "0123456789", "123456789"):
                count = next((n for n, mark in enumerate(marks) if mark not in columns), len(marks))
                if count > 1:
                    return ",".join(columns[mark] for mark in marks[:count])
        return None

    def _media_columns(self) -> dict[str, list[str]]:
        """Return by kind the columns, and fields within them, that hold such media."""
        cells: dict[str, Any] = {}
        for name in self._names:
            cell = next((row[name] for row in self._rows if row.get(name)), None)
            if isinstance(cell, Mapping) and "path" not in cell:
                cells |= {f"{name}.{key}": value for key, value in cell.items()}
            else:
                cells[name] = cell
        embedded, named = defaultdict(list), defaultdict(list)
        for name, cell in cells.items():
            first = next(iter(as_list(cell) or [cell]))
            path = as_text(first.get("path") if isinstance(first, Mapping) else first)
            if file := self._table.embedded.get(path):
                told = (kind for kind in KINDS if kind in name.lower())
                embedded[file.kind or kind_of_name(f"x.{name}") or next(told, "audio")].append(name)
            elif kind := kind_of_name(path.partition("?")[0]):
                named[kind].append(name)
        # The path that an embedded file was stored from is often a column too.
        return {**named, **embedded}

    def _unused_media(self) -> dict[str, str]:
        columns = (c for some in self.media.values() for c in some)
        parts = (p for c in columns for p in ([c] if isinstance(c, Column) else c.columns.values()))
        used = {normalise_name(".".join(column.steps)) for column in parts}
        unused = {
            kind: ",".join(name for name in names if normalise_name(name) not in used)
            for kind, names in self._media_columns().items()
            if getattr(self._keys, kind) != NO_COLUMN
        }
        return {kind: names for kind, names in unused.items() if names}
