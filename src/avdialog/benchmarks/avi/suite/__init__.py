"""`avi_open`: AVI-Bench's tasks on drawn scenes and synthesised sounds, made from a seed."""

from collections.abc import Callable

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.benchmarks.avi.suite import avc, counting, localization, matching, questions
from avdialog.benchmarks.avi.suite.item import GeneratedItem, ItemSpec
from avdialog.benchmarks.avi.suite.sensation import asqa, avsqa, vsqa
from avdialog.models.tts.base import Voice

# Raise it with any change to the questions, labels or media that a seed gives.
VERSION = 1
DEFAULT_SEED = 0

SENSATION_TASKS = {
    "ASQA": asqa.TASK,
    "VSQA_I": vsqa.IMAGE_TASK,
    "VSQA_V": vsqa.VIDEO_TASK,
    "AVSQA": avsqa.TASK,
}
_MAKERS: dict[str, Callable[[ItemSpec], GeneratedItem]] = {
    "AMIC": counting.make_amic,
    "VMIC": counting.make_vmic,
    "AVL": localization.make_avl,
    "AVM": matching.make_avm,
    "VAR": matching.make_var,
    "AVR": matching.make_avr,
    "AVC": avc.make,
    "AVH": questions.make_avh,
    "VAH": questions.make_vah,
    "AVQA": questions.make_avqa,
    "AVLG": localization.make_avlg,
    **{folder: task.make for folder, task in SENSATION_TASKS.items()},
}
FOLDERS = tuple(_MAKERS)


def make(folder: str, index: int, seed: int, voice: Voice) -> GeneratedItem:
    """Generate item `index` of a task. Its rows depend on neither the voice nor any other item."""
    if folder not in _MAKERS:
        raise unknown_name_error("task", folder, FOLDERS)
    if index < 0:
        raise InputError(f"items are numbered from 0, so there is no item {index}.")
    return _MAKERS[folder](ItemSpec(folder, index, seed, voice))
