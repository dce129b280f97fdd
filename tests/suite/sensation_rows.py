"""The sensation tasks' rows, without the cost of their media."""

from functools import cache

import pytest
from suite.voices import Hum

from avdialog.benchmarks.avi.suite import SENSATION_TASKS
from avdialog.benchmarks.avi.suite.item import ItemSpec
from avdialog.benchmarks.avi.suite.sensation import task

# How many items the default suite has. VSQA's 100 rows are shared by its two folders.
GROUPS = {"ASQA": 50, "VSQA_I": 25, "VSQA_V": 25, "AVSQA": 50}


def item(folder, index, seed=0):
    return ItemSpec(folder, index, seed, Hum())


@cache
def rows(folder, seed=0):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(task, "encode_stimulus", lambda *_: b"media")
        made = [
            SENSATION_TASKS[folder].make(item(folder, index, seed))
            for index in range(GROUPS[folder])
        ]
    return [row for group in made for row in group.rows]


def answer(row):
    return row["output"]["question_answer"]


def question(row):
    return row["input"]["question"]
