"""`avi_open`: AVI-Bench's tasks on drawn scenes and synthesised sounds, made from a seed."""

from collections.abc import Callable

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.benchmarks.avi.suite import (
    avc,
    counting,
    localization,
    matching,
    questions,
    sensation,
)
from avdialog.benchmarks.avi.suite import counting as vmic
from avdialog.benchmarks.avi.suite import localization as avlg
from avdialog.benchmarks.avi.suite import matching as retrieval
from avdialog.benchmarks.avi.suite import questions as hallucination
from avdialog.benchmarks.avi.suite.item import GeneratedItem, ItemSpec
from avdialog.models.tts.base import Voice

__all__ = ["DEFAULT_SEED", "FOLDERS", "VERSION", "GeneratedItem", "make"]

# Raise it with any change to the questions, labels or media that a seed gives.
VERSION = 1
DEFAULT_SEED = 0

_MAKERS: dict[str, Callable[[ItemSpec], GeneratedItem]] = {
    "AMIC": counting.make_amic,
    "VMIC": vmic.make_vmic,
    "AVL": localization.make_avl,
    "AVM": matching.make_avm,
    "VAR": retrieval.make_var,
    "AVR": retrieval.make_avr,
    "AVC": avc.make,
    "AVH": hallucination.make_avh,
    "VAH": hallucination.make_vah,
    "AVQA": questions.make,
    "AVLG": avlg.make_avlg,
    **sensation.MAKERS,
}
FOLDERS = tuple(_MAKERS)


def make(folder: str, index: int, seed: int, voice: Voice) -> GeneratedItem:
    """Generate item `index` of a task. Its rows depend on neither the voice nor any other item."""
    if folder not in _MAKERS:
        raise unknown_name_error("task", folder, FOLDERS)
    if index < 0:
        raise InputError(f"items are numbered from 0, so there is no item {index}.")
    return _MAKERS[folder](ItemSpec(folder, index, seed, voice))
