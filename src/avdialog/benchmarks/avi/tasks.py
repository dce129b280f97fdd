"""AVI-Bench's 14 tasks, and the 15 folders that hold them."""

from dataclasses import dataclass
from typing import Literal

from avdialog.data.dataset import DatasetSchema, MediaColumn

Scheme = Literal["choice", "counting", "localization", "grounding", "retrieval", "caption"]

SCHEMA = DatasetSchema(
    "avi",
    (
        MediaColumn("images", "image", many=True),
        MediaColumn("audios", "audio", many=True),
        MediaColumn("video", "video", many=False),
    ),
)


@dataclass(frozen=True)
class AviTask:
    """One AVI-Bench task: its stage, scoring scheme and data folders."""

    stage: str
    scheme: Scheme
    #: The task's folders in `levels/`, with the number of rows in the official release.
    folders: dict[str, int]
    #: Whether the paper's rewriting step applies.
    rewritten: bool = True


TASKS = {
    "AMIC": AviTask("perception", "counting", {"AMIC": 518}),
    "VMIC": AviTask("perception", "counting", {"VMIC": 521}),
    "AVL": AviTask("perception", "localization", {"AVL": 205}),
    "AVM": AviTask("perception", "choice", {"AVM": 250}, rewritten=False),
    "VAR": AviTask("understanding", "retrieval", {"VAR": 264}),
    "AVR": AviTask("understanding", "retrieval", {"AVR": 264}),
    "AVC": AviTask("understanding", "caption", {"AVC": 280}, rewritten=False),
    "AVH": AviTask("reasoning", "choice", {"AVH": 250}, rewritten=False),
    "VAH": AviTask("reasoning", "choice", {"VAH": 250}, rewritten=False),
    "AVQA": AviTask("reasoning", "choice", {"AVQA": 469}),
    "AVLG": AviTask("reasoning", "grounding", {"AVLG": 503}),
    "ASQA": AviTask("sensation", "choice", {"ASQA": 502}),
    "VSQA": AviTask("sensation", "choice", {"VSQA_I": 620, "VSQA_V": 580}),
    "AVSQA": AviTask("sensation", "choice", {"AVSQA": 388}),
}
#: The task that each folder belongs to.
TASK_OF = {folder: name for name, task in TASKS.items() for folder in task.folders}
STAGES = {
    stage: [name for name, task in TASKS.items() if task.stage == stage]
    for stage in ("perception", "understanding", "reasoning", "sensation")
}
#: A row whose id has this prefix is a check on the formal row with the rest of the id.
CHECK_PREFIX = "pre_"


def folder_of(key: str) -> str:
    """Return the folder in an item's key. Keys are `FOLDER/POSITION`, since ids repeat."""
    return key.partition("/")[0]


def tasks_scored_by(scheme: Scheme) -> tuple[str, ...]:
    return tuple(name for name, task in TASKS.items() if task.scheme == scheme)
