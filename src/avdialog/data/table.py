"""Reader for a table of rows: a file, a folder of tables or of media, or a Hub dataset."""

import posixpath
from collections import UserDict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avdialog.base.concurrency import parallel_map
from avdialog.base.readers import stream_records
from avdialog.base.tables import JSON_NAME, TableRow, normalise_name, read_table
from avdialog.data.data_files import DataFiles
from avdialog.data.dataset import EmbeddedFile, kind_of_name
from avdialog.data.row_reader import NumberedRow
from avdialog.data.splits import ALL_SPLITS, ARROW_NAME, has_table_suffix, split_files
from avdialog.media.files import MediaFile

if TYPE_CHECKING:
    from avdialog.data.arrow_file import ArrowFile

#: The column that a folder of media gets from the names of its subfolders.
LABEL = "label"


class Table:
    """A table's rows, each with a name in place of its embedded media, and the files so named."""

    def __init__(
        self,
        path: Path,
        files: DataFiles | None = None,
        *,
        config: str | None = None,
        split: str | None = None,
        likely_columns: Sequence[str] = (),
        how_to_name: str = "give the folder or file of one split.",
    ) -> None:
        """`likely_columns` tell a CSV file's header from a title above it."""
        self.path, self.files = path, files or DataFiles(path)
        self._choice, self._likely = (config, split, how_to_name), likely_columns
        self._within: Path | None = None
        #: Reading the rows fills these: the names of each `ClassLabel` column's integers, and by
        #: name each embedded file, with its kind and the path that it was stored from, if known.
        self.class_names: dict[str, list[str]] = {}
        self.embedded: dict[str, EmbeddedFile] = {}

    def rows(self) -> Iterator[NumberedRow]:
        """Yield each row with its file, and its number in that file."""
        splits = split_files(self.files, *self._choice) if self.path.is_dir() else {"": [self.path]}
        folders = {file.parent for files in splits.values() for file in files}
        if len(folders) == 1:
            self._within = self._inner(folders.pop())
        positions = count()
        for split, files in splits.items():
            is_media = self.path.is_dir() and not has_table_suffix(files[0])
            rows = self._media_rows(files) if is_media else self._table_rows(files, positions)
            for file, number, row in rows:
                if self._choice[1] == ALL_SPLITS and isinstance(row, dict | UserDict):
                    row.setdefault("split", split)
                yield file, number, row

    def find_media(self, name: str) -> MediaFile:
        """Return the embedded file that `rows` gave this name, or else the file at this path."""
        if name in self.embedded:
            return self.embedded[name].file
        return self.files.media(name, self._within, self.path)

    def _inner(self, folder: Path) -> Path | None:
        """Return a folder as one under the root, or None if it is elsewhere, as in the cache."""
        root, folder = self.files.root.absolute(), folder.absolute()
        return self.files.root / folder.relative_to(root) if folder.is_relative_to(root) else None

    def _table_rows(self, files: Sequence[Path], positions: Iterator[int]) -> Iterator[NumberedRow]:
        # The text of a Hub dataset's shards takes many small requests, which can overlap.
        opened = (parallel_map if self.files.remote else map)(self._open, files)
        for file, content in zip(files, opened, strict=True):
            rows: Iterator[tuple[int, Any]]
            if not isinstance(content, Path):
                rows = enumerate(content.rows(positions), 1)
                self.class_names |= content.class_names
            elif JSON_NAME.search(file.name):
                rows = enumerate(stream_records(content), 1)
            else:
                rows = map(_csv_row, read_table(content, (), likely=self._likely))
            folder = self._inner(file.parent)
            for number, row in rows:
                if folder and file.stem == "metadata" and isinstance(row, dict | UserDict):
                    _name_media(row, folder.relative_to(self.files.root).as_posix())
                yield file, number, row

    def _open(self, file: Path) -> "ArrowFile | Path":
        if not ARROW_NAME.search(file.name):
            return self.files.content(file)
        from avdialog.data.arrow_file import ArrowFile

        return ArrowFile(file, self.files, self.find_media, self.embedded)

    def _media_rows(self, files: Sequence[Path]) -> Iterator[NumberedRow]:
        """Yield a row for each media file, labelled by its folder if there are several."""
        names = sorted({file.parent.name for file in files})
        if len(names) > 1:
            self.class_names[LABEL] = names
        for number, file in enumerate(files, 1):
            path = file.relative_to(self.files.root.absolute()).as_posix()
            label = {LABEL: names.index(file.parent.name)} if len(names) > 1 else {}
            yield self.path, number, {kind_of_name(path): path, **label}


class _CsvRow(UserDict[str, str | None]):
    """A CSV row, in whose column names case, spaces, `-` and `_` do not matter."""

    def __getitem__(self, column: str) -> str | None:
        return super().__getitem__(column if column in self.data else normalise_name(column))

    def __contains__(self, column: object) -> bool:
        return normalise_name(str(column)) in self.data


def _csv_row(row: TableRow) -> tuple[int, _CsvRow]:
    # A blank cell is how a null is saved.
    cells = _CsvRow({column: cell or None for column, cell in row.items()})
    if cells.get("id"):
        cells["id"] = row.name("id")
    return row.csv_row, cells


def _name_media(row: Any, folder: str) -> None:
    """Turn a metadata row's `file_name` into `audio`, `video` or `image`, as `datasets` does."""
    for column in list(row):
        name, found, _ = str(column).rpartition("file_name")
        if found and column.endswith(("file_name", "file_names")) and row[column]:
            given = row[column]
            paths = [str(each) for each in (given if isinstance(given, list) else [given])]
            if key := name.rstrip("_") or kind_of_name(paths[0].strip()):
                joined = [posixpath.join(folder, path.strip()) for path in paths]
                del row[column]
                row[key] = joined if isinstance(given, list) else joined[0]
