"""The base class of dataset scripts that yield DIVE rows."""

from typing import Any

from avdialog.benchmarks.builders.base import RowBuilder, item_for_task
from avdialog.benchmarks.dive.data.rows import to_item
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.data.items import Item


class DiveBuilder(RowBuilder):
    """A builder whose subsets are DIVE's tasks, with rows as in `items.jsonl`."""

    SCHEMA = SCHEMA
    SUBSETS = TASKS

    def _item(self, row: Any, subset: str, position: int, base: str) -> Item:
        return item_for_task(subset, row, to_item)
