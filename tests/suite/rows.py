"""The suite's rows without the cost of their media."""

from functools import cache

import pytest
from suite.voices import Hum

from avdialog.benchmarks.avi.suite import DEFAULT_SEED, make
from avdialog.benchmarks.avi.suite.item import ItemSpec


@cache
def rows(folder, seed=DEFAULT_SEED):
    with pytest.MonkeyPatch.context() as patch:
        for renderer in ("jpeg", "wav", "mp4"):
            patch.setattr(ItemSpec, renderer, lambda *_, **__: b"media")
        patch.setattr(ItemSpec, "jpegs", lambda _, scene, times: [b"media"] * len(times))
        return [row for index in range(100) for row in make(folder, index, seed, Hum()).rows]


def level(row):
    return row["subtask"].split("/")[-1]


def answer(row):
    return row["output"]["question_answer"]


def question(row):
    return row["input"]["question"]
