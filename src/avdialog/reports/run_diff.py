"""The items that two runs share, and the items and settings in which they differ."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from avdialog.base.errors import InputError
from avdialog.base.mappings import differing_values
from avdialog.data.items import Item, by_task
from avdialog.reports.media_digests import replaced_media
from avdialog.reports.result import EvalResult
from avdialog.reports.scores import pooled_statistics
from avdialog.reports.signature import (
    ignored_inputs,
    signed_conditions,
    signed_label,
    signed_prompts,
)
from avdialog.scoring.differences import StatisticsPair, group_effects
from avdialog.scoring.statistics import TINY, Statistics, scores_by_item

SIDES = ("first", "second")

#: What a setting decides: the replies, how they are scored, the items, or none of these for sure.
ASKING, SCORING, DATA, OTHER = "asking", "scoring", "data", "other"


@dataclass(frozen=True)
class SettingDifference:
    """A setting whose value differs between two runs."""

    name: str
    kind: str
    first: Any
    second: Any


@dataclass(frozen=True)
class FlippedItem:
    """An item's score in each run, as a task of its own. It is None where that is undefined."""

    key: str
    first: float | None
    second: float | None


@dataclass(frozen=True)
class FlippedItems:
    """The items that got better and worse in one measure, the largest change first."""

    measure: str
    better: list[FlippedItem]
    worse: list[FlippedItem]


@dataclass
class SharedTask:
    """Both runs' statistics of the same items of one task, or the reason why there are none."""

    statistics: StatisticsPair | None = None
    reason: str | None = None
    #: The items that both runs selected.
    items: Sequence[Item] = ()
    notes: list[str] = field(default_factory=list)
    #: Why the second run does not cover the first's score. A smaller selection is no reason.
    lost: str | None = None


def shared_tasks(first: EvalResult, second: EvalResult) -> dict[str, SharedTask]:
    """Pair each task of either run. Raise if the runs have no item in common."""
    if first.benchmark.name != second.benchmark.name:
        raise InputError(
            f"the first run is of {first.benchmark.name}, and the second of "
            f"{second.benchmark.name}.",
            "compare two runs of one benchmark.",
        )
    results = first, second
    ones, others = (by_task(each.run.items) for each in results)
    shared = {}
    for task in first.benchmark.task_names:
        if task in ones and task in others:
            shared[task] = _shared_task(task, results, ones[task], others[task])
        elif task in ones:
            shared[task] = SharedTask(reason=(why := "the second run lacks it"), lost=why)
        elif task in others:
            shared[task] = SharedTask(reason="the first run lacks it")
    if not ones.keys() & others.keys():
        raise InputError(
            f"the runs share no task: the first has {', '.join(ones) or 'none'}, and the second "
            f"{', '.join(others) or 'none'}.",
            "repeat one's command with the other's --tasks.",
        )
    if not any(each.items for each in shared.values()):
        one, other = (f"data:{each.signature.get('data')}" for each in results)
        raise InputError(
            f"the runs share no item, so nothing can be paired: the first is on {one}, and the "
            f"second on {other}.",
            "run both models on the same data. `avdialog report RUN RUN` shows them apart.",
        )
    return shared


def _shared_task(
    task: str, results: tuple[EvalResult, EvalResult], ones: Sequence[Item], others: Sequence[Item]
) -> SharedTask:
    if len({each.run.manifest.data.tasks[task].fingerprint for each in results}) > 1:
        return SharedTask(reason=(why := "the runs' questions or labels differ"), lost=why)
    keys = {item.key for item in others}
    shared = SharedTask(items=[item for item in ones if item.key in keys])
    if not shared.items:
        return SharedTask(reason=(why := "the runs selected no item in common"), lost=why)
    both = [each.statistics[task] for each in results]
    if reason := unscored_reason([_no_score_reason(each) for each in both]):
        return replace(shared, reason=reason, lost=None if _no_score_reason(both[0]) else reason)

    if len(shared.items) < max(len(ones), len(others)):
        shared.notes.append(
            f"compared on the {len(shared.items)} items that the runs share, of {len(ones)} in "
            f"the first and {len(others)} in the second"
        )
    undone = {
        item.key
        for each in results
        for item in shared.items
        if all(item.key in trial.outputs.left_out for trial in each.trials)
    }
    if undone:
        shared.notes.append(f"items that failed or are not done are left out ({len(undone)})")
    if shared.notes:
        # Scored afresh, since a rule may look across items, as the penalty for repeats does.
        both = [_rescore(each, task, shared.items, undone) for each in results]
    scored = [set(each.keys) for each in both]
    for side, own, other in zip(SIDES, scored, scored[::-1], strict=True):
        if alone := len(own - other):
            shared.notes.append(f"items that only the {side} run scores are left out ({alone})")
    if alone := len(scored[0] - scored[1]):
        shared.lost = f"the second run has no score for {alone} of the first's items"
    if not (common := scored[0] & scored[1]):
        return replace(shared, reason="no item is scored in both runs")
    shared.statistics = _filter_statistics(both[0], common), _filter_statistics(both[1], common)
    return shared


def unscored_reason(reasons: Sequence[str | None]) -> str | None:
    """Join the two runs' reasons for having no score into one sentence."""
    one, other = (reason and reason.rstrip(".") for reason in reasons)
    if one and one == other:
        return f"in both runs, {one}"
    causes = zip(SIDES, (one, other), strict=True)
    return "; ".join(f"in the {side} run, {why}" for side, why in causes if why) or None


def _no_score_reason(statistics: Statistics) -> str | None:
    if statistics.unscored or statistics.groups:
        return statistics.unscored
    return statistics.no_total or "no reply can be scored"


def _rescore(result: EvalResult, task: str, items: Sequence[Item], undone: set[str]) -> Statistics:
    outputs = (replace(t.outputs, left_out={*t.outputs.left_out, *undone}) for t in result.trials)
    return pooled_statistics(result.benchmark.get_task(task), items, outputs)


def _filter_statistics(statistics: Statistics, keys: Collection[str]) -> Statistics:
    if all(key in keys for key in statistics.keys):
        return statistics
    kept = replace(statistics, values=statistics.values[:0], groups=[], keys=[])
    for group, row, key in zip(statistics.groups, statistics.table(), statistics.keys, strict=True):
        if key in keys:
            kept.add(group, dict(zip(statistics.columns, row, strict=True)), key)
    return kept


def flipped_items(both: StatisticsPair, measure: str, lower_is_better: bool) -> FlippedItems:
    """Find the items whose `measure` changed between the runs."""
    ones, others = (scores_by_item(each) for each in both)
    effects: Mapping[str, float] = {}
    changes = []
    for key, own in ones.items():
        first, second = own.get(measure), others[key].get(measure)
        if first is None or second is None:
            effects = effects or _item_effects(both, measure)
            change = effects[key]
        else:
            change = second - first
        if abs(change) > TINY:
            gain = -change if lower_is_better else change
            changes.append((gain, FlippedItem(key, first, second)))
    changes.sort(key=lambda each: -round(abs(each[0]), 6))
    return FlippedItems(
        measure,
        better=[item for gain, item in changes if gain > 0],
        worse=[item for gain, item in changes if gain < 0],
    )


def _item_effects(both: StatisticsPair, measure: str) -> dict[str, float]:
    """Return what each item adds to the task's difference, on the scale of one item's score."""
    first, second = (replace(each, groups=each.keys) for each in both)
    effects = group_effects(first, second, measure)
    return dict(zip(sorted(set(first.keys)), np.multiply(effects, len(effects)), strict=True))


def differing_settings(
    first: EvalResult, second: EvalResult, keys: Collection[str]
) -> list[SettingDifference]:
    """List the settings in which two runs differ.

    `keys` are the shared items. An assessor that saw none of them decides no compared score.
    """
    both = [task for task in first.tasks if task in second.tasks]
    ones, others = _settings_by_kind(first, both), _settings_by_kind(second, both)
    results = first, second
    assessors = [each.run.manifest.assessors for each in results]
    for role in {**assessors[0], **assessors[1]}:
        verdicts = (
            trial.outputs.verdicts.get(role, ()) for each in results for trial in each.trials
        )
        kind = SCORING if any(key in keys for some in verdicts for key in some) else OTHER
        records = [each.get(role) for each in assessors]
        for settings, record in zip((ones, others), records, strict=True):
            if record:
                settings[kind][role] = signed_label(record)
                # If one run lacks the assessor, listing its settings would add nothing.
                if all(each and not each.unavailable for each in records):
                    settings[kind] |= {f"{role}.{n}": v for n, v in record.settings.items()}
    for task, names in replaced_media(first, second).items():
        others[DATA][f"media.{task}"] = f"other bytes for {len(names)} of the items, as {names[0]}"
        ones[DATA][f"media.{task}"] = "its own"
    # Model snapshots can be compared only where both runs recorded theirs.
    answered = first.answered_by, second.answered_by
    for party in (party for party in answered[0] if party in answered[1]):
        for settings, own in zip((ones, others), answered, strict=True):
            kind = OTHER if party.partition(".")[0] in assessors[0] else ASKING
            settings[kind][f"answered_by.{party}"] = ", ".join(sorted(own[party]))
    return [
        SettingDifference(name, kind, one, other)
        for kind in ones
        for name, one, other in differing_values(ones[kind], others[kind])
    ]


def _settings_by_kind(result: EvalResult, tasks: Collection[str]) -> dict[str, dict[str, Any]]:
    benchmark, manifest = result.benchmark, result.run.manifest
    model, data = manifest.model, manifest.data
    scoring = {**benchmark.settings.signed("scores"), "scorer": benchmark.scorer_version}
    scoring["code"] = result.signature.get("code")
    # Prompts and assessors are named by their content, wherever their files lie.
    of_assessors = benchmark.Settings.deciding_only("verdicts")
    listed_elsewhere = {*scoring, *manifest.conditions, *of_assessors, "prompts"}
    asking = {
        "model": model.label,
        **{name: value for name, value in model.settings.items() if name not in ("model", "drop")},
        "spec": None if model.settings.get("model") == model.label else model.settings.get("model"),
        "loaded": model.facts,
        "server": model.endpoints or None,
        "dropped": model.dropped or None,
        "dropped_by_server": ignored_inputs(manifest) or None,
        "prompts": signed_prompts(manifest),
        **signed_conditions(manifest),
        "set": {
            name: value for name, value in manifest.settings.items() if name not in listed_elsewhere
        },
        "repeats": manifest.repeats,
        "failed_as_wrong": result.signature.get("failed") == "wrong",
    }
    if model.imported:
        asking |= {"spec": None, "made_elsewhere": True}
    items = {
        "data": data.source.name,
        "data_voice": data.source.voice,
        "tasks": list(result.tasks),
        "fingerprint": {task: data.tasks[task].fingerprint for task in tasks},
        "items": {task: result.tasks[task].items for task in tasks},
    }
    return {ASKING: asking, SCORING: scoring, DATA: items, OTHER: {"version": manifest.versions}}
