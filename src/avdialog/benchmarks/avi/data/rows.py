"""AVI-Bench's rows: parsing, reading the official `levels/` folders, and data checks."""

import json
import math
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import find_json_file
from avdialog.base.readers import read_json, stream_records
from avdialog.benchmarks.avi.scoring.caption import reference_captions
from avdialog.benchmarks.avi.tasks import (
    CHECK_PREFIX,
    SCHEMA,
    TASK_OF,
    TASKS,
    candidates_column,
    folder_of,
    is_check,
    question_id,
)
from avdialog.data.dataset import (
    DataProblem,
    Dataset,
    MediaInfo,
    Source,
    media_name,
    resolve_item_files,
)
from avdialog.data.items import Fingerprint, Item, ItemCompressor
from avdialog.data.row_reader import RowFields, normalise_fields, row_location
from avdialog.scoring.answers import normalise

_BOXES = '{"bbox": {NAME: [x, y, w, h]}, "original_wh": [W, H]}'
_LABEL_SHAPES = {
    "choice": "an option, a word or a count",
    "counting": "{CLASS: COUNT}",
    "localization": _BOXES,
    "grounding": _BOXES + " with at least one frame, null where the target is absent",
    "retrieval": "a list of indexes",
    "caption": "a caption or a list of captions",
}

_ROW = ("id", "task", "subtask", "input", "output")
_INPUT = ("question", "video", "audio_list", "image_list")

HUB_ID = "FudanCVL/AVIBench"
OFFICIAL = Source(
    name="avi_bench",
    description="AVI-Bench",
    licence="AVI-Bench Data Use Policy v1.0",
    card="avi_bench.md",
    official=True,
)
UNOFFICIAL = Source(
    name="avi_layout",
    description="rows in AVI-Bench's layout, not the official set",
    card="avi_bench.md",
)

_ONLY_SOUND = {"AMIC", "ASQA"}
_ONLY_PICTURE = {"VMIC", "VSQA"}


def read_levels(folder: Path, tasks: Collection[str]) -> Dataset:
    """Read `tasks` from `folder`, or from a `levels/` up to two folders below it."""
    root, paths = find_levels(folder)
    if not paths:
        raise InputError(
            f"{folder} is neither a built dataset nor AVI-Bench's layout.",
            "give the folder that holds <stage>/<TASK>/data.json, as in perception/AMIC/data.json.",
        )
    problems: list[InputError] = []
    items: dict[str, list[Item]] = {}
    sizes, store = {}, ItemCompressor()
    for name, path in paths.items():
        wanted = name not in TASK_OF or TASK_OF[name] in tasks
        try:
            if name not in TASK_OF:
                raise unknown_name_error("task folder", name, TASK_OF).at(str(path))
            sizes[name], folder_items = _read_folder(
                name, path, store if wanted else None, problems
            )
        except InputError as error:
            if wanted:
                problems.append(error)
            continue
        if folder_items:
            items.setdefault(TASK_OF[name], []).extend(folder_items)
    # The data carries no checksum, so the release is known by its row counts.
    official = all(
        sizes.get(name) == size
        for task in {TASK_OF[name] for name in paths if name in TASK_OF}
        for name, size in TASKS[task].folders.items()
    )

    def where(item: Item) -> str:
        name, _, position = item.key.partition("/")
        return row_location(paths[name], int(position) + 1, item.hidden["id"])

    return Dataset(
        OFFICIAL if official else UNOFFICIAL,
        items,
        {task: str(Fingerprint(folder_items)) for task, folder_items in items.items()},
        partial(resolve_item_files, root, SCHEMA),
        where,
        problems,
    )


def find_levels(folder: Path) -> tuple[Path, dict[str, Path]]:
    """Return the layout's root and each task folder's `data.json`; none if there is no layout."""
    below = (path for depth in range(3) for path in sorted(folder.glob("*/" * depth + "levels")))
    for root in chain([folder], below):
        paths = _data_files(root)
        if known := {name: paths[name] for name in TASK_OF if name in paths}:
            return root, known | paths
    return folder, {}


def _data_files(root: Path) -> dict[str, Path]:
    """Find each `data.json`, in misspelt folders too, so that no task is left out unnoticed."""
    paths: dict[str, Path] = {}
    for folder in sorted(root.glob("[!.]*/[!.]*/")):
        if not get_close_matches(folder.name.upper(), TASK_OF, 1, 0.75):
            continue
        path = find_json_file(folder, "data.json")
        if path.is_file() and (first := paths.setdefault(folder.name, path)) != path:
            raise InputError(f"{first} and {path} are the same task.", "move one away.")
    return paths


def _read_folder(
    name: str, path: Path, store: ItemCompressor | None, problems: list[InputError]
) -> tuple[int, list[Item]]:
    """Return a folder's row count and, if there is a `store` to keep them in, its items."""
    base = f"{path.parent.parent.name}/{name}"
    items, count = [], 0
    for count, row in enumerate(stream_records(path), 1):
        try:
            if store:
                items.append(store.keep(to_item(row, name, count - 1, base)))
        except InputError as error:
            identifier = row.get("id") if isinstance(row, dict) else None
            problems.append(error.at(row_location(path, count, identifier)))
    return count, _assign_groups(items)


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
    row = normalise_fields(row, _ROW)
    source = _object(row, "input", _INPUT)
    question = _object(source, "question", ("prompt", "text", "options"))
    label = _restore_ints(_object(row, "output", ("question_answer",)).get("question_answer"))
    identifier = RowFields({"id": row.get("id")}, ("id",)).text("id", str(position))
    text, named = _field(question, "text", str), _field(question, "options", str, list)
    void = identifier.startswith(CHECK_PREFIX) and (text is None or label is None)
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
        hidden["candidates"] = len(inputs[candidates_column(task)])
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
        raise unknown_name_error("task", str(task), TASKS)
    if not reference.get("void"):
        _check_label(task, reference.get("label"), "label")
    key = f"{next(iter(TASKS[task].folders))}/{position}"
    identifier = str(reference.get("id", position))
    defaults = {"key": key, "group": identifier.removeprefix(CHECK_PREFIX), "label": None}
    return Item.from_reference({**defaults, **reference, "id": identifier}, {})


def group_links(item: Item) -> list[str]:
    """Return the values that put items in one group: the id (shared by a check) and the video."""
    identifier, video = item.hidden["id"].removeprefix(CHECK_PREFIX), item.inputs["video"]
    return [identifier, f"\0{video}"] if video else [identifier]


def _assign_groups(items: Sequence[Item]) -> list[Item]:
    """Return one folder's items, with those that share an id or a video in one group."""
    leaders = array("q", range(len(items)))

    def leader(position: int) -> int:
        while leaders[position] != position:
            leaders[position] = leaders[leaders[position]]
            position = leaders[position]
        return position

    first: dict[str, int] = {}
    for position, item in enumerate(items):
        for link in group_links(item):
            low, high = sorted((leader(first.setdefault(link, position)), leader(position)))
            leaders[high] = low
    return [
        item if leader(position) == position else replace(item, group=items[leader(position)].key)
        for position, item in enumerate(items)
    ]


def _check_label(task: str, label: Any, name: str) -> None:
    if not _is_valid_label(task, label):
        shape = _LABEL_SHAPES[TASKS[task].scheme]
        raise InputError(f'"{name}" is {json.dumps(label)[:80]}.', f"make it {shape}.")


def _is_valid_label(task: str, label: Any) -> bool:
    match TASKS[task].scheme:
        case "counting":
            return isinstance(label, dict) and all(map(_is_count, label.values()))
        case "localization":
            return _has_boxes(label, absent_allowed=False)
        case "grounding":
            return _has_boxes(label, absent_allowed=True) and bool(label["bbox"])
        case "retrieval":
            return isinstance(label, list) and all(type(index) is int for index in label)
        case "caption":
            captions = label if isinstance(label, list) else [label]
            return label is not None and all(isinstance(text, str | None) for text in captions)
        case "choice":
            # The released sensation rows include null labels.
            return isinstance(label, str | int | float) or (
                label is None and TASKS[task].stage == "sensation"
            )


def _is_count(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().isdecimal() and len(value) < 10
    return _are_numbers([value], 1) and value == int(value)


def _are_numbers(values: Any, count: int) -> bool:
    return (
        isinstance(values, list)
        and len(values) == count
        and all(type(v) in (int, float) and abs(v) < 1e9 and math.isfinite(v) for v in values)
    )


def _has_boxes(label: Any, *, absent_allowed: bool) -> bool:
    return (
        isinstance(label, dict)
        and _are_numbers(label.get("original_wh"), 2)
        and min(label["original_wh"]) > 0
        and isinstance(label.get("bbox"), dict)
        and all(
            _are_numbers(box, 4) or (absent_allowed and box is None)
            for box in label["bbox"].values()
        )
    )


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
    return normalise_fields(_field(record, name, dict) or {}, known, name)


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


def check_items(items: Sequence[Item], media: Mapping[str, MediaInfo]) -> Iterator[DataProblem]:
    """Yield the problems in one task's items. `media` has the files that could be decoded."""
    ids = {(folder_of(item.key), item.hidden.get("id")) for item in items}
    for item in items:
        if item.hidden.get("void"):
            continue
        yield from _media_findings(item, media)
        if not item.hidden:
            continue
        yield from _label_findings(item, media)
        if is_check(item) and (formal := question_id(item)) not in ids:
            cause = f'it is a check on "{formal[1]}", which no row has.'
            yield DataProblem(item, cause, "correct the id.")
        if item.inputs["options_key"] and item.inputs["options"] is None:
            named = f'the options key "{item.inputs["options_key"]}" is not defined.'
            yield DataProblem(item, named, "correct it, or set it to null.", serious=False)
        if item.hidden.get("inline_options"):
            cause = "its options are an inline list, so the official rules give its task no score."
            fix = "use the strict rules, or an official key."
            yield DataProblem(item, cause, fix, serious=False)


def _media_findings(item: Item, media: Mapping[str, MediaInfo]) -> Iterator[DataProblem]:
    inputs, video = item.inputs, item.inputs["video"]
    if item.task not in _ONLY_SOUND and not (inputs["images"] or video):
        cause = f"it has no picture, which {item.task} asks about."
        yield DataProblem(item, cause, "give it an image or a video.")
    if item.task in _ONLY_PICTURE or inputs["audios"]:
        return
    if not video:
        cause = f"it has no sound, which {item.task} asks about."
        yield DataProblem(item, cause, "give it audio or a video.")
    elif video in media and not media[video].has_sound:
        cause, fix = f"{video} has no sound track.", "replace it by a copy with sound."
        yield DataProblem(item, cause, fix, serious=item.task == "AVM")


def _label_findings(item: Item, media: Mapping[str, MediaInfo]) -> Iterator[DataProblem]:
    label, scheme = item.hidden["label"], TASKS[item.task].scheme
    names: list[str] = []
    if scheme == "choice":
        names = str(label).split(";") if item.task == "AVSQA" else [str(label)]
    elif scheme == "counting":
        names = list(label)
    elif scheme == "retrieval":
        if beyond := [index for index in label if not 0 <= index < item.hidden["candidates"]]:
            cause = f"the label has index {beyond[0]}, of {item.hidden['candidates']} candidates."
            yield DataProblem(item, cause, "number the candidates from 0.")
    elif scheme == "caption":
        if not reference_captions(label):
            yield DataProblem(item, "it has no reference caption.", "add one.")
    else:
        yield from _box_findings(item, media)
    options = set(map(normalise, item.inputs["options"] or ()))
    if options and (unlisted := [name for name in names if normalise(name) not in options]):
        cause = f'the label "{unlisted[0]}" is not among the options.'
        yield DataProblem(item, cause, "correct the label, or add the option.")


def _box_findings(item: Item, media: Mapping[str, MediaInfo]) -> Iterator[DataProblem]:
    boxes, (width, height) = item.hidden["label"]["bbox"], item.hidden["label"]["original_wh"]
    images = item.inputs["images"]
    if item.task == "AVLG" and set(boxes) != {f"frame_{n}" for n in range(len(images))}:
        cause = f"the label's keys are not frame_0 to frame_{len(images) - 1}."
        yield DataProblem(item, cause, "give each image one key.")
    for name, (x, y, w, h) in ((name, box) for name, box in boxes.items() if box):
        if min(w, h) <= 0 or min(x, y) < -1 or x + w > width + 1 or y + h > height + 1:
            cause = f"the box {name} is empty or not inside the {width}x{height} picture."
            yield DataProblem(item, cause, "write it as [x, y, w, h] in pixels.")
    # Boxes are compared as fractions, so a scaled copy of the picture does no harm.
    for w, h in {media[name].size for name in images if name in media}:
        if abs(w * height / (h * width) - 1) > 0.02:
            cause = f"original_wh is {width}x{height}, and the picture is {w}x{h}."
            yield DataProblem(item, cause, "correct original_wh.", serious=False)
