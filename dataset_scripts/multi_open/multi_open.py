"""The open suite for MULTI-Bench's tasks, generated from a seed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from avdialog.base.progress import say
from avdialog.base.threads import in_parallel
from avdialog.benchmarks.multi import suite
from avdialog.benchmarks.multi.builder import MultiBuilder, Source
from avdialog.benchmarks.multi.tasks import TASKS
from avdialog.models.speech import Voice, open_voice

DEFAULT_SIZE = 100
SYNTHETIC = "Synthetic speech cannot test real emotion, laughter, sighs or crying."


class MultiOpen(MultiBuilder):
    OPTIONS = frozenset({"size", "seed", "voice"})
    SEED = suite.DEFAULT_SEED

    @cached_property
    def _voice(self) -> Voice:
        return open_voice(self.config.voice or "espeak")

    def origin(self) -> Source:
        left_out = suite.notes(self._voice)
        for note in left_out:
            say(f"{note} Another --voice can add them.")
        return Source(
            name=suite.NAME,
            description=f"multi_open version {suite.VERSION}, a generated suite, not MULTI-Bench",
            licence=suite.LICENCE,
            redistributable=True,
            card="multi_open.md",
            voice=self._voice.name,
            notes=(SYNTHETIC, *left_out),
            languages=suite.LANGUAGES,
        )

    def subsets(self) -> dict[str, int]:
        return {
            task: sum(len(suite.rows(group, langs)) for group in self._groups(task))
            for task in TASKS
            if (langs := suite.languages(task, self._voice))
        }

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        voice = self._voice
        langs = suite.languages(task, voice)
        for rows in in_parallel(lambda group: suite.rows(group, langs, voice), self._groups(task)):
            yield from rows

    def _groups(self, task: str) -> list[suite.Group]:
        size = self.config.size or DEFAULT_SIZE
        return suite.groups(task, size, self.seed, suite.languages(task, self._voice))
