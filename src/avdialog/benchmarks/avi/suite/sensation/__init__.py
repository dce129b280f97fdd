"""The sensation stage: questions on plain shapes and tones, each with a check question."""

from collections.abc import Callable

from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.benchmarks.avi.suite.sensation import asqa, avsqa, vsqa_i, vsqa_v

__all__ = ["MAKERS", "TASKS"]

TASKS = {"ASQA": asqa.TASK, "VSQA_I": vsqa_i.TASK, "VSQA_V": vsqa_v.TASK, "AVSQA": avsqa.TASK}
MAKERS: dict[str, Callable[[Item], Made]] = {name: task.make for name, task in TASKS.items()}
