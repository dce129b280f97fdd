"""Boxes are parsed in the requested format, or in those that Qwen and Gemini are trained on.

| Shape | Model | Numbers |
|---|---|---|
| `{"bbox_2d": [x1, y1, x2, y2], "label": ...}` | Qwen3-VL; Qwen2.5-VL | thousandths; pixels |
| `{"box_2d": [y1, x1, y2, x2], "label": ...}` | Gemini | thousandths |
| `<|box_start|>(x1,y1),(x2,y2)<|box_end|>`, `<box>...</box>` | Qwen2-VL, Qwen-VL | thousandths |
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from avdialog.scoring.answers import REMARKS, by_name, name_of
from avdialog.scoring.boxes import THOUSAND, Box, is_fractional, read_box
from avdialog.scoring.literals import MAX_REPLY_CHARS, UNREADABLE, json_or_literal
from avdialog.scoring.shapes import answer_value, label_of

_QWEN, _GEMINI = "bbox 2d", "box 2d"
_BOX_KEYS = (_QWEN, _GEMINI, "bbox", "box", "bounding box", "coordinates")
_CORNERS = (
    ("x1", "y1", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x min", "y min", "x max", "y max"),
    ("left", "top", "right", "bottom"),
)
_BOX_WRAPPERS = ("boxes", "bboxes", "bounding boxes", "frames")
_FRAME_KEYS = ("frame", "frame id", "frame index", "frame idx", "frame number", "image", "label")
_FRAME = re.compile(r"(?:frame|image|帧|第)? ?([0-9]{1,4}) ?帧?")
_INSTANCE = re.compile(r"(?: |(?<=[^\W\d]{3}))[0-9]+$")
_ABSENT = ("none", "null", "[]")
_POINT = r"\(\s*+([0-9.]{1,9}+)\s*+,\s*+([0-9.]{1,9}+)\s*+\)"
_TWO_POINTS = re.compile(rf"{_POINT}\s*+,\s*+{_POINT}")
_REFERENCE = re.compile(r"(?:<\|object_ref_start\|>|<ref>)([^<]{1,200})")
_TOKEN = re.compile(r"<[^<>]{1,30}>")
_NOTHING = re.compile(r"(?:```\w*+)?\s*+(?:answer\s*+=\s*+)?\[\s*+\]\s*+(?:```)?", re.IGNORECASE)
_MAX_LABEL_WORDS = 3
#: Qwen2.5 rounds a picture's sides to multiples of this.
_PATCH = 28


@dataclass(frozen=True)
class Detection:
    """One box in a reply, with its class."""

    #: The class, without an instance's number. Empty where the reply gives none.
    kind: str
    #: With x first, on the reply's own scale.
    box: Box
    #: Whether it is a `bbox_2d`, whose scale differs between Qwen's generations.
    is_qwen: bool = False


@dataclass(frozen=True)
class Track:
    """One object's boxes through a clip's frames."""

    boxes: dict[int, Detection]
    #: The frames in which the reply says that it does not appear.
    absent: frozenset[int]


def kind_of(name: Any) -> str:
    """Return the class in an instance's name, without the instance's number.

    >>> kind_of("Acoustic_Guitar_2"), kind_of("dog 1"), kind_of("mp3")
    ('acoustic guitar', 'dog', 'mp3')
    """
    return _INSTANCE.sub("", name_of(name))


def read_detections(reply: str) -> list[Detection] | None:
    """Parse a reply's labelled boxes. Return [] if it says there are none, None for no answer.

    >>> read_detections('[{"box_2d": [500, 100, 900, 400], "label": "Dog"}]')
    [Detection(kind='dog', box=(100.0, 500.0, 400.0, 900.0), is_qwen=False)]
    >>> read_detections('{"error": "I cannot see"}') is None
    True
    """
    value = answer_value(reply, _BOX_WRAPPERS)
    if value in ({}, []) or _NOTHING.fullmatch(reply.strip()):
        return []
    if value is None:
        pairs: list[tuple[Any, Any]] = list(_boxes_in_tokens(reply))
    else:
        pairs = [pair for record in _records(value) for pair in _named_boxes(record)]
    found = [
        replace(each, kind=kind)
        for name, written in pairs
        if (kind := kind_of(name)) and not kind.isdecimal()
        for each in boxes_in(written)
    ]
    return found or None


def read_track(reply: str, frames: int) -> Track | None:
    """Parse a box, or its absence, for each of `frames` frames. Return None for no answer.

    A frame that is left out is absent, unless the reply holds something that could be meant for it.

    >>> track = read_track('[{"frame": 1, "bbox_2d": [0, 0, 9, 9]}, {"frame": 2, "box": "?"}]', 3)
    >>> list(track.boxes), set(track.absent)
    ([1], {0})
    """
    value = answer_value(reply, _BOX_WRAPPERS)
    if value == {}:
        return Track({}, frozenset(range(frames)))
    entries = _by_frame(reply, value, frames)
    if {number for number, _ in entries} == set(range(1, frames + 1)):
        entries = [((number or 0) - 1, written) for number, written in entries]
    given: dict[int, list[Any]] = {}
    is_whole = True
    for number, written in entries:
        if number is not None and number < frames:
            given.setdefault(number, []).append(written)
        elif boxes_in(written):
            is_whole = False
    found = {n: [box for each in some for box in boxes_in(each)] for n, some in given.items()}
    # Several boxes in one frame are several guesses.
    boxes = {n: some[0] for n, some in found.items() if len(set(some)) == 1}
    absent = {n for n, some in given.items() if all(map(_is_absent, some))}
    if not boxes and not absent:
        return None
    omitted = set(range(frames)) - given.keys() if is_whole else set()
    return Track(boxes, frozenset(absent | omitted))


def boxes_in(value: Any, depth: int = 0) -> list[Detection]:
    """Return the box or boxes that one parsed value holds, without labels."""
    if depth > 4:
        return []
    if isinstance(value, str):
        parsed = json_or_literal(value) if len(value) < 1000 else UNREADABLE
        if isinstance(parsed, list | tuple | dict):
            return boxes_in(parsed, depth + 1)
        return [box for four in _TWO_POINTS.findall(value) for box in boxes_in(four, depth + 1)]
    if isinstance(value, dict):
        return _boxes_in_record(by_name(value), depth)
    if not isinstance(value, list | tuple):
        return []
    if len(value) == 2 and all(isinstance(p, list | tuple) and len(p) == 2 for p in value):
        value = [*value[0], *value[1]]
    if not any(isinstance(each, bool) for each in value) and (box := read_box(value)):
        return [Detection("", box)] if all(map(math.isfinite, box)) else []
    return [box for each in value for box in boxes_in(each, depth + 1)]


def has_y_first(reply: str) -> bool:
    """Return whether the reply gives boxes in Gemini's order, y before x."""
    return bool(re.search(r"""["']box_2d["']\s*+:""", reply))


def shows_thousandths(found: Iterable[Detection], size: Sequence[float]) -> bool:
    """Return whether a `bbox_2d` must be in thousandths: as pixels it would leave the picture."""
    return any(_has_ambiguous_scale(each) and not _fits(each.box, size) for each in found)


def may_be_pixels(found: Iterable[Detection], size: Sequence[float]) -> bool:
    """Return whether some `bbox_2d` also fits as pixels, in a picture small enough to tell."""
    whole_range = (0, 0, THOUSAND, THOUSAND)
    fitting = (_has_ambiguous_scale(each) and _fits(each.box, size) for each in found)
    return not _fits(whole_range, size) and any(fitting)


def _has_ambiguous_scale(found: Detection) -> bool:
    return found.is_qwen and not is_fractional(found.box) and max(found.box) <= THOUSAND


def _fits(box: Box, size: Sequence[float]) -> bool:
    return box[2] <= size[0] + _PATCH and box[3] <= size[1] + _PATCH


def _boxes_in_record(members: dict[str, Any], depth: int) -> list[Detection]:
    for corners in _CORNERS:
        if all(name in members for name in corners):
            return boxes_in([members[name] for name in corners], depth + 1)
    key = next((key for key in _BOX_KEYS if key in members), "")
    if not key:
        return []
    found = boxes_in(members[key], depth + 1)
    # Corners that are named need no reordering.
    if key == _GEMINI and not isinstance(members[key], dict):
        return [Detection("", (x1, y1, x2, y2)) for y1, x1, y2, x2 in (d.box for d in found)]
    return [replace(each, is_qwen=True) for each in found] if key == _QWEN else found


def _records(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _named_boxes(record: Any) -> list[tuple[Any, Any]]:
    """Return (name, box value) pairs from a labelled object or a dict of instances."""
    if (label := label_of(record)) and boxes_in(record):
        return [(label, record)]
    if not isinstance(record, dict) or boxes_in(record):  # the latter is a box of nothing named
        return []
    # A key such as "1" only numbers the labelled object under it.
    return [
        (label_of(each) if name_of(key).isdecimal() else key, each)
        for key, each in record.items()
        if name_of(key) not in REMARKS
    ]


def _boxes_in_tokens(reply: str) -> list[tuple[str, tuple[str, ...]]]:
    """Parse boxes given as two points after a name. Servers often strip the tokens around both."""
    reply = reply[-MAX_REPLY_CHARS:]
    found, name, end = [], "", 0
    for box in _TWO_POINTS.finditer(reply):
        before, end = reply[end : box.start()], box.end()
        line = _TOKEN.sub(" ", before).rstrip().rpartition("\n")[2]
        words = [word for word in name_of(line).split() if word not in ("and", "the", "a", "an")]
        if references := _REFERENCE.findall(before):
            name = re.sub(r"(?i)^\s*(?:the|an?) ", "", references[-1])
        elif words:  # with none, it is one more box of the same name
            name = " ".join(words) if len(words) <= _MAX_LABEL_WORDS else ""
        found.append((name, box.groups()))
    return found


def _by_frame(reply: str, value: Any, frames: int) -> list[tuple[int | None, Any]]:
    """Pair each entry with the number of its frame, or with None if it names no frame."""
    if value is None:
        return [(frame_number(name), box) for name, box in _boxes_in_tokens(reply)]
    entries: list[tuple[int | None, Any]] = []
    records = _records(value)
    for record in records:
        members = by_name(record)
        named = (frame_number(members[key]) for key in _FRAME_KEYS if key in members)
        if (number := next((n for n in named if n is not None), None)) is not None:
            entries.append((number, record))
        elif members and not any(key in members for key in _BOX_KEYS):
            entries += [(frame_number(key), each) for key, each in members.items()]
        else:
            entries.append((None, record))
    unnumbered = all(number is None for number, _ in entries)
    if unnumbered and len(records) == frames and isinstance(value, list | tuple):
        return list(enumerate(records))
    return entries


def frame_number(name: Any) -> int | None:
    """Parse the number in a frame's name, such as "frame_3", "Frame 3" or "3"."""
    found = _FRAME.fullmatch(name_of(name))
    return int(found[1]) if found else None


def _is_absent(value: Any) -> bool:
    members = by_name(value)
    value = next((members[key] for key in _BOX_KEYS if key in members), value)
    if isinstance(value, str):
        return value.strip().lower() in _ABSENT
    return value is None or value in ([], ())
