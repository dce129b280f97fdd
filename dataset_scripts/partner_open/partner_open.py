"""The open suite for Partner-Bench's task, generated from a seed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from avdialog.base.threads import in_parallel
from avdialog.benchmarks.partner import suite
from avdialog.benchmarks.partner.builder import PartnerBuilder, Source
from avdialog.benchmarks.partner.tasks import TASKS
from avdialog.media.decoder import check_decoder
from avdialog.models.speech import Voice, open_voice

DEFAULT_SIZE = 100
DRAWN = (
    "Drawn shapes and synthetic speech test grounding and memory, "
    "not faces, real emotion, laughter or human prosody."
)


class PartnerOpen(PartnerBuilder):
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
            description=(
                f"partner_open version {suite.VERSION}, a generated suite, not Partner-Bench"
            ),
            licence=suite.LICENCE,
            redistributable=True,
            card="partner_open.md",
            voice=self._voice.name,
            notes=(DRAWN,),
        )

    def subsets(self) -> dict[str, int]:
        return {task: 2 * len(suite.pairs(task, self._size, self.seed)) for task in TASKS}

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        studio, pairs = self._studio, suite.pairs(task, self._size, self.seed)
        for rows in in_parallel(lambda pair: suite.rows(pair, studio), pairs):
            yield from rows
