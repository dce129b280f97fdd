"""`multi_open`: MULTI-Bench's tasks from our own sentences and a synthetic voice."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from avdialog.base.errors import unknown_name_error
from avdialog.benchmarks.multi.suite import clips
from avdialog.benchmarks.multi.suite import scripts as dialogue
from avdialog.benchmarks.multi.suite import scripts as memory
from avdialog.benchmarks.multi.suite import scripts as recognition
from avdialog.benchmarks.multi.suite import scripts as voiced
from avdialog.benchmarks.multi.suite.scripts import ItemGroup, RowScript
from avdialog.benchmarks.multi.suite.texts import LANGUAGES
from avdialog.benchmarks.multi.tasks import CHOICES, DIALOGUE, MEMORY, TASKS
from avdialog.models.tts.base import Voice

__all__ = [
    "DEFAULT_SEED",
    "LANGUAGES",
    "LICENCE",
    "NAME",
    "VERSION",
    "ItemGroup",
    "groups",
    "languages",
    "notes",
    "rows",
]

# Raise it with any change to the questions, labels or media that a seed gives.
VERSION = 1
DEFAULT_SEED = 0
NAME = f"multi_open@{VERSION}"
LICENCE = "avdialog evaluation-only terms"

_BY_WORDS = "emotion_recognition"
_MAKERS: dict[str, Callable[[ItemGroup, str], list[RowScript]]] = {
    _BY_WORDS: recognition.emotion_recognition,
    "paralinguistic": voiced.paralinguistic,
    "emotion_inference": voiced.emotion_inference,
    "style_inference": voiced.style_inference,
    DIALOGUE: dialogue.make_dialogue,
    MEMORY: memory.make_memory,
}
_KINDS = dict.fromkeys(CHOICES, ("easy", "hard")) | {
    DIALOGUE: ("daily", "emotional"),
    MEMORY: ("daily",),
}
_NAMES = {"en": "English", "zh": "Chinese"}


def languages(task: str, voice: Voice) -> list[str]:
    """Return the languages in which the voice can make the task.

    A conversation has all of them, since it is spoken when it is run.
    """
    if task not in CHOICES:
        return list(LANGUAGES)
    enough = ("words",) if task == _BY_WORDS else ("words", "sounds")
    return [lang for lang in LANGUAGES if voice.fluency(lang) in enough]


def notes(voice: Voice) -> list[str]:
    """Return a note on each language that `languages` leaves out, with the reason."""
    found = []
    for lang, name in _NAMES.items():
        if (fluency := voice.fluency(lang)) is None:
            found.append(f"{voice.name} cannot speak {name}, so no choice task has {name} items.")
        elif fluency == "sounds":
            found.append(
                f"The {name} of {voice.name} is barely intelligible, "
                f"so {_BY_WORDS} has no {name} items."
            )
    return found


def groups(task: str, size: int, seed: int, langs: Sequence[str]) -> list[ItemGroup]:
    """Return the first whole groups that reach `size` items. The kind with fewest items is next."""
    if task not in _MAKERS:
        raise unknown_name_error("task", task, TASKS)
    found: list[ItemGroup] = []
    items: Counter[str] = Counter()
    turns: Counter[str] = Counter()
    while langs and items.total() * len(langs) < size:
        kind = min(_KINDS[task], key=items.__getitem__)
        found.append(ItemGroup(task, seed, len(found), kind, turns[kind]))
        turns[kind] += 1
        items[kind] += len(_MAKERS[task](found[-1], langs[0]))
    return found


def rows(
    group: ItemGroup, langs: Sequence[str], voice: Voice | None = None
) -> list[dict[str, Any]]:
    """Build a group's rows. A voice adds their `files` and changes nothing else."""
    all_rows = []
    for lang in langs:
        scripts = _MAKERS[group.task](group, lang)
        named = [_row(group, lang, number, script) for number, script in enumerate(scripts)]
        if voice and group.task in CHOICES:
            wavs = clips.record(scripts, voice, group.speaker, lang)
            for row, wav in zip(named, wavs, strict=True):
                row["files"] = {row["audio"]: wav}
        all_rows += named
    return all_rows


def _row(group: ItemGroup, lang: str, number: int, script: RowScript) -> dict[str, Any]:
    identifier = f"{group.id}-{lang}-{number}"
    return {
        "id": identifier,
        "task": group.task,
        "lang": lang,
        "source": NAME,
        "licence": LICENCE,
        "group_id": group.id,
        "speech": "synthetic",
        **({"audio": f"audio/{identifier}.wav"} if group.task in CHOICES else {}),
        **script.fields,
    }
