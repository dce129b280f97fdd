"""AVL: a box for each sounding instance."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.benchmarks.avi.schemes.box_scale import UNKNOWN_SCALE, parse_box_replies, scale_notes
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
from avdialog.scoring.detections import kind_of, read_detections
from avdialog.scoring.literals import literal
from avdialog.scoring.statistics import Estimate, Statistics

_NUMBER = re.compile(r"_\d+$")

Boxes = list[tuple[str, Box]]


def localization_statistics(cases: Sequence[Case], strict: bool) -> Statistics:
    """Score AVL: 0.7 x mean IoU + 0.3 x the instance score."""
    cases = counted(cases, strict)
    statistics = Statistics(partial(_reduce_localization, strict=strict))
    answers, unplaced = _parse_boxes(cases if strict else ())
    statistics.notes += scale_notes(unplaced)
    odd_keys = []
    for case in cases:
        if strict or case.reply is None:
            boxes = answers.get(case.item.key)
            row = _strict_localization(boxes, case.label)
        else:
            found, boxes = _official_boxes(case.reply)
            row = _official_localization(found, boxes, case.label)
            if not all(isinstance(name, str) for name in found or ()):
                odd_keys.append(case.item.key)
        statistics.counts["unanswered"] += boxes is None
        statistics.counts["rescaled_boxes"] += sum(not is_fractional(box) for _, box in boxes or ())
        statistics.add(case.item.group, row, case.item.key)
    statistics.unscored = crashes("a reply's key is not a string", odd_keys)
    return statistics


def localization_views(cases: Sequence[Case], strict: bool) -> dict[str, Reading]:
    """Return the report's view of each AVL reply, by item key."""
    cases = counted(cases, strict)
    answers, unplaced = _parse_boxes(cases if strict else ())
    views = {}
    for case in cases:
        if strict:
            boxes = answers.get(case.item.key)
            found = None if boxes is None else _number_boxes(boxes)
        else:
            found, boxes = _official_boxes(case.reply or "")
        width, height = case.label["original_wh"]
        marks = [
            Mark("images", 0, scaled(to_pixels(box, width, height), 1 / width, 1 / height), kind)
            for kind, box in boxes or ()
        ]
        views[case.item.key] = dict_reading(found, marks)
    return views | dict.fromkeys(unplaced, Reading(outcome="unanswered", remark=UNKNOWN_SCALE))


def _parse_boxes(cases: Sequence[Case]) -> tuple[dict[str, Boxes], list[str]]:
    parsed, unplaced = parse_box_replies(cases, lambda c: read_detections(c.reply or ""), list)
    return {key: [(d.kind, d.box) for d in found] for key, found in parsed.items()}, unplaced


def _number_boxes(boxes: Boxes) -> dict[Any, Any]:
    """Name boxes as the labels do: `dog_1`, `dog_2` and so on."""
    seen: Counter[str] = Counter()
    named = {}
    for kind, box in boxes:
        seen[kind] += 1
        named[f"{kind}_{seen[kind]}"] = box
    return named


def _reduce_localization(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    overlap = sums["iou"] / sums["n"]
    instance = (sums["named"] > 0) * instance_score(sums["squared_error"], sums["n"], 1.0)
    scores = {"score": 0.7 * overlap + 0.3 * instance, "iou": overlap, "instance": instance}
    return {name: percent(value, strict) for name, value in scores.items()}


def _overlaps(boxes: Boxes | None, true: Boxes, label: Mapping[str, Any]) -> list[float]:
    placed = [(kind, to_pixels(box, *label["original_wh"])) for kind, box in boxes or ()]
    return match_boxes(placed, true)


def _strict_localization(boxes: Boxes | None, label: Mapping[str, Any]) -> Row:
    true = [(kind_of(name), from_xywh(box)) for name, box in label["bbox"].items()]
    if not true:
        right = boxes == []
        return {"iou": right, "squared_error": not right, "named": right}
    overlaps = _overlaps(boxes, true, label)
    extra = max(0, len(boxes or ()) - len(true))
    return {
        "iou": sum(overlaps) / len(true),
        "squared_error": min(len(true), len(true) - len(overlaps) + extra) ** 2,
        "named": bool({kind for kind, _ in true} & {kind for kind, _ in boxes or ()}),
    }


def _official_kind(name: Any) -> str:
    return _NUMBER.sub("", str(name)).lower()


def _official_boxes(reply: str) -> tuple[dict[Any, Any] | None, Boxes | None]:
    if not isinstance(found := literal(reply), dict):
        return None, None
    boxes = ((_official_kind(name), read_box(raw)) for name, raw in found.items())
    return found, [(kind, box) for kind, box in boxes if box]


def _official_localization(
    found: dict[Any, Any] | None, boxes: Boxes | None, label: Mapping[str, Any]
) -> Row:
    true = [(_official_kind(name), from_xywh(box)) for name, box in label["bbox"].items()]
    overlaps = _overlaps(boxes, true, label)
    return {
        "iou": sum(overlaps) / (len(true) + 0.00001),
        "squared_error": 0 if found is None else (len(true) - len(overlaps)) ** 2,
        "named": bool({kind for kind, _ in true} & set(map(_official_kind, found or ()))),
    }
