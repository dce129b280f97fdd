"""The open suite for DIVE's tasks, generated from a seed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from avdialog.base.threads import in_parallel
from avdialog.benchmarks.dive import suite
from avdialog.benchmarks.dive.builder import DiveBuilder, Source
from avdialog.benchmarks.dive.tasks import TASKS
from avdialog.media.decoder import check_decoder
from avdialog.models.speech import Voice, open_voice

DEFAULT_SIZE = 100
DRAWN = (
    "Slow drawings and synthetic English speech test when a model speaks and what it names, "
    "not real scenes, real faces, fast action, noise or human prosody."
)


class DiveOpen(DiveBuilder):
    OPTIONS = frozenset({"size", "seed", "voice"})
    SEED = suite.DEFAULT_SEED

    @cached_property
    def _voice(self) -> Voice:
        return open_voice(self.config.voice or "espeak")

    @cached_property
    def _studio(self) -> suite.Studio:
        check_decoder()  # before any speech is paid for
        return suite.Studio(self._voice)

    @property
    def _size(self) -> int:
        return self.config.size or DEFAULT_SIZE

    def origin(self) -> Source:
        return Source(
            name=suite.NAME,
            description=f"dive_open version {suite.VERSION}, a generated suite, not DIVE",
            licence=suite.LICENCE,
            redistributable=True,
            card="dive_open.md",
            voice=self._voice.name,
            notes=(DRAWN,),
        )

    def subsets(self) -> dict[str, int]:
        return {task: suite.count(task, self._size) for task in TASKS}

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        studio, scripts = self._studio, suite.scripts(task, self._size, self.seed)
        return in_parallel(lambda script: suite.row(script, studio), scripts)
