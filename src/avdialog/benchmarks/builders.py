"""Base classes of the dataset scripts that generate a suite or convert a layout."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

from avdialog.base.errors import InputError
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import benchmark_class, make_benchmark
from avdialog.data.builder import ItemBuilder, load_example
from avdialog.data.dataset import Dataset, Source
from avdialog.data.items import Item, first_groups
from avdialog.data.writer import Example
from avdialog.models.registry import open_voice
from avdialog.models.tts.base import Voice

DEFAULT_SIZE = 100


class SuiteBuilder(ItemBuilder):
    OPTIONS = frozenset({"size", "seed", "voice"})

    @cached_property
    def voice(self) -> Voice:
        return open_voice(self.config.voice or "espeak")

    @property
    def size(self) -> int:
        return self.config.size or DEFAULT_SIZE

    def suite_source(self, version: int, paper: str, **more: Any) -> Source:
        script = f"{self.SCHEMA.benchmark}_open"
        return Source(
            name=f"{script}@{version}",
            description=f"{script} version {version}, a generated suite, not {paper}",
            licence="avdialog evaluation-only terms",
            redistributable=True,
            card=f"{script}.md",
            voice=self.voice.name,
            **more,
        )


class LayoutBuilder(ItemBuilder):
    OPTIONS = frozenset({"source", "size"})
    BENCHMARK: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.SCHEMA = benchmark_class(cls.BENCHMARK).schema

    @cached_property
    def _benchmark(self) -> Benchmark:
        return make_benchmark(self.BENCHMARK)

    @cached_property
    def layout(self) -> Dataset:
        benchmark = self._benchmark
        if not (self.config.source or benchmark.open_suite):
            raise InputError("there is no --source.", "give a folder with items.jsonl, or a table.")
        if not self.config.source:
            paper, suite = benchmark.title.partition(":")[0], benchmark.open_suite.partition("@")[0]
            raise InputError(
                f"there is no --source, and {paper}'s own data is not public.",
                f"give a folder with items.jsonl, or build {suite}.",
            )
        path = benchmark.bound_format.locate(self.config.source)
        return benchmark.bound_format.read_layout(path, benchmark.task_names).require_valid()

    @cached_property
    def _tasks(self) -> dict[str, list[Item]]:
        tasks = self.layout.tasks
        return {task: first_groups(items, self.config.size) for task, items in tasks.items()}

    def origin(self) -> Source:
        source = self.layout.source
        if sum(self.subsets().values()) == len(self.layout.items):
            return source
        items = (item for some in self._tasks.values() for item in some)
        languages = {item.hidden.get("lang", source.languages[0]) for item in items}
        part = {"name": f"{source.name}_part", "description": f"a part of {source.description}"}
        return source.model_copy(update={**part, "languages": tuple(sorted(languages))})

    def subsets(self) -> dict[str, int]:
        return {task: len(items) for task, items in self._tasks.items()}

    def examples(self, subset: str) -> Iterator[Example]:
        for item in self._tasks[subset]:
            prompt = self._benchmark.get_task(subset).prompt(item)
            yield load_example(item, self.layout.files, prompt, self.layout.where(item))
