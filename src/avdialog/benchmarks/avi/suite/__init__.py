"""`avi_open`: AVI-Bench's tasks on drawn scenes and synthesised sounds, made from a seed."""

from collections.abc import Callable

from avdialog.base.errors import InputError, unknown
from avdialog.benchmarks.avi.suite import (
    amic,
    avc,
    avl,
    avlg,
    avm,
    avqa,
    hallucination,
    retrieval,
    sensation,
    vmic,
)
from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.models.speech import Voice

__all__ = ["DEFAULT_SEED", "FOLDERS", "VERSION", "Made", "make"]

# Raise it with any change to the questions, labels or media that a seed gives.
VERSION = 1
DEFAULT_SEED = 0

_MAKERS: dict[str, Callable[[Item], Made]] = {
    "AMIC": amic.make,
    "VMIC": vmic.make,
    "AVL": avl.make,
    "AVM": avm.make,
    "VAR": retrieval.make_var,
    "AVR": retrieval.make_avr,
    "AVC": avc.make,
    "AVH": hallucination.make_avh,
    "VAH": hallucination.make_vah,
    "AVQA": avqa.make,
    "AVLG": avlg.make,
    **sensation.MAKERS,
}
FOLDERS = tuple(_MAKERS)


def make(folder: str, index: int, seed: int, voice: Voice) -> Made:
    """Generate item `index` of a task. Its rows depend on neither the voice nor any other item."""
    if folder not in _MAKERS:
        raise unknown("task", folder, FOLDERS)
    if index < 0:
        raise InputError(f"items are numbered from 0, so there is no item {index}.")
    return _MAKERS[folder](Item(folder, index, seed, voice))
