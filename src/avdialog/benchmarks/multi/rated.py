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
    """One dialogue's verdicts, by role."""

    item: Item
    verdicts: Mapping[str, Scores]

    @property
    def points(self) -> dict[str, float]:
        """For `text`, `acoustic` and, only if it has both, their `mean`."""
        roles = [role for role in (TEXT, ACOUSTIC) if role in self.verdicts]
        found = {role: mean_points(self.verdicts[role].values()) for role in roles}
        return {**found, MEAN: fmean(found.values())} if len(found) == 2 else found

    def by_turn(self, role: str) -> list[float]:
        """Empty for a dialogue that failed or is missing, which has no turns."""
        scores = self.verdicts.get(role, {})
        return [points(each) for step, each in scores.items() if step != WHOLE]


def rated(items: Sequence[Item], evidence: Evidence) -> Iterator[Rated]:
    roles = [
        role for role in (TEXT, ACOUSTIC, TURN) if not why_unrated(role, items, evidence, ACOUSTIC)
    ]
    for item in (item for item in items if roles and item.key not in evidence.left_out):
        verdicts = {}
        for role in roles:
            # Without one, the dialogue is missing, or was all silent beside others that spoke.
            line = None if item.key in evidence.forfeited else evidence.verdicts[role].get(item.key)
            cases = line.output["cases"] if line else {}
            verdicts[role] = {step: case["scores"] for step, case in cases.items()} or _LOWEST
        yield Rated(item, verdicts)


def dialogue_statistics(items: Sequence[Item], evidence: Evidence) -> Statistics:
    lacking = {
        role: why
        for role in (TEXT, ACOUSTIC)
        if (why := why_unrated(role, items, evidence, ACOUSTIC))
    }
    parts = {role: role for role in (TEXT, ACOUSTIC) if role not in lacking}
    parts |= {} if lacking else {"score": MEAN}
    statistics = Statistics(
        lambda sums: {name: ratio(sums[column], sums["n"]) for name, column in parts.items()},
        bounds=RANGE,
    )
    if lacking:
        causes = "; ".join(f"{role} is n/a ({why})" for role, why in lacking.items())
        statistics.no_total = f"it needs both judges' scores, and {causes}"
    for dialogue in rated(items, evidence) if parts else ():
        statistics.add(dialogue.item.group, dialogue.points, dialogue.item.key)
    statistics.counts = Counter(missing=absent(items, evidence))
    return statistics
