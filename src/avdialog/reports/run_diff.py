"""The items that two runs share, and the items and settings in which they differ."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from avdialog.base.errors import InputError
from avdialog.data.items import Item, by_task
from avdialog.reports.media_digests import replaced_media
from avdialog.reports.provenance import ignored_inputs
from avdialog.reports.result import EvalResult, Report
from avdialog.reports.signature import signed_conditions, signed_label
from avdialog.runs.manifest import differing_values
from avdialog.scoring.differences import StatisticsPair, group_effects
from avdialog.scoring.statistics import TINY, Statistics, scores_by_item

SIDES = ("first", "second")

#: What a setting decides: the replies, how they are scored, the items, or none of these for sure.
ASKING, SCORING, DATA, OTHER = "asking", "scoring", "data", "other"


# What two runs have in common: the items of each task that both were scored on.


@dataclass
class SharedTask:
    """One task, with either both runs' statistics of the same items or why there are none."""

    statistics: StatisticsPair | None = None
    reason: str | None = None
    #: Those that both runs selected.
    items: Sequence[Item] = ()
    notes: list[str] = field(default_factory=list)
    #: What the first run has and the second lacks, beside a smaller selection.
    lost: str | None = None


def shared_tasks(first: Report, second: Report) -> dict[str, SharedTask]:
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
            found[task] = SharedTask(reason=(why := "the second run lacks it"), lost=why)
        elif task in others:
            found[task] = SharedTask(reason="the first run lacks it")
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
    task: str, made: tuple[EvalResult, EvalResult], ones: Sequence[Item], others: Sequence[Item]
) -> SharedTask:
    if len({each.run.manifest.data.tasks[task].fingerprint for each in made}) > 1:
        return SharedTask(reason=(why := "the runs' questions or labels differ"), lost=why)
    keys = {item.key for item in others}
    shared = SharedTask(items=[item for item in ones if item.key in keys])
    if not shared.items:
        return SharedTask(reason=(why := "the runs selected no item in common"), lost=why)
    both = [each.statistics[task] for each in made]
    if why_not := unscored_reason([_why_not(each) for each in both]):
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
        if all(item.key in trial.outputs.left_out for trial in each.trials)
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


def unscored_reason(reasons: Sequence[str | None]) -> str | None:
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


def _afresh(made: EvalResult, task: str, items: Sequence[Item], undone: set[str]) -> Statistics:
    outputs = (replace(t.outputs, left_out={*t.outputs.left_out, *undone}) for t in made.trials)
    pooled, *rest = (made.benchmark.statistics(task, items, each) for each in outputs)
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


def flipped_items(both: StatisticsPair, measure: str, lower_is_better: bool) -> dict[str, Any]:
    """The items that got `better` and `worse` in one score, the largest change first.

    An item's `first` and `second` are what it would score alone, and null where that is undefined.
    """
    ones, others = (scores_by_item(each) for each in both)
    effects: Mapping[str, float] = {}
    changes = []
    for key, own in ones.items():
        first, second = own.get(measure), others[key].get(measure)
        if first is None or second is None:
            effects = effects or _effects(both, measure)
            change = effects[key]
        else:
            change = second - first
        if abs(change) > TINY:
            gain = -change if lower_is_better else change
            changes.append((gain, {"key": key, "first": first, "second": second}))
    changes.sort(key=lambda each: -round(abs(each[0]), 6))
    return {
        "measure": measure,
        "better": [item for gain, item in changes if gain > 0],
        "worse": [item for gain, item in changes if gain < 0],
    }


def _effects(both: StatisticsPair, measure: str) -> dict[str, float]:
    """What each item adds to the task's difference, on the scale of one item's score."""
    first, second = (replace(each, groups=each.keys) for each in both)
    effects = group_effects(first, second, measure)
    return dict(zip(sorted(set(first.keys)), np.multiply(effects, len(effects)), strict=True))


def differing_settings(
    first: Report, second: Report, keys: Collection[str]
) -> list[dict[str, Any]]:
    """Each with its `name`, its `kind`, and its value in the `first` run and the `second`.

    `keys` are the shared items. An assessor that saw none of them decides no compared score.
    """
    both = [task for task in first["tasks"] if task in second["tasks"]]
    ones, others = _settings(first, both), _settings(second, both)
    made = first.made_from, second.made_from
    assessors = [each.run.manifest.assessors for each in made]
    for role in {**assessors[0], **assessors[1]}:
        verdicts = (trial.outputs.verdicts.get(role, ()) for each in made for trial in each.trials)
        kind = SCORING if any(key in keys for some in verdicts for key in some) else OTHER
        records = [each.get(role) for each in assessors]
        for found, record in zip((ones, others), records, strict=True):
            if record:
                found[kind][role] = signed_label(record)
                # Of an assessor that one run lacks, its name says enough.
                if all(each and not each.unavailable for each in records):
                    found[kind] |= {f"{role}.{name}": at for name, at in record.settings.items()}
    for task, names in replaced_media(first, second).items():
        others[DATA][f"media.{task}"] = f"other bytes for {len(names)} of the items, as {names[0]}"
        ones[DATA][f"media.{task}"] = "its own"
    # A snapshot is no news in one run, but is between two that both name theirs.
    answered = first["answered_by"], second["answered_by"]
    for party in (party for party in answered[0] if party in answered[1]):
        for found, own in zip((ones, others), answered, strict=True):
            kind = OTHER if party.partition(".")[0] in assessors[0] else ASKING
            found[kind][f"answered_by.{party}"] = ", ".join(sorted(own[party]))
    return [
        {"name": name, "kind": kind, "first": one, "second": other}
        for kind in ones
        for name, one, other in differing_values(ones[kind], others[kind])
    ]


def _settings(report: Report, tasks: Collection[str]) -> dict[str, dict[str, Any]]:
    benchmark, manifest = report.made_from.benchmark, report.made_from.run.manifest
    model, prompts, data = manifest.model, manifest.prompts, manifest.data
    scoring = {**benchmark.signed(), "scorer": benchmark.scorer_version}
    # Prompts and assessors are named by their content, wherever their files lie.
    told = {*scoring, *manifest.conditions, *benchmark.assessing, "prompts"}
    asking = {
        "model": model.label,
        **{name: value for name, value in model.settings.items() if name not in ("model", "drop")},
        "spec": None if model.settings.get("model") == model.label else model.settings.get("model"),
        "loaded": model.facts,
        "server": model.endpoints or None,
        "dropped": model.dropped or None,
        "dropped_by_server": ignored_inputs(manifest) or None,
        "prompts": f"{prompts.name}#{prompts.digest[:8]}" if prompts else "unknown",
        **signed_conditions(manifest),
        "set": {name: value for name, value in manifest.settings.items() if name not in told},
        "repeats": manifest.repeats,
        "failed_as_wrong": "|failed:wrong|" in report["signature"],
    }
    if model.imported:
        asking |= {"spec": None, "made_elsewhere": True}
    items = {
        "data": data.source.name,
        "data_voice": data.source.voice,
        "tasks": list(report["tasks"]),
        "fingerprint": {task: data.tasks[task].fingerprint for task in tasks},
        "items": {task: report["tasks"][task]["items"] for task in tasks},
    }
    return {ASKING: asking, SCORING: scoring, DATA: items, OTHER: {"version": manifest.versions}}
