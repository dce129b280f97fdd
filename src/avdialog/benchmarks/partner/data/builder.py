"""Building datasets from Partner-Bench rows."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.builders.base import (
    FileFinder,
    RowBuilder,
    file_finder,
    item_for_task,
    load_example,
)
from avdialog.benchmarks.builders.rows import Example, RowFormat
from avdialog.benchmarks.builders.writer import write_dataset
from avdialog.benchmarks.partner.data.rows import item_files, to_item
from avdialog.benchmarks.partner.tasks import SCHEMA, TASKS
from avdialog.data.dataset import Dataset, DatasetIndex, ItemFiles, Source
from avdialog.data.items import Item


class PartnerBuilder(RowBuilder):
    """A builder whose subsets are Partner-Bench's tasks, with rows as in `items.jsonl`."""

    SCHEMA = SCHEMA
    SUBSETS = TASKS

    def _item(self, row: Any, subset: str, position: int, base: str) -> Item:
        return item_for_task(subset, row, to_item)

    def _files(self, find: FileFinder, item: Item) -> ItemFiles:
        return item_files(find, item)


def write_rows(
    rows: Iterable[Mapping[str, Any]],
    root: Path,
    source: Source,
    out: Path,
    *,
    ends_at_cut: bool = False,
    earlier: Dataset | None = None,
) -> DatasetIndex:
    """Build a dataset from `rows` in the new folder `out`.

    A media path is a key of the row's `files`, of bytes or `MediaFile`s, or else is relative to
    `root`. With `ends_at_cut`, the caller vouches that each video is already an excerpt up to its
    cut, and it is stored as it is. `earlier` is a build whose soundtracks can be reused.
    """
    tasks: dict[str, list[Callable[[], Example]]] = {}
    for number, row in enumerate(rows, 1):
        try:
            item = to_item(row)
        except InputError as error:
            raise error.at(f"row {number}") from None
        files = partial(item_files, file_finder(row.get("files") or {}, root), cut=not ends_at_cut)
        make = partial(load_example, item, files, f"item {item.key}")
        tasks.setdefault(item.task, []).append(make)
    index = DatasetIndex(benchmark=SCHEMA.benchmark, source=source, tasks={})
    sizes = {task: len(tasks[task]) for task in TASKS if task in tasks}
    return write_dataset(
        out,
        RowFormat(SCHEMA.benchmark, earlier=earlier),
        index,
        sizes,
        lambda task: (make() for make in tasks[task]),
    )
