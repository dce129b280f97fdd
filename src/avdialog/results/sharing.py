"""What two runs have in common: the items of each task that both were scored on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from avdialog.base.errors import InputError
from avdialog.data.items import Item, by_task
from avdialog.results.report import Report, Workings
from avdialog.scoring.differences import Both
from avdialog.scoring.statistics import Statistics

SIDES = ("first", "second")


@dataclass
class Shared:
    """One task, with either both runs' statistics of the same items or why there are none."""

    statistics: Both | None = None
    reason: str | None = None
    #: Those that both runs selected.
    items: Sequence[Item] = ()
    notes: list[str] = field(default_factory=list)
    #: What the first run has and the second lacks, beside a smaller selection.
    lost: str | None = None


def share(first: Report, second: Report) -> dict[str, Shared]:
    """Each task of either run. Runs that can have no item in common are refused."""
    if first["benchmark"] != second["benchmark"]:
        raise InputError(
            f"the first run is of {first['benchmark']}, and the second of {second['benchmark']}.",
            "compare two runs of one benchmark.",
        )
    made = first.made_from, second.made_from
    ones, others = (by_task(each.run.items) for each in made)
    found = {}
    for task in made[0].benchmark.tasks:
        if task in ones and task in others:
            found[task] = _task(task, made, ones[task], others[task])
        elif task in ones:
            found[task] = Shared(reason=(why := "the second run lacks it"), lost=why)
        elif task in others:
            found[task] = Shared(reason="the first run lacks it")
    if not ones.keys() & others.keys():
        raise InputError(
            f"the runs share no task: the first has {', '.join(ones) or 'none'}, and the second "
            f"{', '.join(others) or 'none'}.",
            "repeat one's command with the other's --tasks.",
        )
    if not any(each.items for each in found.values()):
        one, other = (each["signature"].split("|")[1] for each in (first, second))
        raise InputError(
            f"the runs share no item, so nothing can be paired: the first is on {one}, and the "
            f"second on {other}.",
            "run both models on the same data. `avdialog report RUN RUN` shows them apart.",
        )
    return found


def _task(
    task: str, made: tuple[Workings, Workings], ones: Sequence[Item], others: Sequence[Item]
) -> Shared:
    if len({each.run.manifest.data.tasks[task].fingerprint for each in made}) > 1:
        return Shared(reason=(why := "the runs' questions or labels differ"), lost=why)
    keys = {item.key for item in others}
    shared = Shared(items=[item for item in ones if item.key in keys])
    if not shared.items:
        return Shared(reason=(why := "the runs selected no item in common"), lost=why)
    both = [each.statistics[task] for each in made]
    if why_not := unscored([_why_not(each) for each in both]):
        return replace(shared, reason=why_not, lost=None if _why_not(both[0]) else why_not)

    if len(shared.items) < max(len(ones), len(others)):
        shared.notes.append(
            f"compared on the {len(shared.items)} items that the runs share, of {len(ones)} in "
            f"the first and {len(others)} in the second"
        )
    undone = {
        item.key
        for each in made
        for item in shared.items
        if all(item.key in trial.evidence.left_out for trial in each.trials)
    }
    if undone:
        shared.notes.append(f"items that failed or are not done are left out ({len(undone)})")
    if shared.notes:
        # Scored afresh, since a rule may look across items, as the penalty for repeats does.
        both = [_afresh(each, task, shared.items, undone) for each in made]
    scored = [set(each.keys) for each in both]
    for side, own, other in zip(SIDES, scored, scored[::-1], strict=True):
        if alone := len(own - other):
            shared.notes.append(f"items that only the {side} run scores are left out ({alone})")
    if alone := len(scored[0] - scored[1]):
        shared.lost = f"the second run has no score for {alone} of the first's items"
    if not (common := scored[0] & scored[1]):
        return replace(shared, reason="no item is scored in both runs")
    return replace(shared, statistics=(_only(both[0], common), _only(both[1], common)))


def unscored(reasons: Sequence[str | None]) -> str | None:
    """One sentence from why each run has no score."""
    one, other = (reason and reason.rstrip(".") for reason in reasons)
    if one and one == other:
        return f"in both runs, {one}"
    causes = zip(SIDES, (one, other), strict=True)
    return "; ".join(f"in the {side} run, {why}" for side, why in causes if why) or None


def _why_not(statistics: Statistics) -> str | None:
    if statistics.unscored or statistics.groups:
        return statistics.unscored
    return statistics.no_total or "no reply can be scored"


def _afresh(made: Workings, task: str, items: Sequence[Item], undone: set[str]) -> Statistics:
    evidence = (replace(t.evidence, left_out={*t.evidence.left_out, *undone}) for t in made.trials)
    pooled, *rest = (made.benchmark.statistics(task, items, each) for each in evidence)
    for trial in rest:
        pooled.pool(trial)
    return pooled


def _only(statistics: Statistics, keys: Collection[str]) -> Statistics:
    if all(key in keys for key in statistics.keys):
        return statistics
    kept = replace(statistics, values=statistics.values[:0], groups=[], keys=[])
    for group, row, key in zip(statistics.groups, statistics.table(), statistics.keys, strict=True):
        if key in keys:
            kept.add(group, dict(zip(statistics.columns, row, strict=True)), key)
    return kept
