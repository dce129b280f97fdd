"""AVLG: one box, or none, in each of ten frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.benchmarks.avi.schemes.box_scale import UNKNOWN_SCALE, parse_box_replies, scale_notes
from avdialog.benchmarks.avi.schemes.case import Case, counted, dict_reading, percent
from avdialog.benchmarks.shown import Mark, Reading
from avdialog.scoring.boxes import Box, from_xywh, iou, is_fractional, read_box, scaled, to_pixels
from avdialog.scoring.detections import Track, frame_number, read_track
from avdialog.scoring.literals import literal
from avdialog.scoring.statistics import Estimate, Statistics


def grounding_statistics(cases: Sequence[Case], strict: bool) -> Statistics:
    """Score AVLG: mean IoU over frames, where a rightly empty frame scores 1."""
    cases = counted(cases, strict)
    statistics = Statistics(partial(_reduce_grounding, strict=strict))
    tracks, unplaced = _parse_tracks(cases if strict else ())
    statistics.notes += scale_notes(unplaced)
    for case in cases:
        if strict or case.reply is None:
            frames = _strict_frame_scores(tracks.get(case.item.key), case.label, statistics.counts)
        else:
            frames = _official_frame_scores(case.reply, case.label)
        statistics.add(
            case.item.group, {"iou": sum(frames) / len(case.label["bbox"])}, case.item.key
        )
    return statistics


def grounding_views(cases: Sequence[Case], strict: bool) -> dict[str, Reading]:
    """Return the report's view of each AVLG reply, by item key."""
    cases = counted(cases, strict)
    if not strict:
        return {case.item.key: _official_track_view(case) for case in cases}
    tracks, unplaced = _parse_tracks(cases)
    found = {case.item.key: _strict_track_view(case, tracks.get(case.item.key)) for case in cases}
    return found | dict.fromkeys(unplaced, Reading(outcome="unanswered", remark=UNKNOWN_SCALE))


def _parse_tracks(cases: Sequence[Case]) -> tuple[dict[str, Track], list[str]]:
    return parse_box_replies(
        cases,
        lambda c: read_track(c.reply or "", _frame_count(c)),
        lambda track: track.boxes.values(),
    )


def _frame_count(case: Case) -> int:
    return 1 + max((frame_number(name) or 0 for name in case.label["bbox"]), default=0)


def _strict_track_view(case: Case, track: Track | None) -> Reading:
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


def _official_track_view(case: Case) -> Reading:
    found = _official_dict(case.reply or "")
    marks = [
        Mark("images", number, box)
        for number in range(len(case.item.inputs["images"]))
        if (box := _official_frame_box((found or {}).get(f"frame_{number}")))
    ]
    return dict_reading(found, marks)


def _reduce_grounding(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    return {"score": percent(sums["iou"] / sums["n"], strict)}


def _strict_frame_scores(
    track: Track | None, label: Mapping[str, Any], counts: Counter[str]
) -> list[float]:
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


def _official_frame_scores(reply: str, label: Mapping[str, Any]) -> list[float]:
    found = _official_dict(reply) or {}
    frames = []
    for frame, true in label["bbox"].items():
        if true is None:
            frames.append(float(found.get(frame) is None))
        elif box := _official_frame_box(found.get(frame)):
            frames.append(iou(scaled(box, *label["original_wh"]), from_xywh(true)))
    return frames


def _official_frame_box(value: Any) -> Box | None:
    """Read a box from a list's first four numbers, as the official scorer does."""
    if isinstance(value, list | tuple) and all(isinstance(v, int | float) for v in value[:4]):
        return read_box(value[:4])
    return None
