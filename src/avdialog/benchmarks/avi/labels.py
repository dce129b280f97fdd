"""The shape that each scheme's label must have."""

import math
from typing import Any

from avdialog.benchmarks.avi.tasks import TASKS

_BOXES = '{"bbox": {NAME: [x, y, w, h]}, "original_wh": [W, H]}'
SHAPES = {
    "choice": "an option, a word or a count",
    "counting": "{CLASS: COUNT}",
    "localization": _BOXES,
    "grounding": _BOXES + " with at least one frame, null where the target is absent",
    "retrieval": "a list of indexes",
    "caption": "a caption or a list of captions",
}


def fits(task: str, label: Any) -> bool:
    """Return whether a label has the shape that the task's scoring scheme needs."""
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
