"""AVL: a box for each sounding instance."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.benchmarks.avi.schemes.case import (
    Case,
    Row,
    counted,
    crashes,
    dict_reading,
    instance_score,
    percent,
)
from avdialog.benchmarks.shown import Mark, Reading
from avdialog.scoring.boxes import (
    Box,
    from_xywh,
    is_fractional,
    match_boxes,
    read_box,
    scaled,
    to_pixels,
)
from avdialog.scoring.literals import last_dict, literal
from avdialog.scoring.statistics import Estimate, Statistics

_NUMBER = re.compile(r"_\d+$")


def tally(cases: Sequence[Case], strict: bool) -> Statistics:
    statistics = Statistics(partial(_reduce, strict=strict))
    odd_keys = []
    for case in counted(cases, strict):
        own_rules = strict or case.reply is None
        found, boxes = _found(case, own_rules)
        statistics.counts["unanswered"] += found is None
        statistics.counts["rescaled_boxes"] += sum(not is_fractional(box) for _, box in boxes)
        if not strict and not all(isinstance(name, str) for name in found or ()):
            odd_keys.append(case.item.key)
        statistics.add(case.item.group, _row(found, boxes, case.label, own_rules), case.item.key)
    statistics.unscored = crashes("a reply's key is not a string", odd_keys)
    return statistics


def read(case: Case, strict: bool) -> Reading:
    found, boxes = _found(case, strict or case.reply is None)
    width, height = case.label["original_wh"]
    marks = [
        Mark("images", 0, scaled(to_pixels(box, width, height), 1 / width, 1 / height), kind)
        for kind, box in boxes
    ]
    return dict_reading(found, marks)


def _found(case: Case, strict: bool) -> tuple[dict[Any, Any] | None, list[tuple[str, Box]]]:
    value = last_dict(case.reply or "") if strict else literal(case.reply or "")
    found = value if isinstance(value, dict) else None
    return found, [
        (_kind(name), box) for name, raw in (found or {}).items() if (box := read_box(raw))
    ]


def _reduce(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    overlap = sums["iou"] / sums["n"]
    instance = (sums["named"] > 0) * instance_score(sums["squared_error"], sums["n"], 1.0)
    scores = {"score": 0.7 * overlap + 0.3 * instance, "iou": overlap, "instance": instance}
    return {name: percent(value, strict) for name, value in scores.items()}


def _kind(name: Any) -> str:
    return _NUMBER.sub("", str(name)).lower()


def _row(
    found: dict[Any, Any] | None,
    boxes: Sequence[tuple[str, Box]],
    label: Mapping[str, Any],
    strict: bool,
) -> Row:
    true = [(_kind(name), from_xywh(box)) for name, box in label["bbox"].items()]
    if strict and not true:
        right = found == {}
        return {"iou": right, "squared_error": not right, "named": right}
    placed = [(kind, to_pixels(box, *label["original_wh"])) for kind, box in boxes]
    overlaps = match_boxes(placed, true)
    error = len(true) - len(overlaps)
    if strict:
        error = min(len(true), error + max(0, len(boxes) - len(true)))
    elif found is None:
        error = 0
    return {
        "iou": sum(overlaps) / (len(true) + (0 if strict else 0.00001)),
        "squared_error": error**2,
        "named": bool({kind for kind, _ in true} & set(map(_kind, found or ()))),
    }
