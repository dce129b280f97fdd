"""The base of every dataset script: a `datasets` builder whose rows are items."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import datasets

from avdialog.base.errors import InputError, MediaError
from avdialog.data.dataset import Files, Schema, Source
from avdialog.data.items import Item

_FEATURES = {"image": datasets.Image, "audio": datasets.Audio, "video": datasets.Video}


@dataclass(frozen=True)
class Example:
    item: Item
    files: Files
    #: The text that the default prompts put to the model.
    prompt: str


@dataclass
class ItemConfig(datasets.BuilderConfig):  # type: ignore[misc]
    """`name` is a subset. The other fields are the options of `avdialog data build`."""

    source: str | None = None
    size: int | None = None
    seed: int | None = None


class ItemBuilder(datasets.GeneratorBasedBuilder):  # type: ignore[misc]
    """A script sets the class attributes and writes the three methods below."""

    BUILDER_CONFIG_CLASS = ItemConfig
    SCHEMA: ClassVar[Schema]
    #: The card's template in `cards/`.
    CARD: ClassVar[str]
    #: The options of `ItemConfig` that the script takes.
    OPTIONS: ClassVar[frozenset[str]]

    def origin(self) -> Source:
        raise NotImplementedError

    def subsets(self) -> dict[str, int]:
        """How many items each subset has. A subset is a task, or part of one."""
        raise NotImplementedError

    def examples(self, subset: str) -> Iterator[Example]:
        raise NotImplementedError

    def row(self, example: Example) -> dict[str, Any]:
        """The example as a row of the dataset, with its media embedded."""
        item = example.item
        row: dict[str, Any] = {
            "key": item.key,
            "task": item.task,
            "group": item.group,
            "prompt": example.prompt,
            "reference": item.reference(),
            "inputs": json.dumps(item.inputs),
        }
        for column in self.SCHEMA.media:
            try:
                files = example.files.get(column.name, ())
                cells = [{"bytes": file.read(), "path": file.name} for file in files]
            except MediaError as error:
                raise InputError(f"item {item.key}: {error}") from error
            row[column.name] = cells if column.many else next(iter(cells), None)
        return row

    def _info(self) -> datasets.DatasetInfo:
        text: Sequence[str] = ("key", "task", "group", "prompt", "reference", "inputs")
        features = {name: datasets.Value("string") for name in text}
        for column in self.SCHEMA.media:
            feature = _FEATURES[column.kind]()
            features[column.name] = datasets.List(feature) if column.many else feature
        return datasets.DatasetInfo(features=datasets.Features(features))

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(name=datasets.Split.TEST)]

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        names = self.subsets() if self.config.name == "default" else [self.config.name]
        yield from enumerate(self.row(each) for name in names for each in self.examples(name))
