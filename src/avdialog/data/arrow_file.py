"""Reader for a Parquet or Arrow file whose `Audio`, `Image` and `Video` cells stay on disk."""

import json
import tempfile
import threading
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from avdialog.base.errors import InputError, MediaError, first_line
from avdialog.data.archives import CHUNK_BYTES
from avdialog.data.data_files import DataFiles
from avdialog.data.dataset import EmbeddedFile, kind_of_name, media_name
from avdialog.media.files import COPY_AGAIN_HINT, MediaFile
from avdialog.media.sound import Sound

#: A column's name, then the list positions and field names that lead to a value in its cell.
_Steps = tuple[str | int, ...]

#: The fields of the struct in which `datasets` stores a media file, and of a decoded sound.
_MEDIA_FIELDS, _SOUND_FIELDS = {"bytes", "path"}, {"array", "sampling_rate"}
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

    def __init__(
        self,
        path: Path,
        files: DataFiles,
        find: Callable[[str], MediaFile],
        embedded: dict[str, EmbeddedFile],
    ) -> None:
        """Read all but the media. `find` gives the file of a cell that holds only a path."""
        self.path, self._files, self._find, self._embedded = path, files, find, embedded
        self._is_parquet = path.suffix.lower() == ".parquet"
        self._mapped: Any = None
        with self._reading():
            self._schema, self._groups = self._without_media()
            stated = json.loads((self._schema.metadata or {}).get(b"huggingface", "{}"))
        features = stated.get("info", {}).get("features", {})
        self._kinds = {name: _stated_kind(feature) for name, feature in features.items()}
        self.class_names: dict[str, list[str]] = {
            name: feature["names"]
            for name, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }

    def rows(self, positions: Iterator[int]) -> Iterator[dict[str, Any]]:
        """Yield the rows. `positions` counts those of the whole table, to name their media."""
        fields = [(field.name, field.type, _is_raw_media(field.type)) for field in self._schema]
        groups, self._groups = self._groups, []
        with self._reading():
            for group, table in enumerate(groups):
                rows = (row for batch in table.to_batches(1024) for row in batch.to_pylist())
                for index, row in enumerate(rows):
                    place = _RowIndex(group, index, next(positions))
                    yield {
                        name: self._embed(None, place, (name,))
                        if is_raw
                        else self._value(row[name], kind, place, (name,))
                        for name, kind, is_raw in fields
                    }

    def parquet(self, **options: Any) -> Any:
        """Open the Parquet file. Of one on the Hub, only what is read is downloaded."""
        source = self._files.open(self.path) if self._files.remote else self.path
        return pq.ParquetFile(source, **options)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _ERRORS as error:
            raise InputError(
                f"{self.path} cannot be read ({first_line(error)}).",
                "check the path, or save or download it again.",
            ) from error

    def _without_media(self) -> tuple[Any, list[Any]]:
        """Return the file's schema and its row groups. An Arrow file is a single group."""
        if not self._is_parquet:
            mapped = pa.memory_map(str(self._files.content(self.path)))
            self._mapped = pa.ipc.open_stream(mapped).read_all()
            schema = self._mapped.schema
            text = self._mapped.select([f.name for f in schema if not _is_raw_media(f.type)])
            return schema, [text.cast(pa.schema(_without_bytes(pa.struct(text.schema))))]
        # Buffering joins the reads of neighbouring columns into one request.
        with self.parquet(pre_buffer=bool(self._files.remote)) as file:
            schema, leaves = file.schema_arrow, [column.path for column in file.schema]
            raw = tuple(f"{field.name}." for field in schema if _is_raw_media(field.type))
            columns = [
                leaf
                for leaf in leaves
                if not (_is_media_bytes(leaf, leaves) or f"{leaf}.".startswith(raw))
            ]
            groups = range(file.num_row_groups)
            return schema, [file.read_row_group(n, columns, use_threads=False) for n in groups]

    def _value(self, value: Any, kind: Any, row: _RowIndex, steps: _Steps) -> Any:
        """Return a cell with a name, such as `audio/7/a.wav`, for each media file in it."""
        if value is None:
            return None
        if _is_media(kind):
            return self._embed(value["path"], row, steps)
        if isinstance(kind, pa.StructType):
            return {f.name: self._value(value[f.name], f.type, row, (*steps, f.name)) for f in kind}
        if isinstance(kind, _LISTS):
            return [self._value(v, kind.value_type, row, (*steps, n)) for n, v in enumerate(value)]
        return json.loads(value) if isinstance(kind, pa.JsonType) else value

    def _embed(self, origin: str | None, row: _RowIndex, steps: _Steps) -> str:
        parts = steps[0], row.in_table, *steps[1:], PureWindowsPath(origin or "").name
        name = media_name(".", "/".join(map(str, parts)))
        file = MediaFile(name, partial(self._read, name, row, steps))
        kind = self._kinds.get(str(steps[0])) or kind_of_name(name)
        self._embedded[name] = EmbeddedFile(file, kind, origin)
        return name

    def _read(self, name: str, row: _RowIndex, steps: _Steps) -> bytes | Path:
        try:
            with _LOCK:
                if self._is_parquet:
                    cell = _column_copy(self, row.group, steps[0]).cell(row.in_group)
                else:
                    cell = self._mapped[steps[0]][row.in_group]
            for step in steps[1:]:
                cell = cell[step]
            stored = cell.as_py()
            if not isinstance(stored, Mapping):
                return stored or b""
            if "array" in stored:
                samples = np.atleast_2d(np.asarray(stored["array"], np.float32))
                return Sound(samples, stored["sampling_rate"]).wav()
        except (*_ERRORS, InputError) as error:
            _column_copy.cache_clear()  # one that failed cannot read on
            cause = f"cannot be read from {self.path.name} ({first_line(error)})"
            raise MediaError(f"{name}: {cause}. {COPY_AGAIN_HINT}") from error
        if stored["bytes"] is not None or not stored["path"]:
            return stored["bytes"] or b""
        file = self._find(stored["path"].replace("\\", "/")).resolved()
        file.check()
        assert isinstance(file.source, Path)
        return file.source


class _ColumnCopy:
    """A row group's column, read only as far as it is needed, into a temporary file.

    One group may be the whole table, and Parquet can only be read from a group's start.
    """

    def __init__(self, reader: ArrowFile, group: int, column: str) -> None:
        file = reader.parquet(buffer_size=CHUNK_BYTES, pre_buffer=False)
        self._schema = pa.schema([file.schema_arrow.field(column)])
        self._batches = file.iter_batches(4, [group], [column], use_threads=False)
        self._size = file.metadata.row_group(group).num_rows
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        #: Where each batch starts, and where the last ends: as a row, and in the copy.
        self._rows, self._offsets = [0], [0]

    def cell(self, row: int) -> Any:
        while self._rows[-1] <= row:
            if (batch := next(self._batches, None)) is None:
                raise IndexError("the row is gone")
            self._copy.seek(self._offsets[-1])
            self._copy.write(batch.select(self._schema.names).serialize())
            self._rows.append(self._rows[-1] + batch.num_rows)
            self._offsets.append(self._copy.tell())
        if self._rows[-1] == self._size:
            self._batches = iter(())  # which frees the reader's buffers
        number = bisect_right(self._rows, row) - 1
        self._copy.seek(self._offsets[number])
        data = pa.py_buffer(self._copy.read(self._offsets[number + 1] - self._offsets[number]))
        return pa.ipc.read_record_batch(data, self._schema)[0][row - self._rows[number]]


# Keyed by the reader and not its path, so that a file that was replaced is read anew.
_column_copy = lru_cache(maxsize=8)(_ColumnCopy)


def _stated_kind(feature: Any) -> str | None:
    """Return the kind of an `Audio`, `Video` or `Image` feature, or of a list of them."""
    if isinstance(feature, list):
        return _stated_kind(feature[0])
    if "feature" in feature:
        return _stated_kind(feature["feature"])
    return {"Audio": "audio", "Video": "video", "Image": "image"}.get(str(feature.get("_type")))


def _is_raw_media(kind: Any) -> bool:
    """Return whether a column holds files' bare bytes, or sounds as arrays of samples."""
    is_sound = isinstance(kind, pa.StructType) and set(kind.names) >= _SOUND_FIELDS
    return is_sound or kind in (pa.binary(), pa.large_binary())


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
