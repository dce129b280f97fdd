"""Reading `items.jsonl` in place."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from avdialog.benchmarks.multi.rows import to_item
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.dataset import Dataset, Source
from avdialog.data.layout import has_items, read_items

UNOFFICIAL = Source(
    name="multi_layout", description="rows for MULTI-Bench's tasks, not the official set"
)


def is_layout(folder: Path) -> bool:
    return has_items(folder, TASKS)


def read_layout(folder: Path, tasks: Collection[str]) -> Dataset:
    """Those of `tasks` that the folder's `items.jsonl` has."""
    dataset = read_items(folder, SCHEMA, to_item, UNOFFICIAL, TASKS, tasks)
    languages = tuple(sorted({item.hidden["lang"] for item in dataset.items}))
    licences = {item.hidden["licence"] for item in dataset.items}
    agreed = licences.pop() if len(licences) == 1 else None
    stated = {"languages": languages, "licence": dataset.source.licence or agreed}
    return replace(dataset, source=dataset.source.model_copy(update=stated))
