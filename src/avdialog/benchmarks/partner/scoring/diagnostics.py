"""Partner-Bench's diagnostic tables: dimensions, score by history length, and run comparisons."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from statistics import fmean
from typing import Any

from avdialog.base.mappings import differing_values
from avdialog.benchmarks.partner.protocol import (
    HUMAN,
    OVERFLOW,
    ContextSweep,
    plan_context_sweep,
    variant_for,
)
from avdialog.benchmarks.partner.scoring.scores import (
    ACCURACY,
    CHECKED,
    DIMENSIONS,
    EQUAL,
    GROUPS,
    OVERALL,
    TEXT_OVERALL,
    WEIGHTS,
    ItemScores,
    item_scores,
    statistics_of,
)
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE, IQ_TAGS, NEXT_TURN
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.data.items import first_groups
from avdialog.models.base import TRUNCATION_NOTES
from avdialog.models.settings import components, system_of
from avdialog.runs.manifest import Manifest
from avdialog.scoring.differences import bonferroni_level
from avdialog.scoring.figures import (
    PERCENT,
    DetailTable,
    IntervalEstimate,
    Observation,
    bootstrap_mean,
    paired_difference,
)
from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import FEWEST_GROUPS, bootstrap_scores, confidence_interval

#: By how many points a shorter history must beat the longest.
LEAST_FALL = 5
#: By task, the name of its context curve among a run's details.
CURVES = {NEXT_TURN: "context", EARLY_EVIDENCE: "context_early"}
PAIRED = "Differences are paired"

_ROWS = (*DIMENSIONS, *GROUPS, *WEIGHTS, *CHECKED)

_END_TO_END = "end_to_end"


def diagnostics(run: ScoringInputs, cliff: bool | Sequence[int]) -> dict[str, DetailTable]:
    """Return the non-empty diagnostic tables of a run, by name."""
    own = _run_item_scores(run)
    tables = {"dimensions": _dimension_table(run, own), "checks": _check_table(own)}
    for task, name in CURVES.items():
        if cliff and task in run.items:
            items = first_groups(run.items[task], run.manifest.data.tasks[task].in_arms)
            if items:
                sweep = plan_context_sweep(task, items, cliff)
                tables[name] = _context_curve(task, sweep, run.trials[0])
    return {name: detail for name, detail in tables.items() if detail.rows or detail.notes}


def _run_item_scores(run: ScoringInputs) -> list[ItemScores]:
    """Return the `next_turn` item scores of all a run's trials."""
    return [
        each for trial in run.trials for each in item_scores(run.items.get(NEXT_TURN, ()), trial)
    ]


def score_figures(results: Sequence[ItemScores]) -> dict[str, IntervalEstimate]:
    """Return each dimension, group and total that these replies have, with confidence intervals."""
    statistics = statistics_of(results)
    if not statistics.groups:
        return {}
    figures = {}
    for name, values in bootstrap_scores(statistics, NEXT_TURN).items():
        name = OVERALL if name == "score" else name
        parts = GROUPS.get(name) or (DIMENSIONS if name in WEIGHTS else (name,))
        groups = [each.item.group for each in results if any(p in each.values for p in parts)]
        figures[name] = IntervalEstimate(
            float(values[0]), *confidence_interval(values), len(groups), len(set(groups))
        )
    return figures


def _dimension_table(run: ScoringInputs, own: Sequence[ItemScores]) -> DetailTable:
    columns, notes = {"model": score_figures(own)}, []
    if arm := run.trials[0].arms.get(HUMAN):
        items = [item for item in run.items.get(NEXT_TURN, ()) if item.key in arm.replies]
        real = list(item_scores(items, arm)) if items else []
        generated = all(item.hidden["speech"] == "synthetic" for item in items)
        name = "scripted" if generated else HUMAN
        columns[name] = score_figures(real)
        if (metric := _best_metric([real, own])) and metric != ACCURACY:
            columns[f"{name} minus model"] = {metric: _paired_gap(real, own, metric)}
        if columns[name]:
            what = "the next turn of the suite's script" if generated else "the real next turn"
            notes.append(f'"{name}" is {what}, scored in the same way.')
    rows = {
        name: {column: cells[name] for column, cells in columns.items() if name in cells}
        for name in _ROWS
        if any(name in cells for cells in columns.values())
    }
    return DetailTable("Dimensions", rows, notes=notes if rows else [])


def _check_table(own: Sequence[ItemScores]) -> DetailTable:
    checked = [each for each in own if ACCURACY in each.values]
    kinds = {tag: [m for m in checked if tag in m.item.hidden["iq_tags"]] for tag in IQ_TAGS}
    rows = {
        tag: {
            name: bootstrap_mean(samples, seed=NEXT_TURN)
            for name in CHECKED
            if (samples := _samples(some, name))
        }
        for tag, some in kinds.items()
        if some
    }
    twins: dict[tuple[str, str], list[ItemScores]] = defaultdict(list)
    for each in (each for each in checked if each.item.hidden["twin"]):
        twins[each.item.group, each.item.hidden["twin"]].append(each)
    # With several trials, each pair comes once for each.
    pairs = [
        (group, some[at : at + 2])
        for (group, _), some in twins.items()
        for at in range(0, len(some) - 1, 2)
        if some[at].item.key != some[at + 1].item.key
    ]
    notes = ["A row has the items that test that dimension."] if rows else []
    if pairs:
        both = (Observation(group, min(m.values[ACCURACY] for m in pair)) for group, pair in pairs)
        rows["both twins"] = {ACCURACY: bootstrap_mean(both, PERCENT)}
        notes.append("Twins sound alike, so a model that does not see gets half of them at most.")
    return DetailTable("Checks, which need no judge", rows, notes=notes)


def _context_curve(task: str, sweep: ContextSweep, outputs: TrialOutputs) -> DetailTable:
    """Return the table of score by history length, noting a cliff: a drop as the history grows."""
    title = "Score by history length"
    if task == EARLY_EVIDENCE:
        title += ", with the evidence first"
    notes = [f"Items left out for {why}: {count}." for why, count in sweep.excluded.items()]
    if not sweep.items:
        return DetailTable(title, {}, notes=[*notes, "No item has two of the lengths to compare."])
    curve: dict[int, dict[str, ItemScores]] = {}
    faults: dict[str, dict[str, int]] = {"truncated": {}, "overflows": {}}
    for length in sweep.lengths:
        curve[length], cut, over = _scores_at_length(length, sweep, outputs)
        faults["truncated"][str(length)], faults["overflows"][str(length)] = cut, over
    for name, counts in faults.items():
        if listed := [f"{count} at length {n}" for n, count in counts.items() if count]:
            what = "Truncated inputs, which are scored" if name == "truncated" else "Overflows"
            notes.append(f"{what}: {', '.join(listed)}.")
    # A length at which nothing fits would leave no item to compare at the others.
    curve = {length: some for length, some in curve.items() if some}
    keys = [i.key for i in sweep.items if curve and all(i.key in some for some in curve.values())]
    if lost := len(sweep.items) - len(keys):
        notes.append(f"Items left out for lack of a score at every length: {lost}.")
    metric = _best_metric([[some[key] for key in keys] for some in curve.values()])
    if metric is None or len(curve) < 2:
        why = "The curve needs scores at two lengths or more, from a judge or from checks."
        return DetailTable(title, {}, notes=[*notes, why], facts={"cliff_after": None, **faults})
    scores = {n: _samples([some[key] for key in keys], metric) for n, some in curve.items()}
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
    notes.append(f"{PAIRED}{tests}.")
    facts = {"cliff_after": after, "metric": metric, **faults}
    return DetailTable(title, rows, finding, notes, plotted=list(rows), facts=facts)


def find_cliff(
    scores: Mapping[int, Sequence[Observation]], metric: str
) -> tuple[dict[str, dict[str, IntervalEstimate]], int | None]:
    """Return the table's rows, and the greatest length that significantly beats the longest."""
    *shorter, longest = scores
    bounds, level = PERCENT if metric == ACCURACY else RANGE, bonferroni_level(len(shorter))
    rows = {
        _length_label(length): {metric: bootstrap_mean(some, bounds)}
        for length, some in scores.items()
    }
    after = None
    for length in shorter:
        lead = paired_difference(scores[length], scores[longest], bounds, level)
        rows[_length_label(length)][f"minus {_length_label(longest)}"] = lead
        if lead.is_surely_above(0) and (lead.value or 0) >= LEAST_FALL:
            after = length
    return rows, after


def _best_metric(sides: Sequence[Sequence[ItemScores]]) -> str | None:
    """Return the most complete metric that every side has, or None."""
    for name in (OVERALL, TEXT_OVERALL, ACCURACY):
        if sides and all(_samples(side, name) for side in sides):
            return name
    return None


def _samples(results: Sequence[ItemScores], metric: str) -> list[Observation]:
    """Return the items' values of a metric, skipping items that lack it."""
    scored = ((each.item.group, each.score(metric)) for each in results)
    return [Observation(group, score) for group, score in scored if score is not None]


def _paired_gap(
    first: Sequence[ItemScores], second: Sequence[ItemScores], metric: str
) -> IntervalEstimate:
    """Return `first` minus `second` in a metric, over the items that both have."""
    keys = {each.item.key for each in first} & {each.item.key for each in second}
    ones, others = ([each for each in side if each.item.key in keys] for side in (first, second))
    bounds = PERCENT if metric in CHECKED else RANGE
    return paired_difference(_samples(ones, metric), _samples(others, metric), bounds)


def _scores_at_length(
    length: int, sweep: ContextSweep, outputs: TrialOutputs
) -> tuple[dict[str, ItemScores], int, int]:
    """Return the item scores at one length by key, and the counts of truncations and overflows."""
    scores: dict[str, ItemScores] = {}
    truncated = overflows = 0
    for variant in {variant_for(item, length) for item in sweep.items}:
        items = [item for item in sweep.items if variant_for(item, length) == variant]
        arm = outputs.arms[variant] if variant else outputs
        scores |= {each.item.key: each for each in item_scores(items, arm)}
        for item in items:
            if record := arm.replies.get(item.key) or arm.failures.get(item.key):
                truncated += not TRUNCATION_NOTES.isdisjoint(record.output.get("notes", ()))
                if record.output.get(OVERFLOW):
                    overflows += 1
                    scores.pop(item.key, None)
    return scores, truncated, overflows


def _length_label(length: int) -> str:
    return f"{length} turns" if length > 1 else f"{length} turn"


def _average(values: Sequence[Observation]) -> float:
    return fmean(sample.value for sample in values)


@dataclass(frozen=True)
class _System:
    """A run under comparison, with its display name and item scores."""

    run: ScoringInputs
    name: str
    scores: Sequence[ItemScores]

    @property
    def model(self) -> dict[str, Any]:
        """The settings and facts that identify the model, ignoring any dropped modality."""
        record = self.run.manifest.model
        return {**record.settings, "drop": None, "facts": record.facts}

    @property
    def drop(self) -> str | None:
        return self.run.manifest.model.settings.get("drop")

    @property
    def kind(self) -> str | None:
        unknown = self.run.manifest.model.imported or self.model["model"].startswith("baseline:")
        return None if unknown else system_of(self.model)


def compare_systems(runs: Sequence[ScoringInputs]) -> dict[str, DetailTable]:
    """Return the tables that compare runs: gain from video, cascade minus end-to-end, and ranks."""
    systems: list[_System] = []
    for run in (run for run in runs if NEXT_TURN in run.items):
        drop = run.manifest.model.settings.get("drop")
        name = run.manifest.model.label + (f" without {drop}" if drop else "")
        if any(each.name == name for each in systems):
            name += f" ({len(systems) + 1})"
        systems.append(_System(run, name, _run_item_scores(run)))
    pairs = list(permutations(systems, 2))
    video_pairs = [
        (a, b) for a, b in pairs if a.model == b.model and (a.drop, b.drop) == (None, "video")
    ]
    cascade_pairs = [
        (a, b)
        for a, b in pairs
        if a.kind not in (None, _END_TO_END) and b.kind == _END_TO_END and a.drop == b.drop
    ]
    parts = [
        f"{each.name} is {each.kind}: "
        + ", ".join(f"{stage} {spec}" for stage, spec in components(each.model).items())
        + "."
        for each in systems
        if any(each is one for pair in cascade_pairs for one in pair)
    ]
    tables = {
        "gain_from_video": _paired_table("Gain from video", video_pairs, []),
        "cascades": _paired_table("Cascade minus end-to-end", cascade_pairs, parts),
        "ranks": _rank_table(systems),
    }
    return {name: detail for name, detail in tables.items() if detail.rows or detail.notes}


def _paired_table(
    title: str, pairs: Sequence[tuple[_System, _System]], notes: list[str]
) -> DetailTable:
    rows, notes = {}, list(notes)
    for first, second in pairs:
        name = f"{first.name} minus {second.name}"
        manifests = first.run.manifest, second.run.manifest
        if unlike := differing_values(*map(_input_conditions, manifests)):
            notes.append(f"{name} is not paired: {'; '.join(map(str, unlike))}.")
            continue
        metrics = [OVERALL, TEXT_OVERALL, *CHECKED]
        if _judge_labels(manifests[0]) != _judge_labels(manifests[1]):
            metrics = list(CHECKED)
            notes.append(f"{name}: their judges differ, so only accuracy is paired.")
        gaps = {metric: _paired_gap(first.scores, second.scores, metric) for metric in metrics}
        rows[name] = {metric: gap for metric, gap in gaps.items() if gap.n}
    return DetailTable(title, {name: row for name, row in rows.items() if row}, notes=notes)


def _rank_table(systems: Sequence[_System]) -> DetailTable:
    """Rank the complete runs that had the same items and judges as the first of them."""
    complete = [s for s in systems if not any(trial.left_out for trial in s.run.trials)]
    scored = [(s, row) for s in complete if OVERALL in (row := score_figures(s.scores))]
    alike = {s.name: row for s, row in scored if _ranking_key(s) == _ranking_key(scored[0][0])}
    rows: dict[str, dict[str, IntervalEstimate]] = {name: {} for name in alike}
    for total in (OVERALL, EQUAL):
        for name, row in alike.items():
            own = row[total].value or 0
            rank = 1 + sum((other[total].value or 0) > own for other in alike.values())
            rows[name][total] = row[total]
            rows[name][f"rank by {total}"] = IntervalEstimate(rank, n=len(alike))
    title = "Ranks under the paper's weights and equal ones"
    return DetailTable(title, rows if len(rows) > 1 else {})


def _ranking_key(system: _System) -> object:
    """Return what must be equal for runs to be ranked together."""
    manifest = system.run.manifest
    keys = {each.item.key for each in system.scores}
    return _input_conditions(manifest), _judge_labels(manifest), keys


def _input_conditions(manifest: Manifest) -> Mapping[str, Any]:
    """Return the data, voice, prompts and input mode, which must be equal for runs to be paired."""
    return {
        "data": manifest.data.tasks[NEXT_TURN].fingerprint,
        "voice": manifest.data.source.voice,
        "prompts": manifest.prompts and manifest.prompts.digest,
        "input": manifest.conditions.get("input"),
    }


def _judge_labels(manifest: Manifest) -> Mapping[str, str]:
    return {role: each.label for role, each in manifest.assessors.items() if each.judge}
