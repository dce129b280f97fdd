"""What the open suites' scripts share."""

from functools import cached_property
from typing import Any

from avdialog.data.builder import ItemBuilder
from avdialog.data.dataset import Source
from avdialog.models.speech import Voice, open_voice

DEFAULT_SIZE = 100


class Generated(ItemBuilder):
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
