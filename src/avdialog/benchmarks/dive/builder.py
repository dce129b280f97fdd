"""The base of dataset scripts whose rows have the shape of `items.jsonl`."""

from typing import Any

from avdialog.benchmarks.dive.rows import to_item
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.data.items import Item
from avdialog.data.row_builder import RowBuilder, item_in


class DiveBuilder(RowBuilder):
    SCHEMA = SCHEMA
    SUBSETS = TASKS

    def _item(self, row: Any, subset: str, position: int, base: str) -> Item:
        return item_in(subset, row, to_item)

    def _prompt(self, item: Item) -> str:
        return str(item.inputs["instruction"])
