"""Reader for a Parquet or Arrow file whose `Audio`, `Image` and `Video` cells stay on disk."""

import json
import mmap
import tempfile
import threading
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from avdialog.base.errors import InputError, MediaError, first_line
from avdialog.data.dataset import media_name, resolve_media_file
from avdialog.media.files import COPY_AGAIN_HINT, MediaFile

#: A column's name, then the list positions and field names that lead to a value in its cell.
_Steps = tuple[str | int, ...]

#: The fields of the struct in which `datasets` stores a media file.
_MEDIA_FIELDS = {"bytes", "path"}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_ERRORS = (OSError, pa.ArrowException, LookupError, ValueError)
_LOCK = threading.Lock()


class _RowIndex(NamedTuple):
    """A row's row group, and its position from 0 in that group and in the whole table."""

    group: int
    in_group: int
    in_table: int


class ArrowFile:
    """One file of a table. Reading its rows adds their media files to `embedded`, by name."""

    def __init__(self, path: Path, folder: Path, embedded: dict[str, MediaFile]) -> None:
        self.path, self._folder, self._embedded = path, folder, embedded
        self._is_parquet = path.suffix.lower() == ".parquet"
        self._mapped: Any = None

    def rows(self, positions: Iterator[int]) -> Iterator[dict[str, Any]]:
        """Yield the rows. `positions` counts those of the whole table, to name their media."""
        try:
            for group, (schema, table) in enumerate(self._groups_without_bytes()):
                row_type = pa.struct(schema)
                rows = (row for batch in table.to_batches(1024) for row in batch.to_pylist())
                for index, row in enumerate(rows):
                    yield self._value(row, row_type, _RowIndex(group, index, next(positions)), ())
        except _ERRORS as error:
            raise InputError(
                f"{self.path} cannot be read ({first_line(error)}).",
                "check the path, or save or download it again.",
            ) from error

    def _groups_without_bytes(self) -> Iterator[tuple[Any, Any]]:
        """Yield the file's schema with each row group. An Arrow file is a single group."""
        if not self._is_parquet:
            self._mapped = pa.ipc.open_stream(pa.memory_map(str(self.path))).read_all()
            schema = self._mapped.schema
            yield schema, self._mapped.cast(pa.schema(_without_bytes(pa.struct(schema))))
            return
        with pq.ParquetFile(self.path) as file:
            leaves = [column.path for column in file.schema]
            columns = [leaf for leaf in leaves if not _is_media_bytes(leaf, leaves)]
            for group in range(file.num_row_groups):
                yield file.schema_arrow, file.read_row_group(group, columns, use_threads=False)

    def _value(self, value: Any, kind: Any, row: _RowIndex, steps: _Steps) -> Any:
        """Return a row or cell with a name, such as `audio/7/a.wav`, for each media file in it."""
        if value is None:
            return None
        if _is_media(kind):
            parts = steps[0], row.in_table, *steps[1:], PureWindowsPath(value["path"] or "").name
            name = media_name(".", "/".join(map(str, parts)))
            self._embedded[name] = MediaFile(name, partial(self._read, name, row, steps))
            return name
        if isinstance(kind, pa.StructType):
            return {f.name: self._value(value[f.name], f.type, row, (*steps, f.name)) for f in kind}
        if isinstance(kind, _LISTS):
            return [self._value(v, kind.value_type, row, (*steps, n)) for n, v in enumerate(value)]
        return json.loads(value) if isinstance(kind, pa.JsonType) else value

    def _read(self, name: str, row: _RowIndex, steps: _Steps) -> bytes | Path:
        try:
            with _LOCK:
                table = _map_column(self, row.group, steps[0]) if self._is_parquet else self._mapped
            cell = table[steps[0]][row.in_group]
            for step in steps[1:]:
                cell = cell[step]
            stored = cell.as_py()
        except _ERRORS as error:
            cause = f"cannot be read from {self.path.name} ({first_line(error)})"
            raise MediaError(f"{name}: {cause}. {COPY_AGAIN_HINT}") from error
        if stored["bytes"] is not None or not stored["path"]:
            return stored["bytes"] or b""
        file = resolve_media_file(self._folder, stored["path"].replace("\\", "/"))
        file.check()
        assert isinstance(file.source, Path)
        return file.source


# Keyed by the reader and not its path, so that a file that was replaced is read anew.
@lru_cache(maxsize=8)
def _map_column(reader: ArrowFile, group: int, column: str) -> Any:
    """Map a row group's column from a temporary file, since one group may be the whole table."""
    with (
        pq.ParquetFile(reader.path, buffer_size=2**20, pre_buffer=False) as file,
        tempfile.TemporaryFile() as copy,
    ):
        schema = pa.schema([file.schema_arrow.field(column)])
        with pa.ipc.new_stream(copy, schema) as writer:
            for batch in file.iter_batches(4, [group], [column], use_threads=False):
                writer.write_batch(batch.select([column]))
        copy.flush()
        mapped = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def _is_media(kind: Any) -> bool:
    return isinstance(kind, pa.StructType) and set(kind.names) == _MEDIA_FIELDS


def _is_media_bytes(leaf: str, leaves: list[str]) -> bool:
    """Return whether a Parquet leaf, such as `clips.list.element.bytes`, holds media files."""
    parent, _, name = leaf.rpartition(".")
    prefix = f"{parent}."
    fields = {other.removeprefix(prefix) for other in leaves if other.startswith(prefix)}
    return name == "bytes" and fields == _MEDIA_FIELDS


def _without_bytes(kind: Any) -> Any:
    """Return an Arrow type in which each media file has only its path."""
    if _is_media(kind):
        return pa.struct([kind.field("path")])
    if isinstance(kind, pa.StructType):
        return pa.struct([field.with_type(_without_bytes(field.type)) for field in kind])
    if isinstance(kind, _LISTS):
        return pa.large_list(_without_bytes(kind.value_type))
    return kind
