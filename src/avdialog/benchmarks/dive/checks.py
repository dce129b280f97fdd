"""What can be wrong with rows that are well-formed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from avdialog.benchmarks.dive.checking import answers_slot
from avdialog.data.check import Finding, MediaFacts
from avdialog.data.items import Item
from avdialog.protocols.duplex.settings import TAIL

# Seconds by which a file's length may differ from `duration`, as frames and codecs make it.
_SLACK = 0.5


def findings(items: Sequence[Item], media: Mapping[str, MediaFacts]) -> Iterator[Finding]:
    """Yield the problems in one task's well-formed items."""
    for item in items:
        yield from _length_findings(item, media)
        if late := [
            s for s in item.inputs["transcript"] or () if s["end"] > _duration(item) + _SLACK
        ]:
            cause = f"its transcript goes on to {late[-1]['end']} s, past its {_duration(item)} s."
            yield Finding(item, cause, "give times in seconds from its start.")
        for number, slot in enumerate(item.hidden.get("slots", ()), 1):
            yield from _time_findings(item, f"slot {number}", slot)
            yield from _answer_findings(item, f"slot {number}", slot)
    yield from _task_findings(items)


def _duration(item: Item) -> float:
    return float(item.inputs["duration"])


def _length_findings(item: Item, media: Mapping[str, MediaFacts]) -> Iterator[Finding]:
    for kind in ("audio", "video"):
        facts = media.get(item.inputs[kind])
        if facts and facts.duration and abs(facts.duration - _duration(item)) > _SLACK:
            stated = _duration(item)
            cause = f'its {kind} lasts {facts.duration:.2f} s, and its "duration" is {stated} s.'
            yield Finding(item, cause, 'correct "duration", or the file.')


def _time_findings(item: Item, name: str, slot: Mapping[str, Any]) -> Iterator[Finding]:
    limit = f"a run listens until {_duration(item) + TAIL:g} s"
    if slot["start"] >= _duration(item) + TAIL:
        cause = f"{name} starts at {slot['start']} s, and {limit}."
        yield Finding(item, cause, 'give times in seconds from its start, or correct "duration".')
    elif slot["end"] > _duration(item) + TAIL + _SLACK:
        cause = f"{name} ends at {slot['end']} s, and {limit}."
        yield Finding(item, cause, "shorten the slot, or lengthen the media.", serious=False)
    if slot["cue"] is not None and slot["cue"] > slot["start"]:
        cause = f"{name} starts at {slot['start']} s, before its cue at {slot['cue']} s."
        yield Finding(item, cause, 'make "cue" the start of the interruption.', serious=False)


def _answer_findings(item: Item, name: str, slot: Mapping[str, Any]) -> Iterator[Finding]:
    reference, checks = slot["reference"], slot["checks"]
    if slot["expect"] == "silent":
        if reference or checks:
            cause = f"{name} expects silence, so its answer is never used."
            yield Finding(item, cause, 'check "expect".', serious=False)
    elif not reference:
        cause = f'{name} expects speech and has no "reference", so a judge has nothing to go by.'
        yield Finding(item, cause, "say what a right answer holds.", serious=False)
    elif checks and not answers_slot(reference, slot, item.task):
        cause = f"the reference of {name} fails its checks, so a right answer may too."
        yield Finding(item, cause, 'correct "accept" or "reject".', serious=False)


def _task_findings(items: Sequence[Item]) -> Iterator[Finding]:
    def summarise(chosen: Sequence[Item], cause: str, fix: str) -> Iterator[Finding]:
        if chosen:
            counted = f"{cause} ({len(chosen)}, from this one on)."
            yield Finding(chosen[0], counted, fix, serious=False)

    no_media = [item for item in items if not (item.inputs["audio"] or item.inputs["video"])]
    yield from summarise(
        no_media, "instances with no media can only be scored", "add it, to run a model."
    )
    no_instruction = [item for item in items if not item.inputs["instruction"]]
    yield from summarise(
        no_instruction, "instances have no instruction", "tell the model when to speak."
    )
    slots = [slot for item in items for slot in item.hidden.get("slots", ())]
    checked = {bool(slot["checks"]) for slot in slots if slot["expect"] == "speak"}
    if len(checked) == 2:
        cause = f'only some slots of {items[0].task} have "checks", so quality needs a judge.'
        yield Finding(items[0], cause, "give them to every slot that expects speech.", False)
    if items and items[0].hidden and not checked:
        cause = f"no slot of {items[0].task} expects speech, so its rates are undefined."
        yield Finding(items[0], cause, "add instances that call for an answer.", serious=False)
