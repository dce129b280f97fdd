"""Reading `items.jsonl` in place."""

from collections.abc import Collection
from pathlib import Path

from avdialog.benchmarks.multi.rows import to_item
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.dataset import Dataset, Source
from avdialog.data.layout import has_items, read_items, with_row_terms

UNOFFICIAL = Source(
    name="multi_layout", description="rows for MULTI-Bench's tasks, not the official set"
)


def is_layout(folder: Path) -> bool:
    return has_items(folder, TASKS)


def read_layout(folder: Path, tasks: Collection[str]) -> Dataset:
    """Those of `tasks` that the folder's `items.jsonl` has."""
    return with_row_terms(read_items(folder, SCHEMA, to_item, UNOFFICIAL, TASKS, tasks))
