"""Telling whether a model's `bbox_2d` boxes are in thousandths, from all its replies to a task."""

from collections.abc import Collection, Sequence

from avdialog.benchmarks.avi.schemes.case import Case, positions
from avdialog.scoring.detections import Detection, may_be_pixels, shows_thousandths

UNKNOWN_SCALE = (
    "bbox_2d is in thousandths from Qwen3 and in pixels of a resized picture from Qwen2.5, and "
    "no reply to this task shows which"
)


def of_unknown_scale(replies: Sequence[tuple[Case, Collection[Detection]]]) -> list[str]:
    """The keys of the replies whose boxes cannot be placed.

    Only proof of thousandths counts, so that losing a reply never makes another readable.
    """
    sized = [(case.item.key, found, case.label["original_wh"]) for case, found in replies]
    if any(shows_thousandths(found, size) for _, found, size in sized):
        return []
    return [key for key, found, size in sized if may_be_pixels(found, size)]


def scale_notes(keys: Sequence[str]) -> list[str]:
    return [f"{UNKNOWN_SCALE}, so these are no answer: {positions(keys)}"] if keys else []
