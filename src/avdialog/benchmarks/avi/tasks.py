"""AVI-Bench's 14 tasks, and the 15 folders that hold them."""

from dataclasses import dataclass
from typing import Literal

from avdialog.data.dataset import DatasetSchema, MediaColumn
from avdialog.data.items import Item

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
class TaskSpec:
    """One AVI-Bench task: its stage, scoring scheme and data folders."""

    stage: str
    scheme: Scheme
    #: The task's folders in `levels/`, with the number of rows in the official release.
    folders: dict[str, int]
    #: Whether the paper's rewriting step applies.
    rewritten: bool = True


TASKS = {
    "AMIC": TaskSpec("perception", "counting", {"AMIC": 518}),
    "VMIC": TaskSpec("perception", "counting", {"VMIC": 521}),
    "AVL": TaskSpec("perception", "localization", {"AVL": 205}),
    "AVM": TaskSpec("perception", "choice", {"AVM": 250}, rewritten=False),
    "VAR": TaskSpec("understanding", "retrieval", {"VAR": 264}),
    "AVR": TaskSpec("understanding", "retrieval", {"AVR": 264}),
    "AVC": TaskSpec("understanding", "caption", {"AVC": 280}, rewritten=False),
    "AVH": TaskSpec("reasoning", "choice", {"AVH": 250}, rewritten=False),
    "VAH": TaskSpec("reasoning", "choice", {"VAH": 250}, rewritten=False),
    "AVQA": TaskSpec("reasoning", "choice", {"AVQA": 469}),
    "AVLG": TaskSpec("reasoning", "grounding", {"AVLG": 503}),
    "ASQA": TaskSpec("sensation", "choice", {"ASQA": 502}),
    "VSQA": TaskSpec("sensation", "choice", {"VSQA_I": 620, "VSQA_V": 580}),
    "AVSQA": TaskSpec("sensation", "choice", {"AVSQA": 388}),
}
#: Each task's full name, and what it asks.
DESCRIPTIONS = {
    "AMIC": ("Audio Multi-instance Classification", "Name and count the sources of a sound"),
    "VMIC": ("Visual Multi-instance Classification", "Name and count the things in an image"),
    "AVL": ("Audio-Visual Localization", "Box each thing in an image that is heard"),
    "AVM": ("Audio-Visual Matching", "Say whether a video's sound and picture match"),
    "VAR": ("Visual-referenced Audio Retrieval", "Find the sounds that match an image"),
    "AVR": ("Audio-referenced Visual Retrieval", "Find the images that match a sound"),
    "AVC": ("Audio-Visual Captioning", "Say what is seen and heard in a video"),
    "AVH": ("Audio-referenced Visual Hallucination", "Say whether a thing is seen"),
    "VAH": ("Visual-referenced Audio Hallucination", "Say whether a thing is heard"),
    "AVQA": ("Audio-Visual Question Answering", "Answer a question on a video with sound"),
    "AVLG": ("Audio-Visual Language Grounding", "Box a described thing in each of ten frames"),
    "ASQA": ("Audio Sensation QA", "Give an option or a count for a sound"),
    "VSQA": ("Visual Sensation QA", "Give an option or a count for an image or a video"),
    "AVSQA": ("Audio-Visual Sensation QA", "Choose one or more options for a video with sound"),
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


def is_check(item: Item) -> bool:
    return bool(item.hidden["id"].startswith(CHECK_PREFIX))


def question_id(item: Item) -> tuple[str, str]:
    """Return the folder and id that a formal question shares with its check."""
    return folder_of(item.key), item.hidden["id"].removeprefix(CHECK_PREFIX)


def is_ignored_check(item: Item) -> bool:
    """Return whether no rules score this row: a void check, except in AVSQA."""
    return bool(item.hidden.get("void")) and item.task != "AVSQA"


def candidates_column(task: str) -> str:
    """Return the media column that holds a retrieval task's candidates."""
    return "audios" if task == "VAR" else "images"


def tasks_scored_by(scheme: Scheme) -> tuple[str, ...]:
    return tuple(name for name, task in TASKS.items() if task.scheme == scheme)
