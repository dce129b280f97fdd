"""AVLG: one box, or none, in each of ten frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.benchmarks.avi.schemes.case import Case, counted, dict_reading, percent
from avdialog.benchmarks.shown import Mark, Reading
from avdialog.scoring.boxes import Box, from_xywh, iou, is_fractional, read_box, scaled, to_pixels
from avdialog.scoring.literals import last_dict, literal
from avdialog.scoring.statistics import Estimate, Statistics

_ABSENT: tuple[Any, ...] = (None, [], (), "None", "null", "[]")


def tally(cases: Sequence[Case], strict: bool) -> Statistics:
    statistics = Statistics(partial(_reduce, strict=strict))
    for case in counted(cases, strict):
        if strict or case.reply is None:
            frames = _strict(last_dict(case.reply or ""), case.label, statistics.counts)
        else:
            frames = _official(case.reply, case.label)
        statistics.add(
            case.item.group, {"iou": sum(frames) / len(case.label["bbox"])}, case.item.key
        )
    return statistics


def read(case: Case, strict: bool) -> Reading:
    found = last_dict(case.reply or "") if strict else _official_dict(case.reply or "")
    width, height = case.label["original_wh"]
    marks = []
    for number in range(len(case.item.inputs["images"])):
        if box := (read_box if strict else _first_four)((found or {}).get(f"frame_{number}")):
            placed = (to_pixels if strict else scaled)(box, width, height)
            marks.append(Mark("images", number, scaled(placed, 1 / width, 1 / height)))
    return dict_reading(found, marks)


def _reduce(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    return {"score": percent(sums["iou"] / sums["n"], strict)}


def _strict(
    found: dict[Any, Any] | None, label: Mapping[str, Any], counts: Counter[str]
) -> list[float]:
    counts["unanswered"] += found is None
    counts["rescaled_boxes"] += 0
    if found is None:
        return []
    frames = []
    for frame, true in label["bbox"].items():
        if true is None:
            frames.append(float(found.get(frame) in _ABSENT))
        elif box := read_box(found.get(frame)):
            counts["rescaled_boxes"] += not is_fractional(box)
            frames.append(iou(to_pixels(box, *label["original_wh"]), from_xywh(true)))
    return frames


def _official_dict(reply: str) -> dict[Any, Any] | None:
    value = literal(reply.replace("```json", "").replace("```", "").strip())
    return value if isinstance(value, dict) else None


def _official(reply: str, label: Mapping[str, Any]) -> list[float]:
    found = _official_dict(reply) or {}
    frames = []
    for frame, true in label["bbox"].items():
        if true is None:
            frames.append(float(found.get(frame) is None))
        elif box := _first_four(found.get(frame)):
            frames.append(iou(scaled(box, *label["original_wh"]), from_xywh(true)))
    return frames


def _first_four(value: Any) -> Box | None:
    if isinstance(value, list | tuple) and all(isinstance(v, int | float) for v in value[:4]):
        return read_box(value[:4])
    return None
