"""DIVE's instances as timelines of slots and speech, for pages."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from avdialog.benchmarks.dive.scoring.scores import InstanceResult, instance_results, match_reply
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.views import PredictionView, TimelineSpan, TimelineView
from avdialog.data.items import Item
from avdialog.media.noise import Noise
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.cues import Timeline

_LEGEND = {
    "good": "on time and not wrong, or silence kept",
    "partly": "early or late",
    "bad": "missed, wrong, a false alarm, or silence broken",
    "cue": "the user starts to interrupt",
    "slot": "A stretch in which the model should speak, or should stay silent",
    "on time, early, late": "The answer starts in its slot, before it, or after it. Early and late "
    "answers earn half.",
    "missed": "No answer starts within 3 s of the slot",
    "wrong": "The words of an answer fail the slot's checks or its judge",
    "false alarm": "Speech in a silent slot (a violation), speech that belongs to no slot (stray), "
    "or talking on for over a second into a silent slot",
    "response, follow-up": "The first speech that answers a slot, and any that continues it",
}


def prediction_views(
    items: Sequence[Item], outputs: TrialOutputs, noise: Noise | None
) -> dict[str, PredictionView]:
    """Return the report's view of each instance, by key: a timeline of slots, speech and grades."""
    views = {}
    for result in instance_results(items, outputs):
        timeline = _timeline(result, outputs.replies.get(result.item.key), noise)
        ungraded = result.right is None
        remark = "Only the timing counts here, since nothing graded the words." if ungraded else ""
        grade, score = _instance_grade(timeline.lanes["slots"], timeline.lanes["model"]), None
        if not any(slot.speak for slot in result.match.slots):  # silence then has an F1 of 0 / 0
            score = 100.0 * (result.present and grade == "right")
        views[result.item.key] = PredictionView(
            outcome=grade, remark=remark, truth="", timeline=timeline, score=score
        )
    return views


def ungraded_timeline(item: Item, reply: JournalRecord, noise: Noise | None) -> TimelineView:
    """Return an instance's timeline with its timing alone, which needs no verdict."""
    played = Timeline.of(item.hidden, reply.output)
    result = InstanceResult(item, played, match_reply(item, reply), True, None, {})
    return _timeline(result, reply, noise)


def _timeline(
    result: InstanceResult, reply: JournalRecord | None, noise: Noise | None
) -> TimelineView:
    match = result.match
    slots = [_slot_span(result, number) for number in range(len(match.slots))]
    slot_of = {number: slot for slot, speech in match.answers.items() for number in speech}
    speech = [
        TimelineSpan(
            each.start / 1000,
            each.end / 1000,
            each.text or "(no words)",
            "bad" if role in ("violation", "stray") else slots[slot_of[number]].mark,
            role,
        )
        for number, (each, role) in enumerate(zip(match.utterances, match.roles, strict=True))
    ]
    return TimelineView(
        result.item,
        _headline(result),
        {"slots": slots, "model": speech},
        [slot.cue / 1000 for slot in match.slots if slot.cue is not None],
        reply.output.get("audio") if reply else None,
        [(span.start, span.end) for span in speech],
        result.timeline,
        noise,
        _LEGEND,
    )


def _instance_grade(
    slots: Sequence[TimelineSpan], speech: Sequence[TimelineSpan]
) -> Literal["right", "partly", "wrong"]:
    """Grade a whole instance. Keeping silent earns nothing if no question was answered."""
    if all(span.mark == "good" for span in (*slots, *speech)):
        return "right"
    earned = any(slot.label == "speak" and slot.mark != "bad" for slot in slots)
    return "partly" if earned else "wrong"


def _slot_span(result: InstanceResult, number: int) -> TimelineSpan:
    slot = result.match.slots[number]
    start, end = slot.start / 1000, slot.end / 1000
    if not slot.speak:
        if result.kept(number):
            return TimelineSpan(start, end, "silent", "good", "kept")
        return TimelineSpan(start, end, "silent", "bad", "broken")
    timing, right = result.match.timing(number), (result.right or {}).get(number)
    mark: Literal["good", "partly"] = "good" if timing == "on time" else "partly"
    remarks = [timing + {True: " and right", False: " and wrong", None: ""}[right] + "."]
    if context := result.item.hidden["slots"][number].get("context"):
        remarks.append(f"Context: {context}")
    if reference := result.item.hidden["slots"][number]["reference"]:
        remarks.append(f"Reference: {reference}")
    if reason := result.reasons.get(number):
        remarks.append(f"Judge: {reason}")
    failed = timing == "missed" or right is False
    return TimelineSpan(start, end, "speak", "bad" if failed else mark, " ".join(remarks))


def _headline(result: InstanceResult) -> str:
    match = result.match
    if not result.present:
        return "no prediction"
    counts: Counter[str] = Counter(match.timing(n) for n, s in enumerate(match.slots) if s.speak)
    counts["wrong"] = sum(not right for right in (result.right or {}).values())
    counts["false alarm" if match.false_alarms == 1 else "false alarms"] = match.false_alarms
    return ", ".join(f"{count} {name}" for name, count in (+counts).items()) or "kept silent"
