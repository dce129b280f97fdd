"""Reader for built datasets. Text is read at once, and media when an item needs it."""

import json
import threading
from collections.abc import Collection
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from avdialog.base.errors import InputError, MediaError, first_line
from avdialog.data.dataset import Dataset, DatasetSchema, ItemFiles, MediaColumn, read_index
from avdialog.data.items import Fingerprint, Item, ItemCompressor
from avdialog.media.files import MediaFile

_REBUILD = "build or download the dataset again."
_TEXT_COLUMNS = ["key", "task", "group", "reference", "inputs"]
_ERRORS = (OSError, pa.ArrowException, KeyError, TypeError, ValueError)


def open_built_dataset(folder: Path, schema: DatasetSchema, tasks: Collection[str]) -> Dataset:
    """Open those of `tasks` that a built dataset has, and verify their checksums."""
    index = read_index(folder)
    if index.benchmark != schema.benchmark:
        raise InputError(
            f"{folder} holds items of {index.benchmark}, not of {schema.benchmark}.",
            f"name the benchmark {index.benchmark}, or give other data.",
        )
    media, compressor = _Media(schema), ItemCompressor()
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
    return Dataset(
        index.source,
        items,
        fingerprints,
        media.files,
        problems=problems,
        withheld=index.withheld,
        stores=stores,
    )


def _path_inside(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InputError(f"{folder}: its index names {name}, outside the folder.", _REBUILD)
    return folder / name


def _read_items(path: Path, compressor: ItemCompressor, media: "_Media") -> list[Item]:
    items = []
    try:
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                rows = file.read_row_group(
                    group, columns=_TEXT_COLUMNS, use_threads=False
                ).to_pylist()
                for number, row in enumerate(rows):
                    names = {name: row[name] for name in _TEXT_COLUMNS[:3]}
                    reference = json.loads(row["reference"]) if row["reference"] else names
                    items.append(
                        compressor.keep(Item.from_reference(reference, json.loads(row["inputs"])))
                    )
                    media.places[items[-1].key] = path, group, number
    except _ERRORS as error:
        raise InputError(f"{path} cannot be read ({first_line(error)}).", _REBUILD) from error
    return items


class _Media:
    """A reader of embedded media. It caches a few row groups, since items are run in order."""

    def __init__(self, schema: DatasetSchema) -> None:
        self.places: dict[str, tuple[Path, int, int]] = {}
        self._schema = schema
        self._lock = threading.Lock()
        self._row_group = lru_cache(maxsize=8)(self._load)

    def files(self, item: Item) -> ItemFiles:
        return {
            column.name: tuple(
                MediaFile(name, partial(self._read, item.key, column, position, name))
                for position, name in enumerate(column.names(item))
            )
            for column in self._schema.media
        }

    def _load(self, path: Path, group: int) -> Any:
        with pq.ParquetFile(path) as file:
            names = [column.name for column in self._schema.media]
            return file.read_row_group(group, columns=names, use_threads=False)

    def _read(self, key: str, column: MediaColumn, position: int, name: str) -> bytes:
        path, group, row = self.places[key]
        try:
            with self._lock:
                cell = self._row_group(path, group)[column.name][row]
            return bytes((cell[position] if column.many else cell)["bytes"].as_py())
        except (*_ERRORS, IndexError) as error:
            raise MediaError(
                f"{name}: cannot be read from {path.name} ({first_line(error)}); {_REBUILD}"
            ) from error
