"""The open suite for AVI-Bench's tasks, generated from a seed."""

from collections.abc import Iterator
from typing import Any

from avdialog.base.concurrency import parallel_map
from avdialog.benchmarks.avi import suite
from avdialog.benchmarks.avi.data.builder import AviBuilder
from avdialog.benchmarks.avi.tasks import TASK_OF, TASKS
from avdialog.benchmarks.builders.base import SuiteBuilder
from avdialog.data.dataset import Source
from avdialog.media.decoder import check_decoder


class AviOpen(SuiteBuilder, AviBuilder):
    SEED = suite.DEFAULT_SEED

    def origin(self) -> Source:
        check_decoder()  # which also encodes; better now than at the first video
        return self.suite_source(suite.VERSION, "AVI-Bench")

    def subsets(self) -> dict[str, int]:
        return {folder: self._groups(folder) * _group_size(folder) for folder in suite.FOLDERS}

    def rows(self, folder: str) -> Iterator[dict[str, Any]]:
        seed, voice = self.seed, self.voice
        indexes = range(self._groups(folder))
        for item in parallel_map(lambda index: suite.make(folder, index, seed, voice), indexes):
            yield from ({**row, "files": item.files} for row in item.rows)

    def _groups(self, folder: str) -> int:
        """The folder's share of the first whole groups that reach the task's size."""
        groups = -(-self.size // _group_size(folder))
        folders = list(TASKS[TASK_OF[folder]].folders)
        return len(range(folders.index(folder), groups, len(folders)))


def _group_size(folder: str) -> int:
    """A sensation question comes with its check."""
    return 2 if TASKS[TASK_OF[folder]].stage == "sensation" else 1
