"""The tables beside one run's scores."""

from collections import defaultdict
from collections.abc import Sequence

from avdialog.benchmarks.interface import Basis
from avdialog.benchmarks.partner.cliff import best_metric, context_curve, samples
from avdialog.benchmarks.partner.context import ladder
from avdialog.benchmarks.partner.marks import (
    ACCURACY,
    DIMENSIONS,
    GROUPS,
    OVERALL,
    WEIGHTS,
    Marks,
    marks,
    statistics_of,
)
from avdialog.benchmarks.partner.protocol import HUMAN
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE, IQ_TAGS, NEXT_TURN
from avdialog.data.items import first_groups
from avdialog.scoring.figures import PERCENT, Detail, Figure, Sample, mean, paired
from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import estimate, interval

_ROWS = (*DIMENSIONS, *GROUPS, *WEIGHTS, ACCURACY)


def diagnostics(run: Basis, cliff: bool | Sequence[int]) -> dict[str, Detail]:
    """Return the non-empty diagnostic tables of a run, by name."""
    own = marks_of(run)
    found = {"dimensions": _dimension_table(run, own), "checks": _check_table(own)}
    for name, task in (("context", NEXT_TURN), ("context_early", EARLY_EVIDENCE)):
        if cliff and task in run.items:
            items = first_groups(run.items[task], run.manifest.data.tasks[task].in_arms)
            if items:
                found[name] = context_curve(task, ladder(task, items, cliff), run.trials[0])
    return {name: detail for name, detail in found.items() if detail.rows or detail.notes}


def marks_of(run: Basis) -> list[Marks]:
    """Return the `next_turn` item scores of all a run's trials."""
    return [each for trial in run.trials for each in marks(run.items.get(NEXT_TURN, ()), trial)]


def figures(results: Sequence[Marks]) -> dict[str, Figure]:
    """Return each dimension, group and total that these replies have, with confidence intervals."""
    statistics = statistics_of(results)
    found = {}
    for name, values in (estimate(statistics, NEXT_TURN) if statistics.groups else {}).items():
        name = OVERALL if name == "score" else name
        parts = GROUPS.get(name) or (DIMENSIONS if name in WEIGHTS else (name,))
        groups = [each.item.group for each in results if any(p in each.values for p in parts)]
        found[name] = Figure(float(values[0]), *interval(values), len(groups), len(set(groups)))
    return found


def _dimension_table(run: Basis, own: Sequence[Marks]) -> Detail:
    columns, notes = {"model": figures(own)}, []
    if arm := run.trials[0].arms.get(HUMAN):
        items = [item for item in run.items.get(NEXT_TURN, ()) if item.key in arm.replies]
        real = list(marks(items, arm)) if items else []
        generated = all(item.hidden["speech"] == "synthetic" for item in items)
        name = "scripted" if generated else HUMAN
        columns[name] = figures(real)
        if (metric := best_metric([real, own])) and metric != ACCURACY:
            keys = {each.item.key for each in real} & {each.item.key for each in own}
            sides = (
                samples([m for m in side if m.item.key in keys], metric) for side in (real, own)
            )
            columns[f"{name} minus model"] = {metric: paired(next(sides), next(sides), RANGE)}
        if columns[name]:
            notes.append(f'"{name}" is the real next turn, scored in the same way.')
    rows = {
        name: {column: found[name] for column, found in columns.items() if name in found}
        for name in _ROWS
        if any(name in found for found in columns.values())
    }
    return Detail("Dimensions", rows, notes=notes if rows else [])


def _check_table(own: Sequence[Marks]) -> Detail:
    checked = [each for each in own if ACCURACY in each.values]
    kinds = {tag: [m for m in checked if tag in m.item.hidden["iq_tags"]] for tag in IQ_TAGS}
    rows = {
        tag: {ACCURACY: mean(samples(some, ACCURACY), seed=NEXT_TURN)}
        for tag, some in kinds.items()
        if some
    }
    twins: dict[tuple[str, str], list[Marks]] = defaultdict(list)
    for each in (each for each in checked if each.item.hidden["twin"]):
        twins[each.item.group, each.item.hidden["twin"]].append(each)
    # With several trials, each pair comes once for each.
    pairs = [
        (group, some[at : at + 2])
        for (group, _), some in twins.items()
        for at in range(0, len(some) - 1, 2)
        if some[at].item.key != some[at + 1].item.key
    ]
    notes = []
    if pairs:
        both = (Sample(group, min(m.values[ACCURACY] for m in pair)) for group, pair in pairs)
        rows["both twins"] = {ACCURACY: mean(both, PERCENT)}
        notes.append("Twins sound alike, so a model that does not see gets half of them at most.")
    return Detail("Checks, which need no judge", rows, notes=notes)
