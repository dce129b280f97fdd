"""Reading `items.jsonl`, or Full-Duplex-Bench's folders, in place."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from avdialog.benchmarks.dive.fdb import has_examples, read_examples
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
    """Return whether the folder has DIVE rows in `items.jsonl`, or Full-Duplex-Bench examples."""
    return has_items(folder, TASKS, telltales=("slots",)) or _is_fdb(folder)


def read_layout(folder: Path, tasks: Collection[str]) -> Dataset:
    """Read the instances of `tasks` from the folder."""
    chosen = _read_dataset(folder, tasks)
    return (
        chosen
        if set(tasks) >= set(TASKS)
        else part_of(partial(_read_dataset, folder, TASKS), chosen)
    )


def _read_dataset(folder: Path, tasks: Collection[str]) -> Dataset:
    if _is_fdb(folder):
        return read_examples(folder, tasks)
    return with_row_terms(read_items(folder, SCHEMA, to_item, UNOFFICIAL, TASKS, tasks))


def _is_fdb(folder: Path) -> bool:
    return not items_file(folder).exists() and has_examples(folder)
