"""Telling whether a model's `bbox_2d` boxes are in thousandths, from all its replies to a task."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from avdialog.benchmarks.avi.schemes.case import Case, positions
from avdialog.scoring.detections import Detection, may_be_pixels, shows_thousandths

T = TypeVar("T")
UNKNOWN_SCALE = (
    "bbox_2d is in thousandths from Qwen3 and in pixels of a resized picture from Qwen2.5, and "
    "no reply to this task shows which"
)


def parse_box_replies(
    cases: Sequence[Case],
    parse: Callable[[Case], T | None],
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
    if any(shows_thousandths(found, size) for _, found, size in sized):
        return answers, []
    unplaced = [key for key, found, size in sized if may_be_pixels(found, size)]
    for key in unplaced:
        del answers[key]
    return answers, unplaced


def scale_notes(keys: Sequence[str]) -> list[str]:
    """Return the report's note on replies whose boxes have an unknown scale."""
    return [f"{UNKNOWN_SCALE}, so these are no answer: {positions(keys)}"] if keys else []
