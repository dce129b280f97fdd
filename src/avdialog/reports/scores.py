"""Scoring a run. This needs no model, media or network."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.breakdowns import breakdowns
from avdialog.benchmarks.task import Task
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.data.items import Item, by_task
from avdialog.models.base import MEDIA_IGNORED
from avdialog.reports import signature
from avdialog.reports.contradictions import contradicted_scores, mark_notes
from avdialog.reports.result import EvalResult, Score, TaskResult, usage_by_party
from avdialog.reports.trials import TrialStatus, trial_statuses
from avdialog.runs.folder import Run
from avdialog.scoring.replies import REMOVALS
from avdialog.scoring.statistics import Estimate, Statistics, bootstrap_scores, score_name

WITHHELD = "the answers are withheld from this copy of the data"
_FAILURES_LISTED = 10


def score_run(
    benchmark: Benchmark,
    run: Run,
    *,
    failed_as_wrong: bool = False,
    stopped: str | None = None,
    brief: bool = False,
) -> EvalResult:
    """Score a run's stored replies and verdicts.

    `stopped` is why the calling command ended early. A `brief` result has no `details`, and ignores
    the arms, which only they use.
    """
    manifest = run.manifest
    trials, arms = trial_statuses(benchmark, run, failed_as_wrong, with_arms=not brief)
    trials_and_arms = [*trials, *arms]
    run.record_answering_models()
    items = by_task(run.items)
    labelled = {task: some for task, some in items.items() if all(item.hidden for item in some)}
    inputs = ScoringInputs(manifest, labelled, [trial.outputs for trial in trials])
    as_written = benchmark.bound_format.scores_as_written() and trials[0].outputs.saved
    tasks: dict[str, TaskResult] = {}
    estimates: dict[str, Estimate] = {}
    statistics: dict[str, Statistics] = {}
    for task in (task for task in benchmark.task_names if task in items):
        statistics[task] = (
            pooled_statistics(benchmark.get_task(task), items[task], inputs.trials)
            if task in labelled
            else Statistics(dict, unscored=WITHHELD)
        )
        tasks[task], scores = _score_task(
            benchmark, task, items[task], trials, statistics[task], as_written
        )
        if not tasks[task].left_out:
            estimates |= {score_name(task, part): each for part, each in scores.items()}

    summary = benchmark.summarise(estimates, inputs)
    judge_notes = _judge_notes(run, trials)
    task_notes = [note for task in tasks.values() for note in task.notes]
    if any(MEDIA_IGNORED in note for note in (*judge_notes, *task_notes)):
        signature.note_earlier_ignored(benchmark, run, trials)

    complete = not any(trial.outputs.left_out for trial in trials_and_arms)
    usage = usage_by_party(run)
    notes = []
    if stopped and not complete:
        notes.append(f"Stopped early: {stopped.rstrip('.')}.")
    if "model" in usage and usage["model"].cached >= usage["model"].replies:
        notes.append("The model was asked nothing: every reply came from the cache.")
    notes += [*signature.provenance_warnings(manifest), *signature.set_aside_notes(run)]
    stored, now = manifest.benchmark_file, benchmark.source_file
    if stored and now and stored.digest != now.digest:
        notes.append(f"These scores are by another version of {stored.name} than the run's own.")
    notes += [*manifest.data.source.notes, *benchmark.cautions(manifest)]
    notes += benchmark.usage_hints(manifest)
    notes += [*judge_notes, *_run_notes(run, trials_and_arms, failed_as_wrong)]
    has_failures = any(trial.failed for trial in trials_and_arms)
    details = {} if brief else benchmark.details(inputs) | breakdowns(benchmark, inputs, statistics)
    result = EvalResult(
        signature=signature.make_signature(benchmark, manifest, failed_as_wrong and has_failures),
        complete=complete,
        tasks=tasks,
        aggregates={n: None if each is None else Score.of(each) for n, each in summary.items()},
        details=details,
        model=signature.full_label(manifest.model.label, manifest.answers),
        answered_by=signature.answered_by(manifest),
        usage=usage,
        notes=notes,
        paper=benchmark.beside_paper(manifest),
        benchmark=benchmark,
        run=run,
        inputs=inputs,
        trials=trials,
        statistics=statistics,
        estimates=estimates | {n: s for n, s in summary.items() if isinstance(s, np.ndarray)},
        scored_as_written=as_written,
        stopped=stopped,
    )
    marked = contradicted_scores(benchmark, inputs, lambda name: bool(result.score(name)))
    return replace(result, contradicted=marked, notes=[*mark_notes(marked), *notes])


def pooled_statistics(
    task: Task, items: Sequence[Item], trials: Iterable[TrialOutputs]
) -> Statistics:
    """Return a task's statistics of `items`, with the trials pooled."""
    pooled, *rest = (task.statistics(items, outputs) for outputs in trials)
    for statistics in rest:
        pooled.pool(statistics)
    return pooled


def _score_task(
    benchmark: Benchmark,
    task: str,
    items: Sequence[Item],
    trials: Sequence[TrialStatus],
    statistics: Statistics,
    as_written: bool,
) -> tuple[TaskResult, Mapping[str, Estimate]]:
    """Return a task's result, and the bootstrap estimates of its score and parts."""
    usable = statistics.groups and not statistics.unscored
    scores: Mapping[str, Estimate] = bootstrap_scores(statistics, task) if usable else {}
    total = None if statistics.no_total else scores.get("score")
    reason = statistics.unscored or statistics.no_total or "no reply can be scored"
    remarks: Counter[str] = Counter()
    removed: Counter[str] = Counter()
    refused = cut_off = 0
    # One at a time, since a stored reply is several times larger once it is unpacked.
    for reply in filter(None, (t.outputs.replies.get(item.key) for t in trials for item in items)):
        remarks.update(reply.output.get("notes", ()))
        removed.update(() if as_written else reply.output.get("removed", ()))
        refused += reply.status == "refused"
        cut_off += bool(reply.output.get("cut_off"))
    for kind, what in REMOVALS.items():
        if removed[kind]:
            verb = "were" if kind == "turns" else "was"
            remarks[f"{what} {verb} removed before scoring"] = removed[kind]
    asked = len(items) * len(trials)
    score = None if total is None else Score.of(total)
    parts = {name: float(values[0]) for name, values in scores.items() if name != "score"}
    shown = {**parts, **statistics.counts, "overall": score.value if score else None}
    result = TaskResult(
        score=score,
        reason=None if score else reason,
        parts=parts,
        columns={name: shown.get(name) for name in benchmark.display.columns},
        items=len(items),
        failed=_count(items, (trial.failed for trial in trials)),
        pending=_count(items, (trial.pending for trial in trials)),
        left_out=_count(items, (trial.outputs.left_out for trial in trials)),
        scored=len(statistics.groups) if scores else 0,
        refused=refused,
        cut_off=cut_off,
        removed={kind: removed[kind] for kind in REMOVALS},
        counts=dict(statistics.counts),
        notes=[*statistics.notes, *(f"{text} ({n} of {asked})" for text, n in remarks.items())],
    )
    return result, {n: s for n, s in scores.items() if n != "score" or total is not None}


def _count(items: Sequence[Item], among: Iterable[Collection[str]]) -> int:
    return sum(item.key in keys for keys in among if keys for item in items)


def _judge_notes(run: Run, trials: Sequence[TrialStatus]) -> list[str]:
    latest = {role: record for role, record in run.manifest.assessors.items() if record.judge}
    remarks = Counter(
        f"The {role} judge: {note}"
        for trial in trials
        for role in latest
        for verdict in trial.outputs.verdicts.get(role, {}).values()
        for note in verdict.output.get("notes", ())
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
    if others := [f"{signature.full_label(r.label, r.answers)} ({role})" for role, r in earlier]:
        notes.append(f"Also judged by {', '.join(others)}. `report --judge NAME` uses those.")
    return notes


def _run_notes(run: Run, trials: Sequence[TrialStatus], failed_as_wrong: bool) -> list[str]:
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
        command = "the command, with its --judge," if judged else "the command"
        pending = sum(len(trial.pending) for trial in trials)
        notes.append(
            f"Incomplete: {len(failures)} failed and {pending} not done yet. They are left out of "
            f"the scores. Repeat {command} to do them."
        )
    notes += failures[:_FAILURES_LISTED]
    if len(failures) > _FAILURES_LISTED:
        notes.append(f"{len(failures) - _FAILURES_LISTED} more failures are in the journals.")
    return notes
