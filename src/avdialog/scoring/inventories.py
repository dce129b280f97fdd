"""How many things of each class a reply reports, in the asked shape or a model's own."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from avdialog.scoring.answers import REMARKS, by_name, name_of, parse_count
from avdialog.scoring.detections import boxes_in, kind_of, read_detections
from avdialog.scoring.shapes import answer_value, label_of

_COUNT_WRAPPERS = ("counts", "classes", "sounds", "sources", "sound sources", "boxes")
_COUNT_KEYS = ("count", "number", "num", "quantity", "n", "amount", "instances")
#: Qwen's and Gemini's way of counting is to point at each thing.
_POINT_KEYS = ("point 2d", "point")
_VAGUE = ("many", "several", "multiple", "some", "few", "a few")
_MAX_COUNT_CHARS = 20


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
    for record in value if isinstance(value, list | tuple) else [value]:
        for name, written in _class_entries(record):
            if not name or name.isdecimal() or (name in REMARKS and name not in classes):
                continue
            count, earlier = _count(written), counts.get(name)
            is_answer |= count is not None or name_of(written) in _VAGUE
            counts[name] = earlier if count is None else (earlier or 0) + count
    return counts if is_answer else None


def _class_entries(record: Any) -> list[tuple[str, Any]]:
    """Return (class, count value) pairs from one dict or pair."""
    if isinstance(record, list | tuple) and len(record) == 2:
        return [(name_of(record[0]), record[1])]
    members = by_name(record)
    if (label := label_of(record)) and _count(record) is not None:
        is_instance = not any(key in members for key in _COUNT_KEYS)
        return [(kind_of(label) if is_instance else label, record)]
    if _count_locations(record):  # a box or point of nothing that is named
        return []
    return [
        (kind_of(name) if _count_locations(each) else name, each) for name, each in members.items()
    ]


def _count(value: Any) -> int | None:
    members = by_name(value)
    value = next((members[key] for key in _COUNT_KEYS if key in members), value)
    if isinstance(value, str) and len(value) <= _MAX_COUNT_CHARS and len(value.split()) <= 2:
        return parse_count(value) if name_of(value) not in _VAGUE else None
    if type(value) in (int, float):
        with suppress(ValueError, OverflowError):
            return int(value) if 0 <= value < 10**9 else None
    return _count_locations(value) or None


def _count_locations(value: Any) -> int:
    """Count the boxes or points in a parsed value."""
    members = by_name(value)
    is_point = any(isinstance(members.get(key), list | tuple) for key in _POINT_KEYS)
    return 1 if is_point else len(boxes_in(value))
