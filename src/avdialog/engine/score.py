"""Scoring replies that were made elsewhere, and stored runs."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import Location, cache_dir
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark, Predictions
from avdialog.benchmarks.predictions import part_of
from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog.loader import files_of_run, open_data, pending_fetch, task_names
from avdialog.data.dataset import Dataset
from avdialog.engine.preflight import preflight
from avdialog.engine.resume import (
    as_in_run,
    assess_run,
    make_judge,
    new_manifest,
    ready_assessors,
    refuse_changes,
    start_or_resume,
    stored_run,
)
from avdialog.models.registry import read_settings
from avdialog.reports.report import Report, make_report
from avdialog.reports.result import EvalResult
from avdialog.reports.scores import score_run
from avdialog.runs.folder import Run, is_run, lock_run
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import AssessorRecord, ModelRecord
from avdialog.runs.replies import clean_record


def score(
    benchmark: str,
    data: Location,
    predictions: Location,
    *,
    judge: Location | None = None,
    out: Location | None = None,
    tasks: str | Sequence[str] | None = None,
    concurrency: int | None = None,
    rules: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """Score the replies in `predictions`. The arguments are those of `avdialog score`.

    Verdicts are kept in the run `out`, or else in the cache, so that none is paid for twice.
    """
    bench = make_benchmark(benchmark, settings, rules=rules)
    if pending_fetch(bench, data) and not (out and is_run(Path(out).expanduser())):
        preflight(bench, task_names(bench, tasks), make_judge(judge))
    dataset = as_in_run(open_data(bench, data, tasks, media=False), out)
    if tasks:  # so that replies to the other tasks are known, and passed over
        dataset = part_of(lambda: open_data(bench, data, None, media=False), dataset)
    if dataset.withheld:
        raise InputError(f"{data} has its answers withheld.", "score with the full copy.")
    path = Path(predictions).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.", "check --predictions.")
    replies = bench.read_predictions(path, dataset)
    if not replies.lines:
        raise InputError(f"{path} holds no reply to these items.", "check --data and --tasks.")
    if not tasks:
        dataset = _without_idle_tasks(bench, dataset, replies)
    named = path.resolve().parent if path.name == "tasks" else path.resolve()
    result = score_replies(
        bench, dataset, replies, named.name, data, judge=judge, out=out, concurrency=concurrency
    )
    return make_report(result)


def _without_idle_tasks(benchmark: Benchmark, dataset: Dataset, replies: Predictions) -> Dataset:
    """Drop unanswered tasks that only a side experiment runs. Their fingerprints stay."""
    answered = {line.key for line in replies.lines}
    tasks = {
        task: items
        for task, items in dataset.tasks.items()
        if benchmark.covered(task, items, {}) or any(item.key in answered for item in items)
    }
    return replace(dataset, tasks=tasks)


def score_replies(
    benchmark: Benchmark,
    dataset: Dataset,
    replies: Predictions,
    label: str,
    location: Location,
    *,
    judge: Location | None = None,
    out: Location | None = None,
    concurrency: int | None = None,
) -> EvalResult:
    """Store replies that were made elsewhere as a run, have them judged, and score them."""
    if idle := sorted(benchmark.settings.model_fields_set & benchmark.asking):
        raise InputError(f'"{idle[0]}" cannot change replies that are made.', "leave it out.")
    model = ModelRecord(label=label, settings={"model": "replies made elsewhere"}, imported=True)
    manifest = new_manifest(benchmark, location, dataset, model, None)
    manifest.conditions = dict(replies.conditions)
    assessors = benchmark.assessors(make_judge(judge), dataset.tasks)
    folder = Path(out).expanduser() if out else None
    lines = benchmark.own_answers(replies.lines, dataset.items)

    async def launch() -> Run:
        async with AsyncExitStack() as stack:
            for assessor in assessors:
                stack.push_async_callback(assessor.close)
            if folder:
                stack.enter_context(lock_run(folder))
            state = start_or_resume(
                benchmark, folder, manifest, dataset.tasks, keep_judge=not judge
            )
            if assessors and not folder:
                contents = [dict(dataset.fingerprints), [[line.key, line.output] for line in lines]]
                state.verdicts_folder = cache_dir() / "verdicts" / digest(contents)
                # The same code may load other weights, and says which only once it is loaded.
                state.in_memory_roles = {
                    a.role for a in assessors if '"python:' in json.dumps(a.settings)
                }
            _refuse_other_replies(state, dataset, [*replies.lines, *lines])
            state.save()
            state.audio.adopt(replies.audio)
            state.replies.add(
                line for line in lines if not state.replies.done(line.key, line.variant)
            )
            state.replies.close()
            await ready_assessors(benchmark, state, assessors)
            state.save_manifest()
            files = files_of_run(benchmark, manifest)
            await assess_run(benchmark, state, assessors, files, concurrency)
            return state

    return score_run(benchmark, run_sync(launch()))


def _refuse_other_replies(state: Run, dataset: Dataset, lines: Sequence[JournalRecord]) -> None:
    """Raise if a stored reply has changed, since the stored verdicts are about it.

    `lines` has each reply as it was written, which is how 0.1.0 stored it, and as it is scored.
    """
    given = defaultdict(list)
    for line in (line for line in lines if not line.variant):
        given[line.key].append(clean_record(line))
    for item in dataset.items:
        stored = state.replies.get(item.key)
        if stored and stored not in given[item.key]:
            refuse_changes(state, [f"the predictions differ, first at {item.key}"])


def report(
    run: Location,
    *,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
) -> Report:
    """Return a stored run's scores, by its own rules and latest judge unless others are named."""
    return make_report(score_stored(run, rules=rules, judge=judge, failed_as_wrong=failed_as_wrong))


def score_stored(
    run: Location,
    *,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
) -> EvalResult:
    """Score the run in a folder. The arguments are those of `avdialog report`."""
    stored = stored_run(Path(run).expanduser())
    settings = stored.manifest.settings
    benchmark = make_benchmark(stored.manifest.benchmark, settings, rules=rules)
    if judge:
        latest, named = stored.manifest.assessors, find_judge(stored, judge)
        # A second judge beside it stays, as for acoustic criteria. One that it replaces goes.
        replaced = [latest[role].settings["judge"] for role in named if role in latest]
        kept = {role: r for role, r in latest.items() if r.settings.get("judge") not in replaced}
        stored.manifest.assessors = kept | named
    return score_run(benchmark, stored, failed_as_wrong=failed_as_wrong)


def find_judge(run: Run, name: str) -> dict[str, AssessorRecord]:
    """Find by role the stored judge whose spec, label or model file is `name`."""
    judges = run.judges()
    identity = read_settings(name).identity() if Path(name).expanduser().is_file() else None
    found: dict[str, AssessorRecord] = {}
    for role, record in judges:
        spec = record.label.rpartition("#")[0]
        if name in (record.label, spec) or identity == record.settings["judge"]:
            if role in found:
                raise InputError(
                    f'"{name}" has judged {run.folder} twice, with other settings or rubrics.',
                    f"name {found[role].label} or {record.label}.",
                )
            found[role] = record
    if not judges:
        raise InputError(f"{run.folder} has no judge's verdicts.", "run `avdialog judge` first.")
    if not found:
        raise unknown_name_error("judge", name, [record.label for _, record in judges])
    return found
