"""Reader for built datasets. Text is read at once, and media when an item needs it."""

import json
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from avdialog.base.errors import InputError, MediaError, first_line
from avdialog.data.dataset import (
    RECORDINGS,
    SPARE_RECORDINGS,
    UNSPOKEN_MARK,
    UNSPOKEN_REASON,
    Dataset,
    DatasetSchema,
    ItemFiles,
    MediaColumn,
    StoredRequests,
    read_index,
)
from avdialog.data.items import Fingerprint, Item, ItemCompressor
from avdialog.media.files import MediaFile

_REBUILD = "build or download the dataset again."
_TEXT_COLUMNS = ["key", "task", "group", "reference", "inputs"]
_ERRORS = (OSError, pa.ArrowException, AttributeError, LookupError, TypeError, ValueError)


def open_built_dataset(folder: Path, schema: DatasetSchema, tasks: Collection[str]) -> Dataset:
    """Open those of `tasks` that a built dataset has, and verify their checksums."""
    index = read_index(folder)
    if index.benchmark != schema.benchmark:
        raise InputError(
            f"{folder} holds items of {index.benchmark}, not of {schema.benchmark}.",
            f"name the benchmark {index.benchmark}, or give other data.",
        )
    media, compressor = _Media(schema, index.format), ItemCompressor()
    items: dict[str, list[Item]] = {}
    problems, stores = [], {}
    for task in (task for task in tasks if task in index.tasks):
        try:
            paths = [_path_inside(folder, name) for name in index.tasks[task].files.values()]
            found = [item for path in paths for item in _read_items(path, compressor, media)]
            if str(Fingerprint(found)) != index.tasks[task].checksum:
                raise InputError(f"{folder}: the rows of {task} changed after the build.", _REBUILD)
            items[task], stores[task] = found, paths
        except InputError as error:
            problems.append(error)
    fingerprints = {task: index.tasks[task].fingerprint for task in items}
    unspoken = {
        item.key: item.inputs["lang"]
        for some in items.values()
        for item in some
        if media.skipped.get(item.key) == UNSPOKEN_REASON
    }
    record = index.requests
    return Dataset(
        index.source,
        items,
        fingerprints,
        media.files,
        problems=problems,
        withheld=index.withheld,
        stores=stores,
        requests=StoredRequests(record, media.skipped, media.column) if record else None,
        unspoken=unspoken,
    )


def _path_inside(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InputError(f"{folder}: its index names {name}, outside the folder.", _REBUILD)
    return folder / name


def _read_items(path: Path, compressor: ItemCompressor, media: "_Media") -> list[Item]:
    items, columns = [], [*_TEXT_COLUMNS, "skip"] if media.version > 1 else _TEXT_COLUMNS
    try:
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                rows = file.read_row_group(group, columns=columns, use_threads=False).to_pylist()
                for number, row in enumerate(rows):
                    names = {name: row[name] for name in _TEXT_COLUMNS[:3]}
                    reference = json.loads(row["reference"]) if row["reference"] else names
                    reference.pop(UNSPOKEN_MARK, None)
                    items.append(
                        compressor.keep(Item.from_reference(reference, json.loads(row["inputs"])))
                    )
                    media.places[items[-1].key] = path, group, number
                    if row.get("skip"):
                        media.skipped[items[-1].key] = row["skip"]
    except _ERRORS as error:
        raise InputError(f"{path} cannot be read ({first_line(error)}).", _REBUILD) from error
    return items


class _Media:
    """A reader of embedded media. It caches a few row groups, since items are run in order."""

    def __init__(self, schema: DatasetSchema, version: int) -> None:
        self.places: dict[str, tuple[Path, int, int]] = {}
        self.skipped: dict[str, str] = {}
        self.version, self._schema = version, schema
        self._lock = threading.Lock()
        self._row_group = lru_cache(maxsize=8 * len(schema.media))(self._load)

    def files(self, item: Item) -> ItemFiles:
        return {
            column.name: tuple(
                MediaFile(name, partial(self._read, item.key, column, position, name))
                for position, name in enumerate(column.names(item))
            )
            for column in self._schema.media
        }

    def column(self, key: str, column: str) -> list[bytes | None]:
        """Return the bytes of each file in a row's column."""
        with self._reading(key, f"{key}, {column}"):
            return [
                cell["bytes"].as_py() if cell.is_valid else None
                for cell in self._cells(key, column)
            ]

    def _read(self, key: str, column: MediaColumn, position: int, name: str) -> bytes:
        with self._reading(key, name):
            cells = self._cells(key, column.name)
            if column.name == RECORDINGS and self.version > 1:  # which lie among synthesised lines
                cells = cells or self._cells(key, SPARE_RECORDINGS)
                position = [cell["path"].as_py() for cell in cells].index(name)
            return bytes(cells[position]["bytes"].as_py())

    def _cells(self, key: str, column: str) -> list[Any]:
        path, group, row = self.places[key]
        with self._lock:
            cell = self._row_group(path, group, column)[row]
        return list(cell) if isinstance(cell, pa.ListScalar) else [cell]

    def _load(self, path: Path, group: int, column: str) -> Any:
        with pq.ParquetFile(path) as file:
            return file.read_row_group(group, columns=[column], use_threads=False)[column]

    @contextmanager
    def _reading(self, key: str, name: str) -> Iterator[None]:
        try:
            yield
        except _ERRORS as error:
            file = self.places[key][0].name
            raise MediaError(
                f"{name}: cannot be read from {file} ({first_line(error)}); {_REBUILD}"
            ) from error
