"""Parsers for structured answers: the final dict or list, bounding boxes and object counts.

Boxes are parsed in the requested format, or in those that Qwen and Gemini are trained on.

| Shape | Model | Numbers |
|---|---|---|
| `{"bbox_2d": [x1, y1, x2, y2], "label": ...}` | Qwen3-VL; Qwen2.5-VL | thousandths; pixels |
| `{"box_2d": [y1, x1, y2, x2], "label": ...}` | Gemini | thousandths |
| `<|box_start|>(x1,y1),(x2,y2)<|box_end|>`, `<box>...</box>` | Qwen2-VL, Qwen-VL | thousandths |
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from avdialog.scoring.answers.choices import parse_count
from avdialog.scoring.answers.wrappers import (
    MAX_WRAPPERS,
    METADATA_KEYS,
    WRAPPER_KEYS,
    normalised_key,
    normalised_members,
    reports_error,
)
from avdialog.scoring.boxes import THOUSAND, Box, is_fractional, read_box
from avdialog.scoring.json_parser import MAX_REPLY_CHARS, UNREADABLE, find_objects, json_or_literal

_BRACKET = re.compile(r"[{}\[\]]")
_OPENER = {"}": "{", "]": "["}
_NESTED = re.compile(r"\[\s*+(?:[\[{]|(?:None|null)\b)")
_STARTS_DATA = re.compile(r"""\[\s*+[\[{]|\{\s*+["'0-9]""")
_INSIDE_DATA = re.compile(r"""(?:[\[,]|["'0-9]\s*:)\s*$""")
_MAX_RECORDS = 1000

_LABELS = ("label", "name", "class", "category", "kind", "object", "type", "source", "sound")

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

_COUNT_WRAPPERS = ("counts", "classes", "sounds", "sources", "sound sources", "boxes")
_COUNT_KEYS = ("count", "number", "num", "quantity", "n", "amount", "instances")
#: Qwen's and Gemini's way of counting is to point at each thing.
_POINT_KEYS = ("point 2d", "point")
_VAGUE = ("many", "several", "multiple", "some", "few", "a few")
_MAX_COUNT_CHARS = 20


def answer_value(reply: str, wrappers: Collection[str] = ()) -> Any:
    """Return the reply's last dict, or list of dicts or lists, unwrapped from keys like `answer`.

    Return None if there is none, and `UNREADABLE` if it is broken, cut off or reports an error.

    >>> answer_value('Not {"cat": 1}. So: {"answer": [{"dog": 2}]} See [1].')
    [{'dog': 2}]
    """
    value = _last_structure(reply[-MAX_REPLY_CHARS:])
    for _ in range(MAX_WRAPPERS):
        members = normalised_members(value)
        if reports_error(members):
            return UNREADABLE
        inner = [each for key, each in members.items() if key in WRAPPER_KEYS or key in wrappers]
        if len(inner) != 1:
            break
        value = inner[0]
        if isinstance(value, str):
            value = _last_structure(value) if "{" in value else value
        if value is None:
            return UNREADABLE
    return value


def _label_of(record: Any) -> str:
    """Return the normalised label of an object such as `{"label": "dog", ...}`, or ""."""
    members = normalised_members(record)
    return next(
        (normalised_key(members[key]) for key in _LABELS if isinstance(members.get(key), str)), ""
    )


def _last_structure(text: str) -> Any:
    spans, unclosed = _outermost_brackets(text)
    spans = [
        (start, end)
        for start, end in spans
        if text.find("{", start, end) >= 0 or _NESTED.match(text, start)
    ]
    is_cut = any(_STARTS_DATA.match(text, start) for start in unclosed)
    if not spans:
        return UNREADABLE if is_cut else None
    start, end = spans.pop()
    if is_cut and _INSIDE_DATA.search(text[max(0, start - 100) : start]):
        return UNREADABLE  # a part of something that was cut off
    value = _parse_structure(text[start:end])
    if isinstance(value, set) or value is UNREADABLE:
        # Brackets around an answer may be prose, as in "[Final: {...}]".
        return _last_structure(text[start + 1 : end - 1]) if _is_aside(text, start) else UNREADABLE
    # Labelled objects may come one to a line, with no list around them.
    records = [value]
    while _label_of(records[-1]) and spans and not text[spans[-1][1] : start].strip(", \r\n\t"):
        if len(records) == _MAX_RECORDS:
            return UNREADABLE
        start, end = spans.pop()
        records.append(_parse_structure(text[start:end]))
    return records[::-1] if len(records) > 1 else value


def _is_aside(text: str, start: int) -> bool:
    return text[start] == "[" and text[start + 1].isalpha() and text.count("[") < 100


def _outermost_brackets(text: str) -> tuple[list[tuple[int, int]], list[int]]:
    """Return the spans of the outermost balanced brackets, and where the unclosed ones start."""
    spans: list[tuple[int, int]] = []
    opened: dict[str, list[int]] = {"{": [], "[": []}
    for bracket in _BRACKET.finditer(text):
        if bracket[0] in opened:
            opened[bracket[0]].append(bracket.start())
        elif waiting := opened[_OPENER[bracket[0]]]:
            start = waiting.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, bracket.end()))
    return spans, [*opened["{"], *opened["["]]


def _parse_structure(text: str) -> Any:
    value = json_or_literal(text)
    if value is not UNREADABLE:
        return value
    whole = f'{{"value": {text}}}'
    found = find_objects(whole, limit=1)
    return found[0].value["value"] if found and found[0].end == len(whole) else UNREADABLE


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
class BoxTrack:
    """One object's boxes through a clip's frames."""

    boxes: dict[int, Detection]
    #: The frames in which the reply says that it does not appear.
    absent: frozenset[int]


def class_of_instance(name: Any) -> str:
    """Return the class in an instance's name, without the instance's number.

    >>> class_of_instance("Acoustic_Guitar_2"), class_of_instance("dog 1"), class_of_instance("mp3")
    ('acoustic guitar', 'dog', 'mp3')
    """
    return _INSTANCE.sub("", normalised_key(name))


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
    detections = [
        replace(each, kind=kind)
        for name, written in pairs
        if (kind := class_of_instance(name)) and not kind.isdecimal()
        for each in _boxes_in(written)
    ]
    return detections or None


def read_track(reply: str, frames: int) -> BoxTrack | None:
    """Parse a box, or its absence, for each of `frames` frames. Return None for no answer.

    A frame that is left out is absent, unless the reply holds something that could be meant for it.

    >>> track = read_track('[{"frame": 1, "bbox_2d": [0, 0, 9, 9]}, {"frame": 2, "box": "?"}]', 3)
    >>> list(track.boxes), set(track.absent)
    ([1], {0})
    """
    value = answer_value(reply, _BOX_WRAPPERS)
    if value == {}:
        return BoxTrack({}, frozenset(range(frames)))
    entries = _by_frame(reply, value, frames)
    if {number for number, _ in entries} == set(range(1, frames + 1)):
        entries = [((number or 0) - 1, written) for number, written in entries]
    given: dict[int, list[Any]] = {}
    is_whole = True
    for number, written in entries:
        if number is not None and number < frames:
            given.setdefault(number, []).append(written)
        elif _boxes_in(written):
            is_whole = False
    found = {n: [box for each in some for box in _boxes_in(each)] for n, some in given.items()}
    # Several boxes in one frame are several guesses.
    boxes = {n: some[0] for n, some in found.items() if len(set(some)) == 1}
    absent = {n for n, some in given.items() if all(map(_is_absent, some))}
    if not boxes and not absent:
        return None
    omitted = set(range(frames)) - given.keys() if is_whole else set()
    return BoxTrack(boxes, frozenset(absent | omitted))


def _boxes_in(value: Any, depth: int = 0) -> list[Detection]:
    """Return the box or boxes that one parsed value holds, without labels."""
    if depth > 4:
        return []
    if isinstance(value, str):
        parsed = json_or_literal(value) if len(value) < 1000 else UNREADABLE
        if isinstance(parsed, list | tuple | dict):
            return _boxes_in(parsed, depth + 1)
        return [box for four in _TWO_POINTS.findall(value) for box in _boxes_in(four, depth + 1)]
    if isinstance(value, dict):
        return _boxes_in_record(normalised_members(value), depth)
    if not isinstance(value, list | tuple):
        return []
    if len(value) == 2 and all(isinstance(p, list | tuple) and len(p) == 2 for p in value):
        value = [*value[0], *value[1]]
    if not any(isinstance(each, bool) for each in value) and (box := read_box(value)):
        return [Detection("", box)] if all(map(math.isfinite, box)) else []
    return [box for each in value for box in _boxes_in(each, depth + 1)]


def has_y_first(reply: str) -> bool:
    """Return whether the reply gives boxes in Gemini's order, y before x."""
    return bool(re.search(r"""["']box_2d["']\s*+:""", reply))


def shows_thousandths(detections: Iterable[Detection], size: Sequence[float]) -> bool:
    """Return whether a `bbox_2d` must be in thousandths: as pixels it would leave the picture."""
    return any(_has_ambiguous_scale(box) and not _fits(box.box, size) for box in detections)


def may_be_pixels(detections: Iterable[Detection], size: Sequence[float]) -> bool:
    """Return whether some `bbox_2d` also fits as pixels, in a picture small enough to tell."""
    whole_range = (0, 0, THOUSAND, THOUSAND)
    fitting = (_has_ambiguous_scale(box) and _fits(box.box, size) for box in detections)
    return not _fits(whole_range, size) and any(fitting)


def _has_ambiguous_scale(detection: Detection) -> bool:
    return detection.is_qwen and not is_fractional(detection.box) and max(detection.box) <= THOUSAND


def _fits(box: Box, size: Sequence[float]) -> bool:
    return box[2] <= size[0] + _PATCH and box[3] <= size[1] + _PATCH


def _boxes_in_record(members: dict[str, Any], depth: int) -> list[Detection]:
    for corners in _CORNERS:
        if all(name in members for name in corners):
            return _boxes_in([members[name] for name in corners], depth + 1)
    key = next((key for key in _BOX_KEYS if key in members), "")
    if not key:
        return []
    detections = _boxes_in(members[key], depth + 1)
    # Corners that are named need no reordering.
    if key == _GEMINI and not isinstance(members[key], dict):
        return [Detection("", (x1, y1, x2, y2)) for y1, x1, y2, x2 in (d.box for d in detections)]
    return [replace(each, is_qwen=True) for each in detections] if key == _QWEN else detections


def _records(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _named_boxes(record: Any) -> list[tuple[Any, Any]]:
    """Return (name, box value) pairs from a labelled object or a dict of instances."""
    if (label := _label_of(record)) and _boxes_in(record):
        return [(label, record)]
    if not isinstance(record, dict) or _boxes_in(record):  # the latter is a box of nothing named
        return []
    # A key such as "1" only numbers the labelled object under it.
    return [
        (_label_of(each) if normalised_key(key).isdecimal() else key, each)
        for key, each in record.items()
        if normalised_key(key) not in METADATA_KEYS
    ]


def _boxes_in_tokens(reply: str) -> list[tuple[str, tuple[str, ...]]]:
    """Parse boxes given as two points after a name. Servers often strip the tokens around both."""
    reply = reply[-MAX_REPLY_CHARS:]
    boxes, name, end = [], "", 0
    for box in _TWO_POINTS.finditer(reply):
        before, end = reply[end : box.start()], box.end()
        line = _TOKEN.sub(" ", before).rstrip().rpartition("\n")[2]
        words = [
            word for word in normalised_key(line).split() if word not in ("and", "the", "a", "an")
        ]
        if references := _REFERENCE.findall(before):
            name = re.sub(r"(?i)^\s*(?:the|an?) ", "", references[-1])
        elif words:  # with none, it is one more box of the same name
            name = " ".join(words) if len(words) <= _MAX_LABEL_WORDS else ""
        boxes.append((name, box.groups()))
    return boxes


def _by_frame(reply: str, value: Any, frames: int) -> list[tuple[int | None, Any]]:
    """Pair each entry with the number of its frame, or with None if it names no frame."""
    if value is None:
        return [(frame_number(name), box) for name, box in _boxes_in_tokens(reply)]
    entries: list[tuple[int | None, Any]] = []
    records = _records(value)
    for record in records:
        members = normalised_members(record)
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
    found = _FRAME.fullmatch(normalised_key(name))
    return int(found[1]) if found else None


def _is_absent(value: Any) -> bool:
    members = normalised_members(value)
    value = next((members[key] for key in _BOX_KEYS if key in members), value)
    if isinstance(value, str):
        return value.strip().lower() in _ABSENT
    return value is None or value in ([], ())


def read_counts(reply: str, classes: Collection[str] = ()) -> dict[str, int | None] | None:
    """Parse the count of each normalised class, which is None if the class is named without one.

    Return None for no answer. A key such as "note" is a class only if it is in `classes`.

    >>> read_counts("answer={'Acoustic_Guitar': 'two', 'dog': 'many'}")
    {'acoustic guitar': 2, 'dog': None}
    >>> read_counts('[{"point_2d": [1, 2], "label": "dog"}, {"point_2d": [5, 9], "label": "dog"}]')
    {'dog': 2}
    >>> read_counts('{"status": 503, "text": "Try later"}') is None
    True
    """
    value = answer_value(reply, _COUNT_WRAPPERS)
    if value == {}:
        return {}
    if value is None:
        return dict(Counter(each.kind for each in read_detections(reply) or ())) or None
    counts: dict[str, int | None] = {}
    is_answer = False
    for record in _records(value):
        for name, written in _class_entries(record):
            if not name or name.isdecimal() or (name in METADATA_KEYS and name not in classes):
                continue
            count, earlier = _count(written), counts.get(name)
            is_answer |= count is not None or normalised_key(written) in _VAGUE
            counts[name] = earlier if count is None else (earlier or 0) + count
    return counts if is_answer else None


def _class_entries(record: Any) -> list[tuple[str, Any]]:
    """Return (class, count value) pairs from one dict or pair."""
    if isinstance(record, list | tuple) and len(record) == 2:
        return [(normalised_key(record[0]), record[1])]
    members = normalised_members(record)
    if (label := _label_of(record)) and _count(record) is not None:
        is_instance = not any(key in members for key in _COUNT_KEYS)
        return [(class_of_instance(label) if is_instance else label, record)]
    if _count_locations(record):  # a box or point of nothing that is named
        return []
    return [
        (class_of_instance(name) if _count_locations(each) else name, each)
        for name, each in members.items()
    ]


def _count(value: Any) -> int | None:
    members = normalised_members(value)
    value = next((members[key] for key in _COUNT_KEYS if key in members), value)
    if isinstance(value, str) and len(value) <= _MAX_COUNT_CHARS and len(value.split()) <= 2:
        return parse_count(value) if normalised_key(value) not in _VAGUE else None
    if type(value) in (int, float):
        with suppress(ValueError, OverflowError):
            return int(value) if 0 <= value < 10**9 else None
    return _count_locations(value) or None


def _count_locations(value: Any) -> int:
    """Count the boxes or points in a parsed value."""
    members = normalised_members(value)
    is_point = any(isinstance(members.get(key), list | tuple) for key in _POINT_KEYS)
    return 1 if is_point else len(_boxes_in(value))
