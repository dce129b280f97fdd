"""From a run to its report. This needs no model, media or network."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from avdialog.benchmarks.interface import Basis, Benchmark
from avdialog.data.items import Item, by_task
from avdialog.models.notes import IGNORED
from avdialog.results import origins
from avdialog.results.details import as_json
from avdialog.results.evidence import Standing, standings
from avdialog.results.report import Report, Workings
from avdialog.results.signature import signature
from avdialog.results.usage import usage
from avdialog.runs.folder import Run
from avdialog.scoring.replies import REMOVALS
from avdialog.scoring.statistics import Estimate, Statistics, estimate, interval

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
    trials, arms = standings(benchmark, run, failed_as_wrong, with_arms=not brief)
    every = [*trials, *arms]
    run.note_answers()
    items = by_task(run.items)
    tasks: dict[str, dict[str, Any]] = {}
    complete: dict[str, Estimate] = {}
    statistics: dict[str, Statistics] = {}
    for task in (task for task in benchmark.tasks if task in items):
        statistics[task] = _pooled(benchmark, task, items[task], trials)
        tasks[task], scores = _task(benchmark, task, items[task], trials, statistics[task])
        if not _count(items[task], (t.evidence.left_out for t in trials)):
            complete |= {task if n == "score" else f"{task}.{n}": s for n, s in scores.items()}

    labelled = {task: some for task, some in items.items() if all(item.hidden for item in some)}
    basis = Basis(manifest, labelled, [trial.evidence for trial in trials])
    aggregates = benchmark.summarise(complete, basis)
    known = {name: values for name, values in aggregates.items() if isinstance(values, np.ndarray)}
    summary: dict[str, Any] = dict(aggregates)
    summary |= {name: float(values[0]) for name, values in known.items()}
    summary["intervals"] = {name: list(interval(values)) for name, values in known.items()}
    summary["approximate"] = list(benchmark.approximate)
    judges = _judges(run, trials)
    if any(IGNORED in note for note in chain(judges, *(task["notes"] for task in tasks.values()))):
        origins.note_earlier_ignored(benchmark, run, trials)
    cautions = [*origins.cautions(manifest), *origins.set_aside(run)]
    cautions += [*manifest.data.source.notes, *benchmark.cautions(manifest)]
    used = usage(run)
    if (own := used.get("model")) and own["cached"] >= own["replies"]:
        cautions.insert(0, "The model was asked nothing: every reply came from the cache.")

    report = Report(
        signature=signature(benchmark, manifest, failed_as_wrong and any(t.failed for t in every)),
        complete=not any(each.evidence.left_out for each in every),
        tasks=tasks,
        summary=summary,
        columns=list(benchmark.columns),
        details={} if brief else as_json(benchmark.details(basis)),
        benchmark=benchmark.name,
        model=origins.named(manifest.model.label, manifest.answers),
        answered_by=origins.answered_by(manifest),
        source=manifest.data.source.description,
        usage=used,
        notes=[*cautions, *judges, *_notes(run, every, failed_as_wrong)],
    )
    report.made_from = Workings(benchmark, run, basis, trials, statistics, complete | known)
    if stopped and not report["complete"]:
        report["notes"].insert(0, f"Stopped early: {stopped.rstrip('.')}.")
    if comparison := benchmark.beside_paper(manifest):
        report["paper"] = vars(comparison)
    return report


def _pooled(
    benchmark: Benchmark, task: str, items: Sequence[Item], trials: Sequence[Standing]
) -> Statistics:
    if not all(item.hidden for item in items):
        return Statistics(dict, unscored=WITHHELD)
    statistics = benchmark.statistics(task, items, trials[0].evidence)
    for trial in trials[1:]:
        statistics.pool(benchmark.statistics(task, items, trial.evidence))
    return statistics


def _task(
    benchmark: Benchmark,
    task: str,
    items: Sequence[Item],
    trials: Sequence[Standing],
    statistics: Statistics,
) -> tuple[dict[str, Any], Mapping[str, Estimate]]:
    usable = statistics.groups and not statistics.unscored
    scores: Mapping[str, Estimate] = estimate(statistics, task) if usable else {}
    total = None if statistics.no_total else scores.get("score")
    low, high = (None, None) if total is None else interval(total)
    reason = statistics.unscored or statistics.no_total or "no reply can be scored"
    remarks: Counter[str] = Counter()
    removed: Counter[str] = Counter()
    flags = {"refused": 0, "cut_off": 0}
    for line in filter(None, (t.evidence.replies.get(item.key) for t in trials for item in items)):
        for note in line.output.get("notes", ()):
            remarks[note] += 1
        removed.update(line.output.get("removed", ()))
        flags["refused"] += line.status == "refused"
        flags["cut_off"] += bool(line.output.get("cut_off"))
    if benchmark.scores_raw and trials[0].evidence.imported:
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


def _judges(run: Run, trials: Sequence[Standing]) -> list[str]:
    latest = {role: record for role, record in run.manifest.assessors.items() if record.judge}
    remarks = Counter(
        f"The {role} judge: {note}"
        for trial in trials
        for role in latest
        for line in trial.evidence.verdicts.get(role, {}).values()
        for note in line.output.get("notes", ())
    )
    notes = [f"{text} ({n} replies)." for text, n in remarks.items()]
    for role, record in latest.items():
        if count := run.judged_whole(record):
            notes.append(
                f"The {role} judge saw {count} of the replies whole, with what is now removed. To "
                f"judge them again, delete the run's verdicts/{record.folder} and run `avdialog "
                "judge` with its --judge."
            )
    used = {record.folder for record in latest.values()}
    earlier = ((role, record) for role, record in run.judges() if record.folder not in used)
    if others := [f"{origins.named(r.label, r.answers)} ({role})" for role, r in earlier]:
        notes.append(f"Also judged by {', '.join(others)}. `report --judge NAME` uses those.")
    return notes


def _notes(run: Run, trials: Sequence[Standing], failed_as_wrong: bool) -> list[str]:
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
    if any(trial.evidence.left_out for trial in trials):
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
