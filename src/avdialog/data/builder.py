"""The base of every dataset script: a `datasets` builder whose rows are items."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import datasets

from avdialog.data.dataset import Schema, Source
from avdialog.data.rows import Example, features, to_row


@dataclass
class ItemConfig(datasets.BuilderConfig):  # type: ignore[misc]
    """A builder's config: `name` is a subset, the rest are `avdialog data build`'s options."""

    source: str | None = None
    size: int | None = None
    seed: int | None = None
    voice: str | None = None
    model: str | None = None
    #: The values of `--set`.
    settings: dict[str, Any] | None = None


class ItemBuilder(datasets.GeneratorBasedBuilder):  # type: ignore[misc]
    """Base of dataset scripts, which implement `origin`, `subsets` and `examples`."""

    BUILDER_CONFIG_CLASS = ItemConfig
    SCHEMA: ClassVar[Schema]
    #: The options of `ItemConfig` that the script takes.
    OPTIONS: ClassVar[frozenset[str]] = frozenset({"source"})
    #: The seed when none is given, for a script that takes one.
    SEED: ClassVar[int] = 0

    def origin(self) -> Source:
        """Return the data's source and licence."""
        raise NotImplementedError("the script has no origin()")

    def subsets(self) -> dict[str, int]:
        """Return the number of items in each subset. A subset is a task, or part of one."""
        raise NotImplementedError("the script has no subsets()")

    def examples(self, subset: str) -> Iterator[Example]:
        """Yield the examples of one subset."""
        raise NotImplementedError("the script has no examples()")

    @property
    def seed(self) -> int:
        return self.SEED if self.config.seed is None else int(self.config.seed)

    @property
    def root(self) -> Path:
        """The `--source` folder, or its parent if it is a file."""
        path = Path(self.config.source or ".").expanduser()
        return path.parent if path.is_file() else path

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=features(self.SCHEMA))

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(name=datasets.Split.TEST)]

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        names = self.subsets() if self.config.name == "default" else [self.config.name]
        examples = (example for name in names for example in self.examples(name))
        yield from enumerate(to_row(example, self.SCHEMA) for example in examples)
