"""A folder with `items.jsonl`, from disk or from the Hub, as a dataset."""

from collections.abc import Iterator
from functools import cached_property

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.layout import read_layout
from avdialog.benchmarks.multi.prompts import prompt_of
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.builder import ItemBuilder
from avdialog.data.dataset import Dataset, Source
from avdialog.data.hub import locate
from avdialog.data.items import Item, first_groups
from avdialog.data.rows import Example


class MultiBench(ItemBuilder):
    SCHEMA = SCHEMA
    OPTIONS = frozenset({"source", "size"})

    @cached_property
    def _layout(self) -> Dataset:
        if not self.config.source:
            raise InputError(
                "there is no --source, and MULTI-Bench's own data is not public.",
                "give a folder with items.jsonl, or build multi_open.",
            )
        return read_layout(locate(self.config.source), TASKS).sound()

    @cached_property
    def _tasks(self) -> dict[str, list[Item]]:
        tasks = self._layout.tasks
        return {task: first_groups(items, self.config.size) for task, items in tasks.items()}

    def origin(self) -> Source:
        source = self._layout.source
        if sum(self.subsets().values()) == len(self._layout.items):
            return source
        languages = {item.hidden["lang"] for items in self._tasks.values() for item in items}
        part = {"name": f"{source.name}_part", "description": f"a part of {source.description}"}
        return source.model_copy(update={**part, "languages": tuple(sorted(languages))})

    def subsets(self) -> dict[str, int]:
        return {task: len(items) for task, items in self._tasks.items()}

    def examples(self, subset: str) -> Iterator[Example]:
        for item in self._tasks[subset]:
            yield Example(item, self._layout.files(item), prompt_of(item))
