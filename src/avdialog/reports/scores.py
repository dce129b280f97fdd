"""From a run to its report. This needs no model, media or network."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from avdialog.benchmarks.base import Benchmark, ScoringInputs
from avdialog.data.items import Item, by_task
from avdialog.models.base import MEDIA_IGNORED
from avdialog.reports import provenance
from avdialog.reports.result import EvalResult, Report
from avdialog.reports.signature import signature
from avdialog.reports.tables import details_as_json
from avdialog.reports.trials import TrialStatus, trial_statuses
from avdialog.reports.usage import usage_by_party
from avdialog.runs.folder import Run
from avdialog.scoring.replies import REMOVALS
from avdialog.scoring.statistics import Estimate, Statistics, bootstrap_scores, confidence_interval

WITHHELD = "the answers are withheld from this copy of the data"
_FAILURES_LISTED = 10


def score_run(
    benchmark: Benchmark,
    run: Run,
    *,
    failed_as_wrong: bool = False,
    stopped: str | None = None,
    brief: bool = False,
) -> Report:
    """`stopped` is why the command that asks for the report ended early.

    A `brief` report has no `details`, and takes no notice of the arms, which only they use.
    """
    manifest = run.manifest
    trials, arms = trial_statuses(benchmark, run, failed_as_wrong, with_arms=not brief)
    every = [*trials, *arms]
    run.record_answering_models()
    items = by_task(run.items)
    tasks: dict[str, dict[str, Any]] = {}
    complete: dict[str, Estimate] = {}
    statistics: dict[str, Statistics] = {}
    for task in (task for task in benchmark.tasks if task in items):
        statistics[task] = _pooled(benchmark, task, items[task], trials)
        tasks[task], scores = _task(benchmark, task, items[task], trials, statistics[task])
        if not _count(items[task], (t.outputs.left_out for t in trials)):
            complete |= {task if n == "score" else f"{task}.{n}": s for n, s in scores.items()}

    labelled = {task: some for task, some in items.items() if all(item.hidden for item in some)}
    inputs = ScoringInputs(manifest, labelled, [trial.outputs for trial in trials])
    aggregates = benchmark.summarise(complete, inputs)
    known = {name: values for name, values in aggregates.items() if isinstance(values, np.ndarray)}
    summary: dict[str, Any] = dict(aggregates)
    summary |= {name: float(values[0]) for name, values in known.items()}
    summary["intervals"] = {
        name: list(confidence_interval(values)) for name, values in known.items()
    }
    summary["approximate"] = list(benchmark.approximate)
    judges = _judges(run, trials)
    if any(
        MEDIA_IGNORED in note for note in chain(judges, *(task["notes"] for task in tasks.values()))
    ):
        provenance.note_earlier_ignored(benchmark, run, trials)
    cautions = [*provenance.provenance_warnings(manifest), *provenance.set_aside_notes(run)]
    cautions += [*manifest.data.source.notes, *benchmark.cautions(manifest)]
    used = usage_by_party(run)
    if (own := used.get("model")) and own["cached"] >= own["replies"]:
        cautions.insert(0, "The model was asked nothing: every reply came from the cache.")

    report = Report(
        signature=signature(benchmark, manifest, failed_as_wrong and any(t.failed for t in every)),
        complete=not any(each.outputs.left_out for each in every),
        tasks=tasks,
        summary=summary,
        columns=list(benchmark.columns),
        details={} if brief else details_as_json(benchmark.details(inputs)),
        benchmark=benchmark.name,
        model=provenance.full_label(manifest.model.label, manifest.answers),
        answered_by=provenance.answered_by(manifest),
        source=manifest.data.source.description,
        usage=used,
        notes=[*cautions, *judges, *_notes(run, every, failed_as_wrong)],
    )
    report.made_from = EvalResult(benchmark, run, inputs, trials, statistics, complete | known)
    if stopped and not report["complete"]:
        report["notes"].insert(0, f"Stopped early: {stopped.rstrip('.')}.")
    if comparison := benchmark.beside_paper(manifest):
        report["paper"] = vars(comparison)
    return report


def _pooled(
    benchmark: Benchmark, task: str, items: Sequence[Item], trials: Sequence[TrialStatus]
) -> Statistics:
    if not all(item.hidden for item in items):
        return Statistics(dict, unscored=WITHHELD)
    statistics = benchmark.statistics(task, items, trials[0].outputs)
    for trial in trials[1:]:
        statistics.pool(benchmark.statistics(task, items, trial.outputs))
    return statistics


def _task(
    benchmark: Benchmark,
    task: str,
    items: Sequence[Item],
    trials: Sequence[TrialStatus],
    statistics: Statistics,
) -> tuple[dict[str, Any], Mapping[str, Estimate]]:
    usable = statistics.groups and not statistics.unscored
    scores: Mapping[str, Estimate] = bootstrap_scores(statistics, task) if usable else {}
    total = None if statistics.no_total else scores.get("score")
    low, high = (None, None) if total is None else confidence_interval(total)
    reason = statistics.unscored or statistics.no_total or "no reply can be scored"
    remarks: Counter[str] = Counter()
    removed: Counter[str] = Counter()
    flags = {"refused": 0, "cut_off": 0}
    for line in filter(None, (t.outputs.replies.get(item.key) for t in trials for item in items)):
        for note in line.output.get("notes", ()):
            remarks[note] += 1
        removed.update(line.output.get("removed", ()))
        flags["refused"] += line.status == "refused"
        flags["cut_off"] += bool(line.output.get("cut_off"))
    if benchmark.scores_raw and trials[0].outputs.imported:
        removed.clear()
    for kind, what in REMOVALS.items():
        if removed[kind]:
            verb = "were" if kind == "turns" else "was"
            remarks[f"{what} {verb} removed before scoring"] = removed[kind]
    asked = len(items) * len(trials)
    parts = {name: float(values[0]) for name, values in scores.items() if name != "score"}
    result = {
        "score": None if total is None else float(total[0]),
        "low": low,
        "high": high,
        "items": len(items),
        "failed": _count(items, (trial.failed for trial in trials)),
        "pending": _count(items, (trial.pending for trial in trials)),
        "scored": len(statistics.groups) if scores else 0,
        **flags,
        "removed": {kind: removed[kind] for kind in REMOVALS},
        **{name: parts.get(name) for name in benchmark.columns},
        **statistics.counts,
        "parts": parts,
        "reason": reason if total is None else None,
        "notes": [*statistics.notes, *(f"{text} ({n} of {asked})" for text, n in remarks.items())],
    }
    if "overall" in benchmark.columns:
        result["overall"] = result["score"]
    return result, {n: s for n, s in scores.items() if n != "score" or total is not None}


def _count(items: Sequence[Item], among: Iterable[Collection[str]]) -> int:
    return sum(item.key in keys for keys in among if keys for item in items)


def _judges(run: Run, trials: Sequence[TrialStatus]) -> list[str]:
    latest = {role: record for role, record in run.manifest.assessors.items() if record.judge}
    remarks = Counter(
        f"The {role} judge: {note}"
        for trial in trials
        for role in latest
        for line in trial.outputs.verdicts.get(role, {}).values()
        for note in line.output.get("notes", ())
    )
    notes = [f"{text} ({n} replies)." for text, n in remarks.items()]
    for role, record in latest.items():
        if count := run.count_uncleaned_verdicts(record):
            notes.append(
                f"The {role} judge saw {count} of the replies whole, with what is now removed. To "
                f"judge them again, delete the run's verdicts/{record.folder} and run `avdialog "
                "judge` with its --judge."
            )
    used = {record.folder for record in latest.values()}
    earlier = ((role, record) for role, record in run.judges() if record.folder not in used)
    if others := [f"{provenance.full_label(r.label, r.answers)} ({role})" for role, r in earlier]:
        notes.append(f"Also judged by {', '.join(others)}. `report --judge NAME` uses those.")
    return notes


def _notes(run: Run, trials: Sequence[TrialStatus], failed_as_wrong: bool) -> list[str]:
    model, notes = run.manifest.model, []
    if model.dropped:
        why = f"--drop {drop}" if (drop := model.settings.get("drop")) else "it cannot take them"
        notes.append(f"The model was given no {' or '.join(model.dropped)} inputs ({why}).")
    if run.manifest.repeats > 1:
        notes.append(f"Scores pool {run.manifest.repeats} trials of each item.")
    if len(model.endpoints) > 1:
        notes.append(f"The server changed between launches: {'; '.join(model.endpoints)}.")
    failures = [
        f"{' '.join(filter(None, (key, trial.variant)))} failed: {error}"
        for trial in trials
        for key, error in trial.failed.items()
    ]
    if failures and failed_as_wrong:
        notes.append(f"Failed items count as wrong: {len(failures)} of them.")
    if any(trial.outputs.left_out for trial in trials):
        judged = any(assessor.judge for assessor in run.manifest.assessors.values())
        pending = sum(len(trial.pending) for trial in trials)
        notes.append(
            f"Incomplete: {len(failures)} failed and {pending} not done yet. They are left out of "
            f"the scores. Repeat the command{', with its --judge,' * judged} to do them."
        )
    notes += failures[:_FAILURES_LISTED]
    if len(failures) > _FAILURES_LISTED:
        notes.append(f"{len(failures) - _FAILURES_LISTED} more failures are in the journals.")
    return notes
