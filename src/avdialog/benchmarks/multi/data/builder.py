"""The base class of dataset scripts that yield MULTI-Bench rows."""

from typing import Any

from avdialog.benchmarks.builders.base import RowBuilder, item_for_task
from avdialog.benchmarks.multi.data.rows import to_item
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.items import Item


class MultiBuilder(RowBuilder):
    """A builder whose subsets are MULTI-Bench's tasks, with rows as in `items.jsonl`."""

    SCHEMA = SCHEMA
    SUBSETS = TASKS
    NESTED = True

    def _item(self, row: Any, subset: str, position: int, base: str) -> Item:
        return item_for_task(subset, row, lambda whole: to_item(whole, base))
