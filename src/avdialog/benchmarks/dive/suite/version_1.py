"""The default build of `dive_open@1`, for the runs and board entries that were made on it.

Its rows are kept as data. Its videos are today's, but for the fixed time of ORA's correction.
"""

import json
import lzma
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from avdialog.benchmarks.builders.suite import ItemBatch
from avdialog.benchmarks.dive.suite import DiveSuite, scripts
from avdialog.benchmarks.dive.suite.script import InstanceScript


class DiveSuiteVersion1(DiveSuite):
    """The stored rows, which are those of the default size and seed."""

    VERSION = 1

    def batches(self, subset: str) -> Iterator[ItemBatch]:
        rows = (row for row in _rows() if row["task"] == subset)
        for row, script in zip(rows, scripts(subset, self.size, self.seed), strict=True):
            yield self._batch(row, _at_fixed_time(script, row) if script.cued_events else script)


@cache
def _rows() -> list[dict[str, Any]]:
    with lzma.open(Path(__file__).with_name("version-1.jsonl.xz")) as lines:
        return list(map(json.loads, lines))


def _at_fixed_time(script: InstanceScript, row: Mapping[str, Any]) -> InstanceScript:
    *request, correction = script.lines
    stored = row["transcript"][-1]
    start, skipped = stored["start"], correction.start - stored["start"]
    return replace(
        script,
        duration=row["duration"],
        lines=[*request, correction._replace(start=start, end=stored["end"])],
        view=lambda time: script.view(time if time < start else time + skipped),
    )
