"""The judges' scores: a mean over criteria, then over a dialogue's turns, then over dialogues."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.lacking import absent, why_unrated
from avdialog.benchmarks.multi.cases import ACOUSTIC, TEXT, TURN, WHOLE
from avdialog.data.items import Item
from avdialog.scoring.ratings import RANGE, mean_points, points
from avdialog.scoring.statistics import Statistics, ratio

MEAN = "mean"
#: By step, then by criterion.
Scores = Mapping[str, Mapping[str, float]]
_LOWEST: Scores = {WHOLE: {"missing or failed": 1}}


@dataclass(frozen=True)
class Rated:
    """One dialogue's verdicts, by judge role."""

    item: Item
    verdicts: Mapping[str, Scores]

    @property
    def points(self) -> dict[str, float]:
        """The points for `text` and `acoustic` and, if both were rated, their `mean`."""
        roles = [role for role in (TEXT, ACOUSTIC) if role in self.verdicts]
        found = {role: mean_points(self.verdicts[role].values()) for role in roles}
        return {**found, MEAN: fmean(found.values())} if len(found) == 2 else found

    def by_turn(self, role: str) -> list[float]:
        """Return each turn's points; none for a dialogue that failed or is missing."""
        scores = self.verdicts.get(role, {})
        return [points(each) for step, each in scores.items() if step != WHOLE]


def rated(items: Sequence[Item], evidence: Evidence) -> Iterator[Rated]:
    """Yield each dialogue's verdicts. A missing or failed dialogue gets the lowest rating."""
    roles = [
        role for role in (TEXT, ACOUSTIC, TURN) if not why_unrated(role, items, evidence, ACOUSTIC)
    ]
    for item in items:
        if not roles or item.key in evidence.left_out:
            continue
        verdicts = {}
        for role in roles:
            # With no verdict, the dialogue is missing, or had no speech while others did.
            line = None if item.key in evidence.forfeited else evidence.verdicts[role].get(item.key)
            cases = line.output["cases"] if line else {}
            verdicts[role] = {step: case["scores"] for step, case in cases.items()} or _LOWEST
        yield Rated(item, verdicts)


def dialogue_statistics(items: Sequence[Item], evidence: Evidence) -> Statistics:
    """Score dialogues: a mean over criteria, then over a dialogue's turns, then over dialogues."""
    lacking = {
        role: why
        for role in (TEXT, ACOUSTIC)
        if (why := why_unrated(role, items, evidence, ACOUSTIC))
    }
    parts = {role: role for role in (TEXT, ACOUSTIC) if role not in lacking}
    if not lacking:
        parts["score"] = MEAN
    statistics = Statistics(
        lambda sums: {name: ratio(sums[column], sums["n"]) for name, column in parts.items()},
        bounds=RANGE,
    )
    if lacking:
        causes = "; ".join(f"{role} is n/a ({why})" for role, why in lacking.items())
        statistics.no_total = f"it needs both judges' scores, and {causes}"
    if parts:
        for dialogue in rated(items, evidence):
            statistics.add(dialogue.item.group, dialogue.points, dialogue.item.key)
    statistics.counts = Counter(missing=absent(items, evidence))
    return statistics
