"""An instance's slots, utterances and verdicts, as a timeline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from avdialog.benchmarks.dive.outcomes import Outcome, outcomes
from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.shown import Reading, Span, Timeline
from avdialog.data.items import Item

_SpanMark = Literal["good", "partly", "bad"]


def readings(items: Sequence[Item], evidence: Evidence) -> Iterator[tuple[str, Reading]]:
    """Yield each instance's key and its report view: a timeline of slots, speech and verdicts."""
    for outcome in outcomes(items, evidence):
        found, reply = outcome.match, evidence.replies.get(outcome.item.key)
        slots = [_slot_span(outcome, number) for number in range(len(found.slots))]
        slot_of = {number: slot for slot, speech in found.answers.items() for number in speech}
        speech = [
            Span(
                each.start / 1000,
                each.end / 1000,
                each.text or "(no words)",
                "bad" if role in ("violation", "stray") else slots[slot_of[number]].mark,
                role,
            )
            for number, (each, role) in enumerate(zip(found.utterances, found.roles, strict=True))
        ]
        timeline = Timeline(
            outcome.item,
            _headline(outcome),
            {"slots": slots, "model": speech},
            [slot.cue / 1000 for slot in found.slots if slot.cue is not None],
            reply.output.get("audio") if reply else None,
            [(span.start, span.end) for span in speech],
        )
        ungraded = outcome.right is None
        remark = "Only the timing counts here, since nothing graded the words." if ungraded else ""
        verdict = _instance_grade(slots, speech)
        yield outcome.item.key, Reading(None, verdict, (), remark, truth="", timeline=timeline)


def _instance_grade(
    slots: Sequence[Span], speech: Sequence[Span]
) -> Literal["right", "partly", "wrong"]:
    """Grade a whole instance. Keeping silent earns nothing if no question was answered."""
    if all(span.mark == "good" for span in (*slots, *speech)):
        return "right"
    earned = any(slot.label == "speak" and slot.mark != "bad" for slot in slots)
    return "partly" if earned else "wrong"


def _slot_span(outcome: Outcome, number: int) -> Span:
    slot = outcome.match.slots[number]
    start, end = slot.start / 1000, slot.end / 1000
    if not slot.speak:
        kept = outcome.kept(number)
        return Span(start, end, "silent", "good" if kept else "bad", "kept" if kept else "broken")
    timing, right = outcome.match.timing(number), (outcome.right or {}).get(number)
    mark: _SpanMark = "good" if timing == "on time" else "partly"
    remarks = [timing + {True: " and right", False: " and wrong", None: ""}[right] + "."]
    if reference := outcome.item.hidden["slots"][number]["reference"]:
        remarks.append(f"Reference: {reference}")
    if reason := outcome.reasons.get(number):
        remarks.append(f"Judge: {reason}")
    failed = timing == "missed" or right is False
    return Span(start, end, "speak", "bad" if failed else mark, " ".join(remarks))


def _headline(outcome: Outcome) -> str:
    found = outcome.match
    if not outcome.present:
        return "no prediction"
    counts: Counter[str] = Counter(found.timing(n) for n, s in enumerate(found.slots) if s.speak)
    counts["wrong"] = sum(not right for right in (outcome.right or {}).values())
    counts["false alarm" if found.false_alarms == 1 else "false alarms"] = found.false_alarms
    return ", ".join(f"{count} {name}" for name, count in (+counts).items()) or "kept silent"
