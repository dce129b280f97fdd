"""`avdialog run`, step by step: plan, resume, ask the model, assess its replies, score."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.paths import Location
from avdialog.base.signals import stop_signals
from avdialog.engine.assessment import Assessment, closing_assessors, prepare_assessors
from avdialog.engine.inference import (
    ask_as_follower,
    ask_model,
    check_model,
    refuse_other_weights,
)
from avdialog.engine.plan import RunConfig, RunPlan, plan_run
from avdialog.engine.processes import ASK, ASSESS, Launch, follow, lead
from avdialog.engine.report import finish_run
from avdialog.engine.resume import start_or_resume
from avdialog.models.http.throttle import shared_rates
from avdialog.models.in_memory import borrowed, resolve_model
from avdialog.reports.report import Report, make_report
from avdialog.reports.result import EvalResult
from avdialog.reports.run_media import refuse_other_media
from avdialog.runs.folder import Run, lock_run
from avdialog.runs.shards import Follower, Shard, check_no_stale_workers


def run(
    benchmark: Location,
    model: Any,
    out: Location,
    *,
    data: Location | None = None,
    judge: Location | None = None,
    user: Location | None = None,
    voice: Location | None = None,
    tasks: str | Sequence[str] | None = None,
    only: str | Sequence[str] | None = None,
    limit: int | None = None,
    repeats: int | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    cache: bool = False,
    dry_run: bool = False,
    drop: str | None = None,
    rules: str | None = None,
    prompts: Location | None = None,
    paper: bool = False,
    settings: Mapping[str, Any] | None = None,
    distributed: bool = False,
    processor: Any = None,
    model_settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Ask `model` every item, keep the replies in the folder `out`, and return their scores.

    The arguments are those of `avdialog run`, with `settings` for `--set`. Calling it again
    resumes. Bad input raises `InputError`; a failed item only makes the report incomplete.
    Ctrl-C and SIGTERM have their usual effect once the replies in flight are kept.

    `model` is a spec or a model file, or a model in memory: a function, a `TurnModel`, a
    `DuplexModel`, or a transformers model with its `processor`, which may also come as a pair.
    `model_settings` holds what its model file would. It is left as it was found.

    With `distributed`, the processes of an Accelerate or torchrun launch share the work. Each
    must make the call, and all but the first get an empty dict.
    """
    given = resolve_model(model, processor, model_settings)
    config = RunConfig(
        benchmark=benchmark,
        model=given,
        out=out,
        data=data,
        judge=judge,
        user=user,
        voice=voice,
        tasks=tasks,
        only=only,
        limit=limit,
        repeats=repeats,
        concurrency=concurrency,
        max_cost=max_cost,
        cache=cache,
        dry_run=dry_run,
        drop=drop,
        rules=rules,
        prompts=prompts,
        paper=paper,
        settings=settings,
    )
    shard = Shard.from_launcher() if distributed else Shard()
    if dry_run:
        from avdialog.engine.dry_run import estimate_run

        with borrowed(given):
            plan = plan_run(config, shard)
            return {} if shard.index else estimate_run(plan, open_planned_run(plan))
    folder = config.required_folder()
    with stop_signals(), shared_rates(shard.count), borrowed(given):
        if shard.index:
            with Follower(folder, shard) as follower:
                follow_run(plan_run(config, shard), follower)
            return Report()
        # Before any slow work, so that the others know that there is a process to wait for.
        with lead(folder, shard) as launch:
            return make_report(run_sync(lead_run(plan_run(config, shard), launch)))


def follow_run(plan: RunPlan, follower: Follower) -> None:
    """Carry out this process's share of a plan that the first process leads."""
    assess = partial(_assessment(plan).follow, shard=plan.shard)
    steps = {ASK: partial(ask_as_follower, plan), ASSESS: assess}
    follow(follower, plan.shard, plan.folder, steps)


async def lead_run(plan: RunPlan, launch: Launch, *, has_weights: bool = True) -> EvalResult:
    """Carry out a plan, as the only process or as the first of several.

    Without `has_weights`, a run that has all its replies is not checked against its model.
    """
    benchmark, assessors = plan.benchmark, plan.assessors
    async with closing_assessors(assessors):
        await benchmark.check_ready(plan.dataset, assessors)
        with lock_run(plan.folder):
            check_no_stale_workers(plan.folder, launch.leader)
            run = open_planned_run(plan)
            unasked = {job.item.task for job in plan.jobs.unfinished(run.replies)}
            await prepare_assessors(benchmark, run, assessors, unasked)
            if has_weights and not unasked:
                refuse_other_weights(plan, run)
            asking_stopped = await ask_model(plan, run, launch)
            assessing_stopped = await _assessment(plan).lead(run, launch)
    return finish_run(benchmark, run, stopped=assessing_stopped or asking_stopped)


async def check_run(plan: RunPlan) -> None:
    """Raise the `InputError` with which a run would stop before it asks. Nothing is written."""
    benchmark, assessors = plan.benchmark, plan.assessors
    async with closing_assessors(assessors):
        await benchmark.check_ready(plan.dataset, assessors)
        run = open_planned_run(plan)
        await prepare_assessors(benchmark, run, assessors, plan.items)
        await check_model(plan, run)


def _assessment(plan: RunPlan) -> Assessment:
    files, concurrency = plan.dataset.files, plan.config.concurrency
    return Assessment(
        plan.benchmark, plan.assessors, files, concurrency, plan.cost_limit, plan.jobs.items
    )


def open_planned_run(plan: RunPlan) -> Run:
    """Return a new run, or the stored one if it agrees with the plan. Nothing is written yet."""
    keep_judge = not plan.config.judge
    run = start_or_resume(
        plan.benchmark, plan.folder, plan.manifest, plan.items, keep_judge, plan.dataset
    )
    refuse_other_media(plan.benchmark, run, plan.dataset)
    return run
