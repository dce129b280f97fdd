"""AVLG: one box, or none, in each of ten frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.benchmarks.avi.schemes.box_scale import UNKNOWN_SCALE, of_unknown_scale, scale_notes
from avdialog.benchmarks.avi.schemes.case import Case, counted, dict_reading, percent
from avdialog.benchmarks.shown import Mark, Reading
from avdialog.scoring.boxes import Box, from_xywh, iou, is_fractional, read_box, scaled, to_pixels
from avdialog.scoring.detections import Track, frame_number, read_track
from avdialog.scoring.literals import literal
from avdialog.scoring.statistics import Estimate, Statistics


def tally(cases: Sequence[Case], strict: bool) -> Statistics:
    cases = counted(cases, strict)
    statistics = Statistics(partial(_reduce, strict=strict))
    tracks, unplaced = _tracks(cases if strict else ())
    statistics.notes += scale_notes(unplaced)
    for case in cases:
        if strict or case.reply is None:
            frames = _strict(tracks.get(case.item.key), case.label, statistics.counts)
        else:
            frames = _official(case.reply, case.label)
        statistics.add(
            case.item.group, {"iou": sum(frames) / len(case.label["bbox"])}, case.item.key
        )
    return statistics


def readings(cases: Sequence[Case], strict: bool) -> dict[str, Reading]:
    cases = counted(cases, strict)
    if not strict:
        return {case.item.key: _official_reading(case) for case in cases}
    tracks, unplaced = _tracks(cases)
    found = {case.item.key: _strict_reading(case, tracks.get(case.item.key)) for case in cases}
    return found | dict.fromkeys(unplaced, Reading(outcome="unanswered", remark=UNKNOWN_SCALE))


def _tracks(cases: Sequence[Case]) -> tuple[dict[str, Track], list[str]]:
    """The answers by key, and the keys of the replies whose boxes cannot be placed."""
    read = [(case, read_track(case.reply or "", _frames(case))) for case in cases]
    unplaced = of_unknown_scale([(case, track.boxes.values()) for case, track in read if track])
    tracks = {case.item.key: track for case, track in read if track}
    for key in unplaced:
        del tracks[key]
    return tracks, unplaced


def _frames(case: Case) -> int:
    return 1 + max((frame_number(name) or 0 for name in case.label["bbox"]), default=0)


def _strict_reading(case: Case, track: Track | None) -> Reading:
    if track is None:
        return dict_reading(None)
    width, height = case.label["original_wh"]
    boxes = {number: found.box for number, found in sorted(track.boxes.items())}
    marks = [
        Mark("images", number, scaled(to_pixels(box, width, height), 1 / width, 1 / height))
        for number, box in boxes.items()
        if number < len(case.item.inputs["images"])
    ]
    return dict_reading(
        {f"frame_{n}": boxes.get(n) for n in sorted({*boxes, *track.absent})}, marks
    )


def _official_reading(case: Case) -> Reading:
    found = _official_dict(case.reply or "")
    marks = [
        Mark("images", number, box)
        for number in range(len(case.item.inputs["images"]))
        if (box := _first_four((found or {}).get(f"frame_{number}")))
    ]
    return dict_reading(found, marks)


def _reduce(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    return {"score": percent(sums["iou"] / sums["n"], strict)}


def _strict(track: Track | None, label: Mapping[str, Any], counts: Counter[str]) -> list[float]:
    counts["unanswered"] += track is None
    counts["rescaled_boxes"] += 0
    if track is None:
        return []
    frames = []
    for name, true in label["bbox"].items():
        number = frame_number(name)
        if true is None:
            frames.append(float(number in track.absent))
        elif number is not None and (found := track.boxes.get(number)):
            counts["rescaled_boxes"] += not is_fractional(found.box)
            frames.append(iou(to_pixels(found.box, *label["original_wh"]), from_xywh(true)))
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
