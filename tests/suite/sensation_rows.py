"""The sensation tasks' rows, without the cost of their media."""

from functools import cache

from suite.voices import Hum

from avdialog.benchmarks.avi.suite import SENSATION_TASKS
from avdialog.benchmarks.avi.suite.item import ItemSpec

# How many items the default suite has. VSQA's 100 rows are shared by its two folders.
GROUPS = {"ASQA": 50, "VSQA_I": 25, "VSQA_V": 25, "AVSQA": 50}


def item(folder, index, seed=0):
    return ItemSpec(folder, index, seed, Hum())


@cache
def rows(folder, seed=0):
    made = (SENSATION_TASKS[folder].make(item(folder, n, seed)) for n in range(GROUPS[folder]))
    return [row for group in made for row in group.rows]


def answer(row):
    return row["output"]["question_answer"]


def question(row):
    return row["input"]["question"]
