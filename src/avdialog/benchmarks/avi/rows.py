"""From rows in the official shape to items."""

import json
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.base.reading import read_json
from avdialog.benchmarks.avi.labels import SHAPES, fits
from avdialog.benchmarks.avi.tasks import CHECK, TASK_OF, TASKS
from avdialog.data.fields import Fields, folded
from avdialog.data.folder import media_name
from avdialog.data.items import Item

_ROW = ("id", "task", "subtask", "input", "output")
_INPUT = ("question", "video", "audio_list", "image_list")


@cache
def vocabularies() -> dict[str, dict[str, list[str]]]:
    """Return the official option lists, typos included, by folder and then by key."""
    return dict(read_json(Path(__file__).with_name("options.json")))


def to_item(row: Any, folder: str, position: int, base: str, *, official: bool = True) -> Item:
    """Convert a row to an item in a group of its own. Media paths are relative to `base`.

    With `official` false, a list of options stands for a vocabulary that the scorer knows.
    """
    if not isinstance(row, dict):
        raise InputError("it is not an object.", 'write it as {"id", "input", "output"}.')
    task = TASK_OF[folder]
    row = folded(row, _ROW)
    source = _object(row, "input", _INPUT)
    question = _object(source, "question", ("prompt", "text", "options"))
    label = _restore_ints(_object(row, "output", ("question_answer",)).get("question_answer"))
    identifier = Fields({"id": row.get("id")}, ("id",)).text("id", str(position))
    text, named = _field(question, "text", str), _field(question, "options", str, list)
    void = identifier.startswith(CHECK) and (text is None or label is None)
    if not void:
        _check_label(task, label, "question_answer")
    if not void and text is None and not question.get("prompt"):
        raise InputError("it has no question.", 'set "text" in "input" > "question".')

    options, quirks = _resolve_options(named, folder, official)
    video = _field(source, "video", str)
    inputs = {
        "prompt": _field(question, "prompt", str),
        "options_key": named if isinstance(named, str) else None,
        "options": options,
        "text": text,
        "images": _media_paths(source, "image_list", base),
        "audios": _media_paths(source, "audio_list", base),
        "video": media_name(base, video) if video else None,
    }
    # A subtask's name can give its answer away.
    hidden: dict[str, Any] = {"id": identifier, "subtask": row.get("subtask"), "label": label}
    if TASKS[task].scheme == "choice":
        hidden |= {"options": options, **quirks, **({"void": True} if void else {})}
    elif TASKS[task].scheme == "retrieval":
        hidden["candidates"] = len(inputs["audios" if task == "VAR" else "images"])
    if quirks.get("inline_options"):
        hidden["inline_options"] = True
    key = f"{folder}/{position}"
    return Item(key, task, key, inputs, hidden)


def from_reference(reference: Mapping[str, Any], position: int) -> Item:
    """Convert a metric's `reference` to an item. Only its task and label are required."""
    task = reference.get("task")
    if task is None:
        raise InputError('it has no "task".', 'write it as {"task": "AVQA", "label": "yes"}.')
    if not isinstance(task, str) or task not in TASKS:
        raise unknown("task", str(task), TASKS)
    if not reference.get("void"):
        _check_label(task, reference.get("label"), "label")
    key = f"{next(iter(TASKS[task].folders))}/{position}"
    identifier = str(reference.get("id", position))
    defaults = {"key": key, "group": identifier.removeprefix(CHECK), "label": None}
    return Item.from_reference({**defaults, **reference, "id": identifier}, {})


def ties(item: Item) -> list[str]:
    """Return the values that put items in one group: the id (shared by a check) and the video."""
    identifier, video = item.hidden["id"].removeprefix(CHECK), item.inputs["video"]
    return [identifier, f"\0{video}"] if video else [identifier]


def grouped(items: Sequence[Item]) -> list[Item]:
    """Return one folder's items, with those that share an id or a video in one group."""
    leaders = array("q", range(len(items)))

    def leader(position: int) -> int:
        while leaders[position] != position:
            leaders[position] = leaders[leaders[position]]
            position = leaders[position]
        return position

    first: dict[str, int] = {}
    for position, item in enumerate(items):
        for link in ties(item):
            low, high = sorted((leader(first.setdefault(link, position)), leader(position)))
            leaders[high] = low
    return [
        item if leader(position) == position else replace(item, group=items[leader(position)].key)
        for position, item in enumerate(items)
    ]


def _check_label(task: str, label: Any, name: str) -> None:
    if not fits(task, label):
        shape = SHAPES[TASKS[task].scheme]
        raise InputError(f'"{name}" is {json.dumps(label)[:80]}.', f"make it {shape}.")


def _resolve_options(
    named: Any, folder: str, official: bool
) -> tuple[list[str] | None, dict[str, Any]]:
    """Return the options, and flags for the ways in which they would trip the official scorer."""
    if isinstance(named, list):
        return [str(option) for option in named], {"inline_options": True} if official else {}
    own = vocabularies().get(folder, {})
    if named is None or named in own:
        return own.get(named), {}
    elsewhere = (lists[named] for lists in vocabularies().values() if named in lists)
    return next(elsewhere, None), {"undefined_options": named}


def _field(record: dict[str, Any], name: str, *kinds: type) -> Any:
    value = record.get(name)
    if value is not None and not isinstance(value, kinds):
        words: dict[type, str] = {dict: "an object", list: "a list", str: "text"}
        raise InputError(
            f'"{name}" is {json.dumps(value)[:80]}.',
            f"make it {' or '.join(words[kind] for kind in kinds)}, or null.",
        )
    return value


def _object(record: dict[str, Any], name: str, known: Sequence[str]) -> dict[str, Any]:
    return folded(_field(record, name, dict) or {}, known, name)


def _restore_ints(label: Any) -> Any:
    """Turn a count or an index that a data frame wrote as 3.0 back into an int."""
    if isinstance(label, list):
        return list(map(_restore_ints, label))
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _media_paths(source: dict[str, Any], name: str, base: str) -> list[str]:
    paths = _field(source, name, list) or []
    if not all(isinstance(path, str) and path for path in paths):
        raise InputError(f'"{name}" holds something that is not a path.', "list only paths in it.")
    return [media_name(base, path) for path in paths]
