"""Reading `items.jsonl`, or Full-Duplex-Bench's folders, in place."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from avdialog.benchmarks.dive import fdb
from avdialog.benchmarks.dive.rows import to_item
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.benchmarks.predictions import part_of
from avdialog.data.dataset import Dataset, Source
from avdialog.data.layout import has_items, items_file, read_items, with_row_terms

UNOFFICIAL = Source(
    name="dive_layout",
    description="rows for DIVE's tasks, not the official set",
    card="dive_bench.md",
)


def is_layout(folder: Path) -> bool:
    return has_items(folder, TASKS, telltales=("slots",)) or _is_fdb(folder)


def read_layout(folder: Path, tasks: Collection[str]) -> Dataset:
    """Those of `tasks` that the folder has."""
    chosen = _read(folder, tasks)
    return chosen if set(tasks) >= set(TASKS) else part_of(partial(_read, folder, TASKS), chosen)


def _read(folder: Path, tasks: Collection[str]) -> Dataset:
    if _is_fdb(folder):
        return fdb.read_examples(folder, tasks)
    return with_row_terms(read_items(folder, SCHEMA, to_item, UNOFFICIAL, TASKS, tasks))


def _is_fdb(folder: Path) -> bool:
    return not items_file(folder).exists() and fdb.has_examples(folder)
