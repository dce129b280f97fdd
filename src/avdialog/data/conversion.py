"""The base of scripts that turn a folder with `items.jsonl` into a built dataset."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from avdialog.base.errors import InputError
from avdialog.data.builder import ItemBuilder
from avdialog.data.dataset import Dataset, Source
from avdialog.data.hub import locate
from avdialog.data.items import Item, first_groups
from avdialog.data.rows import Example


class LayoutBuilder(ItemBuilder):
    """A script sets `SCHEMA` and the names below, and writes `read` and `example`."""

    OPTIONS = frozenset({"source", "size"})
    PAPER: ClassVar[str]
    OPEN_SUITE: ClassVar[str]

    def read(self, folder: Path) -> Dataset:
        raise NotImplementedError("the script has no read()")

    def example(self, item: Item) -> Example:
        raise NotImplementedError("the script has no example()")

    @cached_property
    def layout(self) -> Dataset:
        if not self.config.source:
            raise InputError(
                f"there is no --source, and {self.PAPER}'s own data is not public.",
                f"give a folder with items.jsonl, or build {self.OPEN_SUITE}.",
            )
        return self.read(locate(self.config.source)).sound()

    @cached_property
    def _tasks(self) -> dict[str, list[Item]]:
        tasks = self.layout.tasks
        return {task: first_groups(items, self.config.size) for task, items in tasks.items()}

    def origin(self) -> Source:
        source = self.layout.source
        if sum(self.subsets().values()) == len(self.layout.items):
            return source
        languages = {item.hidden["lang"] for items in self._tasks.values() for item in items}
        part = {"name": f"{source.name}_part", "description": f"a part of {source.description}"}
        return source.model_copy(update={**part, "languages": tuple(sorted(languages))})

    def subsets(self) -> dict[str, int]:
        return {task: len(items) for task, items in self._tasks.items()}

    def examples(self, subset: str) -> Iterator[Example]:
        return map(self.example, self._tasks[subset])
