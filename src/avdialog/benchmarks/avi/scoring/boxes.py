"""Scoring of bounding boxes: AVL (one per sounding instance) and AVLG (one or none per frame)."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from avdialog.benchmarks.avi.scoring.case import (
    UNANSWERED,
    Row,
    ScoringCase,
    counted_cases,
    dict_view,
    format_keys,
    instance_score,
    official_crash_reason,
    percent,
)
from avdialog.benchmarks.avi.scoring.synonyms import has_synonyms, kind_named
from avdialog.benchmarks.views import MediaHighlight, PredictionView
from avdialog.scoring.boxes import (
    THOUSAND,
    Box,
    from_xywh,
    iou,
    is_fractional,
    match_boxes,
    read_box,
    scale_box,
    to_pixels,
)
from avdialog.scoring.json_parser import parse_literal
from avdialog.scoring.statistics import Estimate, Statistics
from avdialog.scoring.structured_answers import (
    BoxTrack,
    Detection,
    class_of_instance,
    frame_number,
    may_be_pixels,
    read_detections,
    read_track,
    shows_thousandths,
)

T = TypeVar("T")
_UNKNOWN_SCALE = (
    "bbox_2d is in thousandths from Qwen3 and in pixels of a resized picture from Qwen2.5, and "
    "no reply to this task shows which"
)
_UNPLACED = PredictionView(outcome="unanswered", remark=_UNKNOWN_SCALE)
_ALL_MISS = (
    "No box overlaps a true box of its class. Any points are from the score's term for the number "
    "of objects."
)
_TRACK_MISSES = "No box overlaps the true one. Any points are for frames rightly left empty."
_NUMBER = re.compile(r"_\d+$")

Boxes = list[tuple[str, Box]]


def localization_statistics(cases: Sequence[ScoringCase], strict: bool) -> Statistics:
    """Score AVL: 0.7 x mean IoU + 0.3 x the instance score."""
    cases = counted_cases(cases, strict)
    statistics = Statistics(partial(_reduce_localization, strict=strict))
    answers, unplaced = _parse_boxes(cases if strict else ())
    statistics.notes += _scale_notes(unplaced)
    odd_keys = []
    for case in cases:
        if strict or case.reply is None:
            boxes = answers.get(case.item.key)
            row = _strict_localization(boxes, case.label, has_synonyms(case.item))
        else:
            parsed, boxes = _official_boxes(case.reply)
            row = _official_localization(parsed, boxes, case.label)
            if not all(isinstance(name, str) for name in parsed or ()):
                odd_keys.append(case.item.key)
        statistics.counts["unanswered"] += boxes is None
        statistics.counts["rescaled_boxes"] += sum(not is_fractional(box) for _, box in boxes or ())
        statistics.add(case.item.group, row, case.item.key)
    statistics.unscored = official_crash_reason("a reply's key is not a string", odd_keys)
    return statistics


def localization_views(cases: Sequence[ScoringCase], strict: bool) -> dict[str, PredictionView]:
    """Return the report's view of each AVL reply, by item key."""
    cases = counted_cases(cases, strict)
    answers, unplaced = _parse_boxes(cases if strict else ())
    views = {}
    for case in cases:
        if strict:
            boxes = answers.get(case.item.key)
            parsed = None if boxes is None else _number_boxes(boxes)
        else:
            parsed, boxes = _official_boxes(case.reply or "")
        marks = [_highlight(case, 0, box, kind) for kind, box in boxes or ()]
        kind_of = class_of_instance if strict else _official_kind
        true = [(kind_of(name), from_xywh(box)) for name, box in case.label["bbox"].items()]
        view = dict_view(parsed, marks)
        if true and not view.outcome and not _overlaps(boxes, true, case.label):
            view = replace(view, outcome="wrong", remark=_ALL_MISS)
        views[case.item.key] = view
    return views | dict.fromkeys(unplaced, _UNPLACED)


def grounding_statistics(cases: Sequence[ScoringCase], strict: bool) -> Statistics:
    """Score AVLG: mean IoU over frames, where a rightly empty frame scores 1."""
    cases = counted_cases(cases, strict)
    statistics = Statistics(partial(_reduce_grounding, strict=strict))
    tracks, unplaced = _parse_tracks(cases if strict else ())
    statistics.notes += _scale_notes(unplaced)
    for case in cases:
        if strict or case.reply is None:
            frames = _strict_frame_scores(tracks.get(case.item.key), case.label, statistics.counts)
        else:
            frames = _official_frame_scores(case.reply, case.label)
        row = {"iou": sum(frames) / len(case.label["bbox"])}
        statistics.add(case.item.group, row, case.item.key)
    return statistics


def grounding_views(cases: Sequence[ScoringCase], strict: bool) -> dict[str, PredictionView]:
    """Return the report's view of each AVLG reply, by item key."""
    cases = counted_cases(cases, strict)
    if not strict:
        return {case.item.key: _graded_track(case, _official_track_view(case)) for case in cases}
    tracks, unplaced = _parse_tracks(cases)
    views = {
        case.item.key: _graded_track(case, _strict_track_view(case, tracks.get(case.item.key)))
        for case in cases
    }
    return views | dict.fromkeys(unplaced, _UNPLACED)


def _graded_track(case: ScoringCase, view: PredictionView) -> PredictionView:
    """Call a track wrong if it never touches the object, whatever its empty frames earn."""
    true = {frame_number(name): from_xywh(box) for name, box in case.label["bbox"].items() if box}
    touches = any(
        iou(scale_box(mark.box, *case.label["original_wh"]), true[mark.position])
        for mark in view.marks
        if mark.box and mark.position in true
    )
    if view.outcome or touches or not true:
        return view
    return replace(view, outcome="wrong", remark=f"{view.remark} {_TRACK_MISSES}".strip())


def _parse_replies(
    cases: Sequence[ScoringCase],
    parse: Callable[[ScoringCase], T | None],
    detections: Callable[[T], Collection[Detection]],
) -> tuple[dict[str, T], list[str]]:
    """Return the parsed replies by key, and the keys of those dropped for an unknown box scale.

    Whether `bbox_2d` is in thousandths is inferred from all replies to the task. Only proof of
    thousandths counts, so that losing a reply never makes another readable.
    """
    answers, sized = {}, []
    for case in cases:
        if (answer := parse(case)) is not None:
            answers[case.item.key] = answer
            sized.append((case.item.key, detections(answer), case.label["original_wh"]))
    if any(shows_thousandths(boxes, size) for _, boxes, size in sized):
        return answers, []
    unplaced = [key for key, boxes, size in sized if may_be_pixels(boxes, size)]
    for key in unplaced:
        del answers[key]
    return answers, unplaced


def _scale_notes(keys: Sequence[str]) -> list[str]:
    """Return the report's note on replies whose boxes have an unknown scale."""
    return [f"{_UNKNOWN_SCALE}, so these are no answer: {format_keys(keys)}"] if keys else []


def _highlight(case: ScoringCase, image: int, box: Box, text: str = "") -> MediaHighlight:
    width, height = case.label["original_wh"]
    fractions = scale_box(to_pixels(box, width, height), 1 / width, 1 / height)
    note = ""
    if max(map(abs, box)) > THOUSAND:
        note = f"read as pixels of a {width:g} × {height:g} picture, as a number is over {THOUSAND}"
    elif not is_fractional(box):
        note = (
            "read as thousandths of the picture and not as pixels, as the largest number is over "
            f"1.5 and at most {THOUSAND}"
        )
    return MediaHighlight("images", image, fractions, text, note)


def _parse_boxes(cases: Sequence[ScoringCase]) -> tuple[dict[str, Boxes], list[str]]:
    parsed, unplaced = _parse_replies(cases, _detections, list)
    return {key: [(d.kind, d.box) for d in some] for key, some in parsed.items()}, unplaced


def _detections(case: ScoringCase) -> list[Detection] | None:
    detections = read_detections(case.reply or "")
    if detections and has_synonyms(case.item):
        return [replace(d, kind=kind_named(d.kind, heard=True) or d.kind) for d in detections]
    return detections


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


def _strict_localization(boxes: Boxes | None, label: Mapping[str, Any], complete: bool) -> Row:
    """Score one reply. If the label is `complete`, each box too many counts as an IoU of 0."""
    true = [(class_of_instance(name), from_xywh(box)) for name, box in label["bbox"].items()]
    if not true:
        right = boxes == []
        return {"iou": right, "squared_error": not right, "named": right}
    overlaps = _overlaps(boxes, true, label)
    extra = max(0, len(boxes or ()) - len(true))
    return {
        "iou": sum(overlaps) / (len(true) + extra if complete else len(true)),
        "squared_error": min(len(true), len(true) - len(overlaps) + extra) ** 2,
        "named": bool({kind for kind, _ in true} & {kind for kind, _ in boxes or ()}),
    }


def _official_kind(name: Any) -> str:
    return _NUMBER.sub("", str(name)).lower()


def _official_boxes(reply: str) -> tuple[dict[Any, Any] | None, Boxes | None]:
    if not isinstance(parsed := parse_literal(reply), dict):
        return None, None
    boxes = ((_official_kind(name), read_box(raw)) for name, raw in parsed.items())
    return parsed, [(kind, box) for kind, box in boxes if box]


def _official_localization(
    parsed: dict[Any, Any] | None, boxes: Boxes | None, label: Mapping[str, Any]
) -> Row:
    true = [(_official_kind(name), from_xywh(box)) for name, box in label["bbox"].items()]
    overlaps = _overlaps(boxes, true, label)
    return {
        "iou": sum(overlaps) / (len(true) + 0.00001),
        "squared_error": 0 if parsed is None else (len(true) - len(overlaps)) ** 2,
        "named": bool({kind for kind, _ in true} & set(map(_official_kind, parsed or ()))),
    }


def _parse_tracks(cases: Sequence[ScoringCase]) -> tuple[dict[str, BoxTrack], list[str]]:
    return _parse_replies(
        cases,
        lambda c: read_track(c.reply or "", _frame_count(c)),
        lambda track: track.boxes.values(),
    )


def _frame_count(case: ScoringCase) -> int:
    return 1 + max((frame_number(name) or 0 for name in case.label["bbox"]), default=0)


def _strict_track_view(case: ScoringCase, track: BoxTrack | None) -> PredictionView:
    if track is None:
        return UNANSWERED
    boxes = {number: detection.box for number, detection in sorted(track.boxes.items())}
    frames = len(case.item.inputs["images"])
    marks = [_highlight(case, number, box) for number, box in boxes.items() if number < frames]
    view = dict_view({f"frame_{n}": boxes.get(n) for n in sorted({*boxes, *track.absent})}, marks)
    if len(marks) < len(boxes):
        return replace(view, remark=f"Boxes for frames after frame {frames - 1} are not drawn.")
    return view


def _official_track_view(case: ScoringCase) -> PredictionView:
    parsed = _official_dict(case.reply or "")
    marks = [
        MediaHighlight("images", number, box)
        for number in range(len(case.item.inputs["images"]))
        if (box := _official_frame_box((parsed or {}).get(f"frame_{number}")))
    ]
    return dict_view(parsed, marks)


def _reduce_grounding(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    return {"score": percent(sums["iou"] / sums["n"], strict)}


def _strict_frame_scores(
    track: BoxTrack | None, label: Mapping[str, Any], counts: Counter[str]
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
        elif number is not None and (detection := track.boxes.get(number)):
            counts["rescaled_boxes"] += not is_fractional(detection.box)
            frames.append(iou(to_pixels(detection.box, *label["original_wh"]), from_xywh(true)))
    return frames


def _official_dict(reply: str) -> dict[Any, Any] | None:
    value = parse_literal(reply.replace("```json", "").replace("```", "").strip())
    return value if isinstance(value, dict) else None


def _official_frame_scores(reply: str, label: Mapping[str, Any]) -> list[float]:
    parsed = _official_dict(reply) or {}
    frames = []
    for frame, true in label["bbox"].items():
        if true is None:
            frames.append(float(parsed.get(frame) is None))
        elif box := _official_frame_box(parsed.get(frame)):
            frames.append(iou(scale_box(box, *label["original_wh"]), from_xywh(true)))
    return frames


def _official_frame_box(value: Any) -> Box | None:
    """Read a box from a list's first four numbers, as the official scorer does."""
    if isinstance(value, list | tuple) and all(isinstance(v, int | float) for v in value[:4]):
        return read_box(value[:4])
    return None
