"""Building datasets from rows that have the shape of `items.jsonl`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, MediaError, unknown
from avdialog.benchmarks.dive.rows import to_item
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.data.builder import ItemBuilder
from avdialog.data.dataset import Dataset, Files, Source
from avdialog.data.folder import file_in, media_name
from avdialog.data.items import Item
from avdialog.data.rows import Example
from avdialog.media.files import MediaFile

__all__ = ["DiveBuilder", "Source", "example_in"]


class DiveBuilder(ItemBuilder):
    """A script writes `origin`, `subsets` (by task) and `rows`."""

    SCHEMA = SCHEMA

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        """Rows as in `items.jsonl`. They may leave out `task`.

        A media path is a key of the row's `files`, of bytes, or else is relative to `root`.
        """
        raise NotImplementedError("the script has no rows()")

    def examples(self, subset: str) -> Iterator[Example]:
        if subset not in TASKS:
            raise unknown("task", subset, TASKS)
        for number, row in enumerate(self.rows(subset), 1):
            try:
                item = to_item({"task": subset, **row} if isinstance(row, Mapping) else row)
                if item.task != subset:
                    raise InputError(f"its task is {item.task}.", f"yield it for {item.task}.")
                example = _example(item, _files(item, row.get("files") or {}, self.root))
            except InputError as error:
                raise error.at(f"{subset}, row {number}") from None
            except MediaError as error:
                raise InputError(f"{subset}, row {number}: {error}") from error
            yield example


def example_in(dataset: Dataset, item: Item) -> Example:
    try:
        return _example(item, dataset.files(item))
    except MediaError as error:
        raise InputError(f"{dataset.where(item)}: {error}") from error


def _example(item: Item, files: Files) -> Example:
    """With its media read, so that the writer can tell two files of one name apart."""
    read = {
        column: tuple(MediaFile(file.name, file.read()) for file in some)
        for column, some in files.items()
    }
    return Example(item, read, item.inputs["instruction"])


def _files(item: Item, given: Mapping[str, bytes], root: Path) -> Files:
    held = {media_name(".", name): data for name, data in given.items()}
    return {
        column.name: tuple(
            MediaFile(name, held[name]) if name in held else file_in(root, name)
            for name in column.names(item)
        )
        for column in SCHEMA.media
    }
