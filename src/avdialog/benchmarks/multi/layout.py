"""Reading `items.jsonl` in place."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.benchmarks.multi.option_order import freely_shuffled
from avdialog.benchmarks.multi.rows import as_written, reordered, shuffled
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.dataset import Dataset, Source
from avdialog.data.items import Item
from avdialog.data.layout import has_items, read_items, with_row_terms

UNOFFICIAL = Source(
    name="multi_layout", description="rows for MULTI-Bench's tasks, not the official set"
)


def is_layout(folder: Path) -> bool:
    """Return whether the folder has an `items.jsonl` of MULTI-Bench rows."""
    return has_items(folder, TASKS)


def read_layout(folder: Path, tasks: Collection[str]) -> Dataset:
    """Read the rows of `tasks` from the folder's `items.jsonl`."""
    row_options: dict[str, list[str]] = {}

    def convert(row: Any) -> Item:
        written, shuffle = as_written(row)
        item = shuffled(written) if shuffle else written
        if item != written:
            row_options[item.key] = written.hidden["options"]
        return item

    return replace(
        _read_dataset(folder, tasks, convert),
        row_options=row_options,
        first_reading=partial(_read_dataset, folder, tasks, _legacy_item),
    )


def _read_dataset(folder: Path, tasks: Collection[str], convert: Callable[[Any], Item]) -> Dataset:
    return with_row_terms(read_items(folder, SCHEMA, convert, UNOFFICIAL, TASKS, tasks))


def _legacy_item(row: Any) -> Item:
    """Return the item that avdialog 0.1.0 made of this row, as its runs hold it."""
    item, shuffle = as_written(row)
    return reordered(item, freely_shuffled(item.hidden["options"], item.group)) if shuffle else item
