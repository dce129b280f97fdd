"""What became of each slot of an instance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from avdialog.benchmarks.dive.checking import answers_slot
from avdialog.benchmarks.interface import Evidence
from avdialog.data.items import Item
from avdialog.runs.journal import Line
from avdialog.scoring.timing import MERGE_MS, QUICK_MERGE_MS, Match, Slot, Utterance, match

#: The judge's role.
QUALITY = "quality"


@dataclass(frozen=True)
class Outcome:
    """One instance's utterances matched to its slots, with the grade of each answer."""

    item: Item
    match: Match
    #: False for an instance with no prediction, which keeps no silent slot either.
    present: bool
    #: By answered slot: whether the answer is right. None if answers cannot be graded.
    right: Mapping[int, bool] | None
    #: The judge's reasons, by answered slot.
    reasons: Mapping[int, str]

    def kept(self, slot: int) -> bool:
        """Return whether the model stayed silent in a silent slot."""
        return self.present and slot not in self.match.broken


def merge_gap(task: str) -> int:
    """Return the task's gap in milliseconds for merging neighbouring utterances."""
    return QUICK_MERGE_MS if task == "CAT" else MERGE_MS


def matched(item: Item, reply: Line | None) -> Match:
    """Match a reply's utterances to the item's slots."""
    slots = [Slot.of(slot) for slot in item.hidden["slots"]]
    utterances = map(Utterance.of, reply.output["utterances"] if reply else ())
    return match(slots, utterances, merge_gap(item.task), revising=item.task == "ORA")


def step_of(slot: int) -> str:
    """Return the step name under which a slot's verdict is stored."""
    return f"slot-{slot + 1}"


def why_no_quality(items: Sequence[Item], evidence: Evidence) -> str | None:
    """Return why the answers cannot be graded, or None if they can."""
    replies = (evidence.replies.get(item.key) for item in items)
    if any(reply and reply.output.get("untranscribed") for reply in replies):
        return "the speech was not transcribed"
    slots = (slot for item in items for slot in item.hidden["slots"] if slot["expect"] == "speak")
    if QUALITY in evidence.verdicts or all(slot.get("checks") for slot in slots):
        return None
    return "these references need a --judge"


def outcomes(items: Sequence[Item], evidence: Evidence) -> Iterator[Outcome]:
    """Yield the result of each instance of one task that is not left out."""
    graded = why_no_quality(items, evidence) is None
    for item in items:
        if item.key in evidence.left_out:
            continue
        reply = None if item.key in evidence.forfeited else evidence.replies.get(item.key)
        found, right, reasons = matched(item, reply), {}, {}
        for slot in found.answers:
            if graded and QUALITY in evidence.verdicts:
                verdict = evidence.verdicts[QUALITY][item.key].output["cases"][step_of(slot)]
                right[slot], reasons[slot] = verdict["right"], verdict.get("reason", "")
            elif graded:
                right[slot] = answers_slot(found.text(slot), item.hidden["slots"][slot], item.task)
        yield Outcome(item, found, reply is not None, right if graded else None, reasons)
