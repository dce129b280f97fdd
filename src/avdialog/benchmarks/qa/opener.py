"""Finding and reading each task's table in a dataset, with a fix for whatever is unclear."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from avdialog.base.errors import InputError, MediaError, first_line
from avdialog.benchmarks.qa.columns import (
    UnclearKeyError,
    column_names,
    has_column,
    likely_columns,
)
from avdialog.benchmarks.qa.definition import TableKeys, TaskKeys, as_names
from avdialog.benchmarks.qa.rows import ItemReader
from avdialog.data.archives import ARCHIVE_NAME
from avdialog.data.data_files import DataFiles
from avdialog.data.row_reader import NumberedRow, row_location
from avdialog.data.splits import ALL_SPLITS, has_table_suffix
from avdialog.data.table import Table

if TYPE_CHECKING:
    from avdialog.benchmarks.qa.benchmark import TableBenchmark

#: How many unclear keys are settled by guesses, so that one message gives all the settings.
_GUESSES = 5


class AbsentTableError(InputError):
    """The data lacks a task's file."""


class _Rows(NamedTuple):
    table: Table
    numbered: list[NumberedRow]


class TableOpener:
    """Opens each task's table in one dataset. Tasks that share a table read it once."""

    def __init__(self, benchmark: "TableBenchmark", files: DataFiles) -> None:
        self._benchmark, self._path, self._files = benchmark, files.path, files
        self._opened: dict[tuple[Any, ...], _Rows] = {}
        self._name = files.remote.repo if files.remote else str(files.path)

    def reader(self, task: str) -> tuple[ItemReader, list[NumberedRow]]:
        keys, copies = self._benchmark.keys(task), self._benchmark.definition.copies
        is_table = self._path.is_file() and has_table_suffix(self._path)
        if is_table and not any(map(self._path.match, as_names(keys.file))):
            # A copy may keep the original's columns beside its own, so it is tried first.
            for copy in copies:
                with suppress(InputError):
                    return self._read(task, self._benchmark.keys(task, copy), self._path)
        try:
            return self._read(task, keys, self._table_path(keys))
        except AbsentTableError as absent:
            why = ""
            for copy in copies:
                try:
                    return self._read(task, self._benchmark.keys(task, copy), self._path)
                except InputError as error:
                    why = f" Nor is it a known copy: {error.problem}"
            raise AbsentTableError(absent.problem + why, absent.fix) from None

    def _table_path(self, keys: TaskKeys) -> Path:
        """Return the task's file, or the folder whose config and split are its table."""
        path, files, names = self._path, self._files, as_names(keys.file)
        if path.is_file() and not ARCHIVE_NAME.fullmatch(path.name):
            places = {(k.file, k.config) for k in self._benchmark.definition.tasks.values()}
            if not has_table_suffix(path) and path.suffix.lower() != ".txt":
                raise InputError(
                    f"{path} is no table.", "save it as CSV, JSON, JSON Lines or Parquet."
                )
            if len(places) == 1 or any(map(path.match, names)) or path.parent.name == keys.config:
                for name in {keys.config, keys.split} - {None, ALL_SPLITS, "default"}:
                    if str(name) not in path.absolute().as_posix():
                        raise InputError(
                            f'{path} is one table, which has no config or split "{name}".',
                            "give the dataset's folder, or leave that out.",
                        )
                return path
            raise AbsentTableError(f"{path} is the table of no task.", "give the data's folder.")
        if not names:
            if path.is_file():
                raise InputError(f"{path} is an archive.", self._fix({"file": "ITS_TABLE.csv"}))
            return path
        try:
            found = next(filter(None, map(files.loose, names)), None)
            found = found or self._benchmark.published_labels(files)
            if found := found or next(filter(None, map(files.packed_table, names)), None):
                return found
        except MediaError as error:
            raise InputError(str(error)) from error
        url = self._benchmark.labels_url
        fix = f"download {url} into it." if url else "give the folder that holds it."
        raise AbsentTableError(f"{self._name} has no {names[0]}.", fix)

    def _read(self, task: str, keys: TaskKeys, path: Path) -> tuple[ItemReader, list[NumberedRow]]:
        if (place := (path, keys.config, keys.split)) not in self._opened:
            table = Table(
                path,
                self._files,
                config=keys.config,
                split=keys.split,
                likely_columns=likely_columns(keys),
                how_to_name="add --set {}." if self._is_set else "add {}, with --set or as a key.",
            )
            self._opened[place] = _Rows(table, list(table.rows()))
        table, records = self._opened[place]
        numbered = list(self._questions(task, _unwrapped(records, keys)))
        if not numbered:
            raise AbsentTableError(
                f"{path} has no rows for {task}.", "check that it is the right file."
            )
        rows = [row for _, _, row in numbered]
        judged = bool(self._benchmark.get_task(task).assessors)
        rated = self._benchmark.has_rubric(task)
        if not (self._is_set or self._benchmark.source_file):
            # A copy of a published set may lack the column of one of its breakdowns.
            asked = as_names(self._benchmark.settings.by)
            by = (name for name in as_names(keys.by) if name in asked or has_column(rows, name))
            keys = keys.model_copy(update={"by": tuple(by)})
        read = partial(ItemReader, task, table=table, rows=rows, judged=judged, rated=rated)
        try:
            reader = read(keys)
        except UnclearKeyError as error:
            where = self._name if path.is_dir() else path
            columns = ", ".join(column_names(rows))[:1000]
            problem = f"{where}: {error.problem}. Its columns are: {columns}."
            raise InputError(problem, self._settle(error, keys, read)) from None
        if self._is_set:
            reader.columns.warn_of_unused_media()
        return reader, numbered

    def _questions(self, task: str, records: Sequence[NumberedRow]) -> Iterator[NumberedRow]:
        for file, number, record in records:
            if not isinstance(record, Mapping):
                where = row_location(file, number, None)
                raise InputError(f"{where}: it is not an object.", 'write it as {"question": ...}.')
            try:
                yield from ((file, number, row) for row in self._benchmark.questions(task, record))
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                where = row_location(file, number, None)
                raise InputError(
                    f"{where}: it is not as {self._benchmark.name} has it ({first_line(error)}).",
                    "give the file as it was published.",
                ) from error

    def _settle(self, error: UnclearKeyError, keys: TaskKeys, read: Any) -> str:
        """Return the fix that sets every unclear key, found by trying the guesses in turn."""
        guesses, other = dict(error.guesses), error.other
        for _ in range(_GUESSES):
            try:
                read(TaskKeys.model_validate(dict(keys) | guesses))
                break
            except UnclearKeyError as further:
                if further.guesses.keys() <= guesses.keys():
                    break
                guesses, other = further.guesses | guesses, further.other or other
            except InputError:
                break
        return self._fix(guesses, other)

    def _fix(self, guesses: Mapping[str, str], other: str = "") -> str:
        instead = f" If that is wrong, try {other}." if other else ""
        if self._is_set:
            pairs = (f"--set {shlex.quote(f'{key}={value}')}" for key, value in guesses.items())
            return f"check these, and add them:\n  {' '.join(pairs)}\n{instead.strip()}".strip()
        if not self._benchmark.source_file:
            return "give the data as it was published, or run `qa` on it."
        lines = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in guesses.items()
        )
        return f"put {' and '.join(lines)} in {self._benchmark.source_file.name}.{instead}"

    @property
    def _is_set(self) -> bool:
        """Whether the keys come from `--set`, and not from a file."""
        return isinstance(self._benchmark.settings, TableKeys)


def _unwrapped(records: Sequence[NumberedRow], keys: TaskKeys) -> Sequence[NumberedRow]:
    """Return the rows of a file that is one object, such as {"version": 1, "questions": [...]}."""
    if len(records) != 1 or not isinstance(record := records[0][2], Mapping):
        return records
    lists = [v for v in record.values() if isinstance(v, list) and v and isinstance(v[0], Mapping)]
    if len(lists) != 1 or any(has_column([record], name) for name in likely_columns(keys)):
        return records
    return [(records[0][0], number, row) for number, row in enumerate(lists[0], 1)]
