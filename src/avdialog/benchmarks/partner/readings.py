"""A turn with the history that the model was given, and what its checks found."""

from collections.abc import Sequence
from dataclasses import replace

from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.partner.context import shown
from avdialog.benchmarks.partner.marks import ACCURACY, marks
from avdialog.benchmarks.shown import Reading
from avdialog.data.items import Item

_TWO_MEASURES = "Right or wrong is by the item's check. Its score is from the judges."


def readings(items: Sequence[Item], evidence: Evidence, variant: str) -> dict[str, Reading]:
    """Return the report's view of each reply: the history it was given, and its check's result."""
    checked = {each.item.key: each.values.get(ACCURACY) for each in marks(items, evidence)}
    found = {}
    for item in items:
        hidden, (turns, spans) = item.hidden, shown(item, variant)
        truth = [f"The real turn: {hidden['reference']}"] if hidden["reference"] else []
        truth += [f"In the picture: {each['fact']}" for each in hidden["evidence"]]
        context = [(turn["speaker"], turn["text"]) for turn in turns]
        reading = Reading(truth="\n".join(truth), context=context, spans=spans)
        if (right := checked.get(item.key)) is not None:
            value = " or ".join(hidden["checks"]["accept"])
            answer = f"names {value}" if right else f"does not name {value}, or names a rival too"
            reading = replace(reading, answer=answer, outcome="right" if right else "wrong")
            if evidence.verdicts:
                reading = replace(reading, remark=_TWO_MEASURES)
        found[item.key] = reading
    return found
