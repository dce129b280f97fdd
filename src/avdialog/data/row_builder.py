"""The base of dataset scripts that yield rows in a benchmark's own shape."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from avdialog.base.errors import InputError, MediaError, unknown
from avdialog.data.builder import ItemBuilder
from avdialog.data.dataset import Files
from avdialog.data.folder import file_in, media_name
from avdialog.data.items import Item
from avdialog.data.rows import Example
from avdialog.media.files import MediaFile

Find = Callable[[str], MediaFile]


class RowBuilder(ItemBuilder):
    """Base of scripts that yield rows in a benchmark's own format.

    A script implements `origin`, `subsets` and `rows`. The benchmark's subclass does the rest.
    """

    SUBSETS: ClassVar[Collection[str]]
    #: Whether to prefix a row's `files` with its subset, since generated files share names.
    NESTED: ClassVar[bool] = False

    def rows(self, subset: str, /) -> Iterator[dict[str, Any]]:
        """Yield the rows of one subset.

        A media path is a key of the row's `files`, which maps names to bytes, or else is relative
        to `root`.
        """
        raise NotImplementedError("the script has no rows()")

    def examples(self, subset: str) -> Iterator[Example]:
        if subset not in self.SUBSETS:
            raise unknown("task", subset, self.SUBSETS)
        for position, row in enumerate(self.rows(subset)):
            where = f"{subset}, row {position + 1}"
            given = (row.get("files") if isinstance(row, Mapping) else None) or {}
            base = subset if given and self.NESTED else "."
            try:
                item = self._item(row, subset, position, base)
            except InputError as error:
                raise error.at(where) from None
            files = partial(self._files, finder(given, self.root, base))
            yield example_of(item, files, self._prompt(item), where)

    def _item(self, row: Any, subset: str, position: int, base: str) -> Item:
        raise NotImplementedError

    def _prompt(self, item: Item) -> str:
        raise NotImplementedError

    def _files(self, find: Find, item: Item) -> Files:
        return {column.name: tuple(map(find, column.names(item))) for column in self.SCHEMA.media}


def item_in(task: str, row: Any, to_item: Callable[[Any], Item]) -> Item:
    """Convert a row of `items.jsonl` to an item of `task`. The row may omit its `task`."""
    item = to_item({"task": task, **row} if isinstance(row, Mapping) else row)
    if item.task != task:
        raise InputError(f"its task is {item.task}.", f"yield it for {item.task}.")
    return item


def finder(given: Mapping[str, bytes | MediaFile], root: Path, base: str = ".") -> Find:
    """Return a function that looks a media name up in `given`, and then under `root`."""
    held = {media_name(base, name): data for name, data in given.items()}

    def find(name: str) -> MediaFile:
        if name not in held:
            return file_in(root, name)
        data = held[name]
        return replace(data, name=name) if isinstance(data, MediaFile) else MediaFile(name, data)

    return find


def example_of(item: Item, files: Callable[[Item], Files], prompt: str, where: str) -> Example:
    """Return an example with its media read, so that the writer can detect name clashes."""
    try:
        read = {
            column: tuple(MediaFile(file.name, file.read()) for file in some)
            for column, some in files(item).items()
        }
    except MediaError as error:
        raise InputError(f"{where}: {error}") from error
    return Example(item, read, prompt)
