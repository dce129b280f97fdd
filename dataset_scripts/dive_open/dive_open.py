"""The open suite for DIVE's tasks, generated from a seed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from avdialog.base.threads import in_parallel
from avdialog.benchmarks.dive import suite
from avdialog.benchmarks.dive.builder import DiveBuilder
from avdialog.benchmarks.dive.tasks import TASKS
from avdialog.benchmarks.generated import Generated
from avdialog.data.dataset import Source
from avdialog.media.decoder import check_decoder

DRAWN = (
    "Slow drawings and synthetic English speech test when a model speaks and what it names, "
    "not real scenes, real faces, fast action, noise or human prosody."
)


class DiveOpen(Generated, DiveBuilder):
    SEED = suite.DEFAULT_SEED

    @cached_property
    def _studio(self) -> suite.Studio:
        check_decoder()  # before any speech is paid for
        return suite.Studio(self.voice)

    def origin(self) -> Source:
        return self.suite_source(suite.VERSION, "DIVE", notes=(DRAWN,))

    def subsets(self) -> dict[str, int]:
        return {task: suite.count(task, self.size) for task in TASKS}

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        studio, scripts = self._studio, suite.scripts(task, self.size, self.seed)
        return in_parallel(lambda script: suite.row(script, studio), scripts)
