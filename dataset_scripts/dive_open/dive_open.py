"""The open suite for DIVE's tasks, generated from a seed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from avdialog.base.concurrency import parallel_map
from avdialog.benchmarks.builders.base import SuiteBuilder
from avdialog.benchmarks.dive import suite
from avdialog.benchmarks.dive.data.builder import DiveBuilder
from avdialog.benchmarks.dive.suite.script import DiveRenderer
from avdialog.benchmarks.dive.tasks import TASKS
from avdialog.data.dataset import Source
from avdialog.media.decoder import check_decoder

DRAWN = (
    "Slow drawings and synthetic English speech test when a model speaks and what it names, "
    "not real scenes, real faces, fast action, noise or human prosody."
)


class DiveOpen(SuiteBuilder, DiveBuilder):
    SEED = suite.DEFAULT_SEED

    @cached_property
    def _renderer(self) -> DiveRenderer:
        check_decoder()  # before any speech is paid for
        return DiveRenderer(self.voice)

    def origin(self) -> Source:
        return self.suite_source(suite.VERSION, "DIVE", notes=(DRAWN,))

    def subsets(self) -> dict[str, int]:
        return {task: suite.count(task, self.size) for task in TASKS}

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        renderer, scripts = self._renderer, suite.scripts(task, self.size, self.seed)
        return parallel_map(lambda script: suite.row(script, renderer), scripts)
