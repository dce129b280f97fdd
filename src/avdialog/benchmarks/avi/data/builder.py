"""The base class of dataset scripts whose rows have AVI-Bench's official shape."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from avdialog.benchmarks.avi.data.rows import group_links, to_item
from avdialog.benchmarks.avi.tasks import SCHEMA, TASK_OF
from avdialog.benchmarks.builders.base import RowBuilder
from avdialog.benchmarks.builders.rows import Example
from avdialog.data.items import Item


class AviBuilder(RowBuilder):
    """A builder whose subsets are task folders, with rows as in `data.json` but listed options."""

    SCHEMA = SCHEMA
    SUBSETS = TASK_OF
    NESTED = True

    def examples(self, subset: str) -> Iterator[Example]:
        groups: dict[str, str] = {}
        for example in super().examples(subset):
            item = example.item
            group = next((groups[link] for link in group_links(item) if link in groups), item.key)
            groups |= dict.fromkeys(group_links(item), group)
            yield replace(example, item=replace(item, group=group))

    def _item(self, row: Any, subset: str, position: int, base: str) -> Item:
        return to_item(row, subset, position, base, official=False)
