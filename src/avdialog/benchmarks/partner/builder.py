"""Building datasets from rows that have the shape of `items.jsonl`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, MediaError, unknown
from avdialog.benchmarks.partner.layout import files_of
from avdialog.benchmarks.partner.prompts import prompt_of
from avdialog.benchmarks.partner.rows import to_item
from avdialog.benchmarks.partner.tasks import SCHEMA, TASKS
from avdialog.data.builder import ItemBuilder
from avdialog.data.dataset import Files, Source
from avdialog.data.folder import file_in, media_name
from avdialog.data.index import Index
from avdialog.data.items import Item
from avdialog.data.rows import Example
from avdialog.data.writer import write_dataset
from avdialog.media.files import MediaFile

__all__ = ["PartnerBuilder", "Source", "example_of", "write_rows"]

Row = Mapping[str, Any]


class PartnerBuilder(ItemBuilder):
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
            where = f"{subset}, row {number}"
            item = _item({"task": subset, **row} if isinstance(row, Mapping) else row, where)
            if item.task != subset:
                raise InputError(f"{where}: its task is {item.task}.", f"yield it for {item.task}.")
            yield example_of(item, _finder(row, self.root), where)


def write_rows(
    rows: Iterable[Row], root: Path, source: Source, out: Path, *, ends_at_cut: bool = False
) -> Index:
    """Build the new folder `out`.

    A media path is a key of the row's `files`, of bytes or `MediaFile`s, or else is relative to
    `root`. With `ends_at_cut`, the caller vouches that each video is already an excerpt up to its
    cut, and it is stored unopened.
    """
    tasks: dict[str, list[Callable[[], Example]]] = {}
    for number, row in enumerate(rows, 1):
        item = _item(row, f"row {number}")
        make = partial(
            example_of, item, _finder(row, root, cut=not ends_at_cut), f"item {item.key}"
        )
        tasks.setdefault(item.task, []).append(make)
    index = Index(benchmark=SCHEMA.benchmark, source=source, tasks={})
    sizes = {task: len(tasks[task]) for task in TASKS if task in tasks}
    return write_dataset(out, SCHEMA, index, sizes, lambda task: (make() for make in tasks[task]))


def example_of(item: Item, files: Callable[[Item], Files], where: str) -> Example:
    """With its media read, so that the writer can tell two files of one name apart."""
    try:
        read = {
            column: tuple(MediaFile(file.name, file.read()) for file in some)
            for column, some in files(item).items()
        }
    except MediaError as error:
        raise InputError(f"{where}: {error}") from error
    return Example(item, read, prompt_of(item))


def _item(row: Any, where: str) -> Item:
    try:
        return to_item(row)
    except InputError as error:
        raise error.at(where) from None


def _finder(row: Row, root: Path, *, cut: bool = True) -> Callable[[Item], Files]:
    given = {media_name(".", name): data for name, data in (row.get("files") or {}).items()}

    def find(name: str) -> MediaFile:
        if name not in given:
            return file_in(root, name)
        data = given[name]
        return replace(data, name=name) if isinstance(data, MediaFile) else MediaFile(name, data)

    return partial(files_of, find, cut=cut)
