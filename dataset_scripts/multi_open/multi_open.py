"""The open suite for MULTI-Bench's tasks, generated from a seed."""

from collections.abc import Iterator
from typing import Any

from avdialog.base.concurrency import parallel_map
from avdialog.base.progress import print_status
from avdialog.benchmarks.builders.base import SuiteBuilder
from avdialog.benchmarks.multi import suite
from avdialog.benchmarks.multi.data.builder import MultiBuilder
from avdialog.benchmarks.multi.suite.scripts import ItemGroup
from avdialog.benchmarks.multi.suite.texts import LANGUAGES
from avdialog.benchmarks.multi.tasks import TASKS
from avdialog.data.dataset import Source

SYNTHETIC = "Synthetic speech cannot test real emotion, laughter, sighs or crying."


class MultiOpen(SuiteBuilder, MultiBuilder):
    SEED = suite.DEFAULT_SEED

    def origin(self) -> Source:
        left_out = suite.notes(self.voice)
        for note in left_out:
            print_status(f"{note} Another --voice can add them.")
        return self.suite_source(
            suite.VERSION, "MULTI-Bench", notes=(SYNTHETIC, *left_out), languages=LANGUAGES
        )

    def subsets(self) -> dict[str, int]:
        return {
            task: sum(len(suite.rows(group, langs)) for group in self._groups(task))
            for task in TASKS
            if (langs := suite.languages(task, self.voice))
        }

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        voice = self.voice
        langs = suite.languages(task, voice)
        for rows in parallel_map(lambda group: suite.rows(group, langs, voice), self._groups(task)):
            yield from rows

    def _groups(self, task: str) -> list[ItemGroup]:
        return suite.groups(task, self.size, self.seed, suite.languages(task, self.voice))
