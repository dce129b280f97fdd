"""AVI-Bench's `levels/` folder, from disk or from the Hub, as a dataset."""

from collections.abc import Iterator
from functools import cached_property

from avdialog.benchmarks.avi.data.rows import HUB_ID, read_levels
from avdialog.benchmarks.avi.tasks import SCHEMA, TASKS, folder_of
from avdialog.benchmarks.builders.base import ItemBuilder
from avdialog.benchmarks.builders.rows import Example
from avdialog.data.dataset import Dataset, Source
from avdialog.data.hub import locate_dataset
from avdialog.data.items import Item, first_groups


class AviBench(ItemBuilder):
    SCHEMA = SCHEMA
    OPTIONS = frozenset({"source", "size"})

    @cached_property
    def _levels(self) -> Dataset:
        return read_levels(locate_dataset(self.config.source or HUB_ID), TASKS).require_valid()

    @cached_property
    def _folders(self) -> dict[str, list[Item]]:
        folders: dict[str, list[Item]] = {}
        for items in self._levels.tasks.values():
            for item in first_groups(items, self.config.size):
                folders.setdefault(folder_of(item.key), []).append(item)
        return folders

    def origin(self) -> Source:
        source = self._levels.source
        if sum(self.subsets().values()) == sum(map(len, self._levels.tasks.values())):
            return source
        part = {"name": f"{source.name}_part", "description": f"a part of {source.description}"}
        return source.model_copy(update={**part, "official": False})

    def subsets(self) -> dict[str, int]:
        return {folder: len(items) for folder, items in self._folders.items()}

    def examples(self, subset: str) -> Iterator[Example]:
        for item in self._folders[subset]:
            yield Example(item, self._levels.files(item))
