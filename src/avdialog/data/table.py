"""Reader for a table of rows: a file, a `save_to_disk` folder or a copy of a Hub dataset."""

import re
from collections import UserDict
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from avdialog.base.errors import InputError, first_line
from avdialog.base.paths import cache_dir
from avdialog.base.readers import stream_records
from avdialog.base.tables import JSON_NAME, TableRow, normalise_name, read_table
from avdialog.data.dataset import media_folder, resolve_input_file, resolve_media_file
from avdialog.data.row_reader import ITEMS, SOURCE, NumberedRow
from avdialog.media.files import MediaFile

Split = TypeVar("Split")

_ARROW_NAME = re.compile(r"\.(parquet|arrow)$", re.IGNORECASE)
_CSV_NAME = re.compile(r"\.(csv|tsv)$", re.IGNORECASE)


class Table:
    """A table's rows, each with a name in place of its embedded media, and the files so named."""

    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, media_folder(path)
        self._embedded: dict[str, MediaFile] = {}

    def rows(self) -> Iterator[NumberedRow]:
        """Yield each row with its file, and its number in that file."""
        positions = count()
        for file in _split_files(self._path) if self._path.is_dir() else [self._path]:
            if _ARROW_NAME.search(file.name):
                from avdialog.data.arrow_file import ArrowFile

                rows = ArrowFile(file, self._folder, self._embedded).rows(positions)
                yield from ((file, number, row) for number, row in enumerate(rows, 1))
            elif JSON_NAME.search(file.name):
                yield from ((file, n, row) for n, row in enumerate(stream_records(file), 1))
            else:
                yield from (_csv_row(file, row) for row in read_table(file, ()))

    def find_media(self, name: str) -> MediaFile:
        """Return the embedded file that `rows` gave this name, or else the file at this path."""
        return self._embedded.get(name) or resolve_media_file(self._folder, name)


def has_table_suffix(path: Path) -> bool:
    return any(pattern.search(path.name) for pattern in (_ARROW_NAME, JSON_NAME, _CSV_NAME))


class _CsvRow(UserDict[str, str | None]):
    """A CSV row, in whose column names case, spaces, `-` and `_` do not matter."""

    def __getitem__(self, column: str) -> str | None:
        return super().__getitem__(column if column in self.data else normalise_name(column))

    def __contains__(self, column: object) -> bool:
        return normalise_name(str(column)) in self.data


def _csv_row(file: Path, row: TableRow) -> NumberedRow:
    # A blank cell is how a null is saved.
    cells = _CsvRow({column: cell or None for column, cell in row.items()})
    if cells.get("id"):
        cells["id"] = row.name("id")
    return file, row.csv_row, cells


def _split_files(folder: Path) -> list[Path]:
    """Return the table files of a folder's only split, or else of `test`."""
    import datasets

    try:
        if any((folder / name).is_file() for name in ("state.json", "dataset_dict.json")):
            saved = datasets.load_from_disk(str(folder), keep_in_memory=False)
            split = _choose_split(saved, folder) if isinstance(saved, dict) else saved
            return [_inside(folder, file["filename"]) for file in split.cache_files]
        cache = str(cache_dir() / "tables")
        builder = datasets.load_dataset_builder(str(folder.resolve()), cache_dir=cache)
        names = _choose_split(builder.config.data_files, folder)
        files = [_inside(folder, name) for name in names if Path(name).name != SOURCE]
        if all(map(has_table_suffix, files)):
            return files
        # Another layout, such as an audio folder, is converted to Arrow files in the cache.
        builder.download_and_prepare()
        split = _choose_split(builder.as_dataset(), folder)
        return [Path(file["filename"]) for file in split.cache_files]
    except InputError:
        raise
    except Exception as error:  # `datasets` raises its own, Arrow's, YAML's and OS errors
        raise InputError(
            f"{folder} is neither a built dataset nor a folder with {ITEMS}, and `datasets` "
            f"cannot open it ({first_line(error)}).",
            f"give the folder that holds {ITEMS}, a table's file, or a `save_to_disk` folder.",
        ) from error


def _choose_split(splits: Mapping[Any, Split], folder: Path) -> Split:
    if len(splits) == 1:
        return next(iter(splits.values()))
    if "test" not in splits:
        raise InputError(
            f'{folder} has the splits {", ".join(map(str, splits))}, and none is "test".',
            "give the folder or file of one split.",
        )
    return splits["test"]


def _inside(folder: Path, name: str) -> Path:
    """Return a file that a dataset's card or index names. It may not lie outside the folder."""
    path = Path(name).absolute()
    resolve_input_file(folder, path.as_posix(), "the dataset")
    return path
