"""Whether a fact from the first turn is still there 1, 3, 6 or 9 turns later."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.lacking import absent
from avdialog.benchmarks.multi.tasks import MEMORY
from avdialog.benchmarks.shown import Reading
from avdialog.data.items import Item
from avdialog.protocols.dialogue.turns import turns_of
from avdialog.scoring.answers import CheckResult, Checks, read_checks
from avdialog.scoring.figures import Detail, Figure, Sample, fall, mean, paired
from avdialog.scoring.statistics import Statistics, ratio

# Every probe asks about the user, so what a reply says of them is its answer.
_PROBE_SUBJECT = "you your 你 您"


class Recall(NamedTuple):
    """The result of one memory probe, which asks for a fact from an earlier turn."""

    item: Item
    #: None for the control, in which the fact was never planted.
    distance: int | None
    #: 100 if the reply commits to the value and no rival, and otherwise 0.
    named: float
    names_any: float

    @property
    def sample(self) -> Sample:
        return Sample(self.item.group, self.named)


def recalled(text: str, probe: Mapping[str, Any]) -> CheckResult:
    """Check a reply against a probe's accepted and rejected values."""
    return read_checks(text, Checks.of(probe["accept"], probe["reject"], question=_PROBE_SUBJECT))


def recalls(items: Sequence[Item], evidence: Evidence) -> Iterator[Recall]:
    """Yield the probe result of each memory item that is not left out."""
    for item in items:
        if item.key in evidence.left_out:
            continue
        probe, reply = item.hidden["probe"], evidence.replies.get(item.key)
        turns = turns_of(reply) if reply and item.key not in evidence.forfeited else []
        text = turns[probe["turn"] - 1].reply if len(turns) >= probe["turn"] else ""
        found = recalled(text, probe)
        yield Recall(item, probe["distance"], 100.0 * found.right, 100.0 * found.gives_value)


def memory_statistics(items: Sequence[Item], evidence: Evidence) -> Statistics:
    """Score the memory task: the share of planted facts that are recalled, without controls."""
    statistics = Statistics(
        lambda sums: {"score": ratio(sums["named"], sums["n"])},
        counts=Counter(missing=absent(items, evidence)),
    )
    for recall in recalls(items, evidence):
        if recall.distance is not None:
            statistics.add(recall.item.group, {"named": recall.named}, recall.item.key)
    return statistics


def memory_readings(items: Sequence[Item], evidence: Evidence) -> dict[str, Reading]:
    """Return the report's view of each probe's answer, by item key."""
    found = {}
    for recall in recalls(items, evidence):
        probe = recall.item.hidden["probe"]
        named = "the value" if recall.named else "a rival value" if recall.names_any else "no value"
        control = recall.distance is None
        found[recall.item.key] = Reading(
            f"turn {probe['turn']} names {named}",
            remark="A control, which enters no score." if control else "",
            truth="never planted" if control else " or ".join(probe["accept"]),
        )
    return found


def by_distance(results: Sequence[Recall]) -> Detail:
    """Return the table of recall by the number of turns since the fact was planted."""
    at = {
        distance: [recall.sample for recall in results if recall.distance == distance]
        for distance in sorted({r.distance for r in results if r.distance is not None})
    }
    rows: dict[str, dict[str, Figure]] = {
        f"distance {d}": {"recall": mean(at[d], seed=MEMORY)} for d in at
    }
    if controls := [recall for recall in results if recall.distance is None]:
        rows["never planted"] = {
            "recall": mean(recall.sample for recall in controls),
            "names some value": mean(Sample(r.item.group, r.names_any) for r in controls),
        }
    if len(at) < 2:
        return Detail("Memory by distance", rows)
    nearest, *_, farthest = at
    change = paired(at[farthest], at[nearest])
    rows[f"{farthest} minus {nearest}"] = {"recall": change}
    first = next(
        (d for d in at if d > nearest and paired(at[d], at[nearest]).is_surely_below(0)), 0
    )
    finding = f"It forgets: recall falls from distance {first or farthest} on."
    return Detail("Memory by distance", rows, **fall(change, finding))
