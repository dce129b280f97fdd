"""Bounding boxes: parsing, scaling, IoU and matching."""

import math
from collections.abc import Sequence
from typing import Any

from avdialog.scoring.json_parser import parse_literal

#: Left, top, right, bottom.
Box = tuple[float, float, float, float]
#: The largest number that is read as thousandths of the picture.
THOUSAND = 1001


def read_box(value: Any) -> Box | None:
    """Parse a box from four values that `float` accepts, or from a string literal of them."""
    try:
        left, top, right, bottom = map(
            float, parse_literal(value) if isinstance(value, str) else value
        )
    except (TypeError, ValueError, OverflowError):
        return None
    return left, top, right, bottom


def from_xywh(box: Sequence[float]) -> Box:
    return box[0], box[1], box[0] + box[2], box[1] + box[3]


def is_fractional(box: Box) -> bool:
    """Return whether a box is given in fractions of the picture, allowing some overshoot."""
    return max(map(abs, box)) <= 1.5


def scale_box(box: Box, width: float, height: float) -> Box:
    return box[0] * width, box[1] * height, box[2] * width, box[3] * height


def to_pixels(box: Box, width: float, height: float) -> Box:
    """Read a box as fractions up to 1.5, as thousandths up to 1001, and as pixels above.

    >>> to_pixels((0, 0, 500, 1000), 640, 360)
    (0.0, 0.0, 320.0, 360.0)
    """
    if is_fractional(box):
        return scale_box(box, width, height)
    if max(map(abs, box)) <= THOUSAND:
        return scale_box(box, width / 1000, height / 1000)
    return box


def iou(first: Box, second: Box) -> float:
    """Return intersection over union on continuous, unclipped corners. An inverted box gives 0.

    >>> iou((0, 0, 2, 2), (1, 0, 3, 2))
    0.3333333333333333
    """
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    if width <= 0 or height <= 0:
        return 0.0
    shared = width * height
    union = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second)) - shared
    return shared / union if union > 0 and math.isfinite(union) else 0.0


def match_boxes(
    predictions: Sequence[tuple[str, Box]], references: Sequence[tuple[str, Box]]
) -> list[float]:
    """Return the IoU of each match. Each reference in turn takes its class's best unused box."""
    unused = list(predictions)
    overlaps = []
    for kind, reference in references:
        scores = [iou(box, reference) if name == kind else 0.0 for name, box in unused]
        best = max(scores, default=0.0)
        if best > 0:
            del unused[scores.index(best)]
            overlaps.append(best)
    return overlaps
