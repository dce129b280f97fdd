"""The sensation stage: questions on plain shapes and tones, each with a check question."""

from collections.abc import Callable

from avdialog.benchmarks.avi.suite.item import GeneratedItem, ItemSpec
from avdialog.benchmarks.avi.suite.sensation import asqa, avsqa, vsqa
from avdialog.benchmarks.avi.suite.sensation import vsqa as vsqa_v

__all__ = ["MAKERS", "TASKS"]

TASKS = {
    "ASQA": asqa.TASK,
    "VSQA_I": vsqa.IMAGE_TASK,
    "VSQA_V": vsqa_v.VIDEO_TASK,
    "AVSQA": avsqa.TASK,
}
MAKERS: dict[str, Callable[[ItemSpec], GeneratedItem]] = {
    name: task.make for name, task in TASKS.items()
}
