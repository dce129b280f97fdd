"""The open suite for Partner-Bench's task, generated from a seed."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from avdialog.base.concurrency import parallel_map
from avdialog.benchmarks.builders.base import SuiteBuilder
from avdialog.benchmarks.partner import suite
from avdialog.benchmarks.partner.data.builder import PartnerBuilder
from avdialog.benchmarks.partner.suite.script import PartnerRenderer
from avdialog.benchmarks.partner.tasks import TASKS
from avdialog.data.dataset import Source
from avdialog.media.decoder import check_decoder

DRAWN = (
    "Drawn shapes and synthetic speech test grounding and memory, "
    "not faces, real emotion, laughter or human prosody."
)


class PartnerOpen(SuiteBuilder, PartnerBuilder):
    SEED = suite.DEFAULT_SEED

    @cached_property
    def _renderer(self) -> PartnerRenderer:
        check_decoder()  # before any speech is paid for
        return PartnerRenderer(self.voice)

    def origin(self) -> Source:
        return self.suite_source(suite.VERSION, "Partner-Bench", notes=(DRAWN,))

    def subsets(self) -> dict[str, int]:
        return {task: 2 * len(suite.pairs(task, self.size, self.seed)) for task in TASKS}

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        renderer, pairs = self._renderer, suite.pairs(task, self.size, self.seed)
        for rows in parallel_map(lambda pair: suite.rows(pair, renderer), pairs):
            yield from rows
