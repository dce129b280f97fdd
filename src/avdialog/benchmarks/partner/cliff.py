"""The context experiment: does the score fall when the history grows?"""

from collections.abc import Mapping, Sequence
from statistics import fmean

from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.partner.context import Ladder, variant_for
from avdialog.benchmarks.partner.marks import ACCURACY, OVERALL, TEXT_OVERALL, Marks, marks
from avdialog.benchmarks.partner.protocol import OVERFLOW
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE
from avdialog.models.notes import TRUNCATING
from avdialog.scoring.figures import FEWEST_GROUPS, PERCENT, Detail, Figure, Sample, mean, paired
from avdialog.scoring.ratings import RANGE

#: By how many points a shorter history must beat the longest.
LEAST_FALL = 5


def context_curve(task: str, sweep: Ladder, evidence: Evidence) -> Detail:
    """Return the table of score by history length, noting a cliff: a drop as the history grows."""
    title = "Score by history length"
    if task == EARLY_EVIDENCE:
        title += ", with the evidence first"
    notes = [f"Items left out for {why}: {count}." for why, count in sweep.excluded.items()]
    if not sweep.items:
        return Detail(title, {}, notes=[*notes, "No item has two of the lengths to compare."])
    found: dict[int, dict[str, Marks]] = {}
    faults: dict[str, dict[str, int]] = {"truncated": {}, "overflows": {}}
    for length in sweep.lengths:
        found[length], cut, over = _scores_at_length(length, sweep, evidence)
        faults["truncated"][str(length)], faults["overflows"][str(length)] = cut, over
    for name, counts in faults.items():
        if listed := [f"{count} at length {n}" for n, count in counts.items() if count]:
            what = "Truncated inputs, which are scored" if name == "truncated" else "Overflows"
            notes.append(f"{what}: {', '.join(listed)}.")
    # A length at which nothing fits would leave no item to compare at the others.
    found = {length: some for length, some in found.items() if some}
    keys = [i.key for i in sweep.items if found and all(i.key in some for some in found.values())]
    if lost := len(sweep.items) - len(keys):
        notes.append(f"Items left out for lack of a score at every length: {lost}.")
    metric = best_metric([[some[key] for key in keys] for some in found.values()])
    if metric is None or len(found) < 2:
        why = "The curve needs scores at two lengths or more, from a judge or from checks."
        return Detail(title, {}, notes=[*notes, why], facts={"cliff_after": None, **faults})
    scores = {n: samples([some[key] for key in keys], metric) for n, some in found.items()}
    rows, after = find_cliff(scores, metric)
    *_, longest = scores
    finding = None
    if after:
        fall = rows[_length_label(after)][f"minus {_length_label(longest)}"].value
        finding = (
            f"There is a cliff after {_length_label(after)}, which beat {longest} by {fall:.1f}."
        )
    elif (groups := len({sample.group for sample in scores[longest]})) < FEWEST_GROUPS:
        notes.insert(0, f"{groups} groups are too few to say whether there is a cliff.")
    elif (lead := max(map(_average, scores.values())) - _average(scores[longest])) >= LEAST_FALL:
        notes.insert(0, f"No cliff is shown: a shorter history leads by {lead:.1f}, within noise.")
    else:
        notes.insert(0, f"No cliff: no shorter history beats the longest by {LEAST_FALL} points.")
    tests = f", and their intervals allow for {len(scores) - 1} tests" if len(scores) > 2 else ""
    notes.append(f"Differences are paired{tests}.")
    facts = {"cliff_after": after, "metric": metric, **faults}
    return Detail(title, rows, finding, notes, plotted=list(rows), facts=facts)


def find_cliff(
    scores: Mapping[int, Sequence[Sample]], metric: str
) -> tuple[dict[str, dict[str, Figure]], int | None]:
    """Return the table's rows, and the greatest length that significantly beats the longest."""
    *shorter, longest = scores
    bounds, level = PERCENT if metric == ACCURACY else RANGE, 100 - 5 / len(shorter)
    rows = {_length_label(length): {metric: mean(some, bounds)} for length, some in scores.items()}
    after = None
    for length in shorter:
        lead = paired(scores[length], scores[longest], bounds, level)
        rows[_length_label(length)][f"minus {_length_label(longest)}"] = lead
        if lead.is_surely_above(0) and (lead.value or 0) >= LEAST_FALL:
            after = length
    return rows, after


def best_metric(sides: Sequence[Sequence[Marks]]) -> str | None:
    """Return the most complete metric that every side has, or None."""
    for name in (OVERALL, TEXT_OVERALL, ACCURACY):
        if sides and all(samples(side, name) for side in sides):
            return name
    return None


def samples(results: Sequence[Marks], metric: str) -> list[Sample]:
    """Return the items' values of a metric, skipping items that lack it."""
    scored = ((each.item.group, each.score(metric)) for each in results)
    return [Sample(group, score) for group, score in scored if score is not None]


def _scores_at_length(
    length: int, sweep: Ladder, evidence: Evidence
) -> tuple[dict[str, Marks], int, int]:
    """Return the item scores at one length by key, and the counts of truncations and overflows."""
    found: dict[str, Marks] = {}
    truncated = overflows = 0
    for variant in {variant_for(item, length) for item in sweep.items}:
        items = [item for item in sweep.items if variant_for(item, length) == variant]
        arm = evidence.arms[variant] if variant else evidence
        lines = {i.key: arm.replies.get(i.key) or arm.failures.get(i.key) for i in items}
        outputs = {key: line.output for key, line in lines.items() if line}
        over = {key for key, output in outputs.items() if output.get(OVERFLOW)}
        found |= {each.item.key: each for each in marks(items, arm) if each.item.key not in over}
        truncated += sum(not TRUNCATING.isdisjoint(o.get("notes", ())) for o in outputs.values())
        overflows += len(over)
    return found, truncated, overflows


def _length_label(length: int) -> str:
    return f"{length} turns" if length > 1 else f"{length} turn"


def _average(values: Sequence[Sample]) -> float:
    return fmean(sample.value for sample in values)
