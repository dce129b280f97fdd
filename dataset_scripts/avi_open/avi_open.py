"""The open suite for AVI-Bench's tasks, generated from a seed."""

from collections.abc import Iterator
from functools import cached_property

from avdialog.benchmarks.avi import suite
from avdialog.benchmarks.avi.prompts import own_prompts
from avdialog.benchmarks.avi.rows import to_item
from avdialog.benchmarks.avi.tasks import SCHEMA
from avdialog.data.builder import Example, ItemBuilder
from avdialog.data.dataset import Source
from avdialog.media.files import MediaFile
from avdialog.models.speech.espeak import Espeak


class AviOpen(ItemBuilder):
    SCHEMA = SCHEMA
    CARD = "avi_open.md"
    OPTIONS = frozenset({"size", "seed"})

    @cached_property
    def _voice(self) -> Espeak:
        return Espeak()

    def origin(self) -> Source:
        return Source(
            name=f"avi_open@{suite.VERSION}",
            description=f"avi_open version {suite.VERSION}, a generated suite; not AVI-Bench",
            voice=self._voice.name,
        )

    def subsets(self) -> dict[str, int]:
        return dict.fromkeys(suite.FOLDERS, self.config.size or 100)

    def examples(self, subset: str) -> Iterator[Example]:
        prompts = own_prompts()
        seed = suite.DEFAULT_SEED if self.config.seed is None else self.config.seed
        for index in range(self.subsets()[subset]):
            made = suite.make(subset, index, seed, self._voice)
            media = {name.removeprefix("./"): data for name, data in made.files.items()}
            for row in made.rows:
                item = to_item(row, subset, index, ".", official=False)
                files = {
                    column.name: tuple(MediaFile(name, media[name]) for name in column.names(item))
                    for column in SCHEMA.media
                }
                yield Example(item, files, prompts.text(item))
