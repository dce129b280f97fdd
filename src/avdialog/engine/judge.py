"""`avdialog judge`: judging a stored run again. The model is not asked, or even loaded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.signals import stop_signals
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import benchmark_of_run, make_benchmark
from avdialog.catalog.loader import Tasks, task_names
from avdialog.data.items import by_task, first_groups
from avdialog.engine.assessment import (
    Assessment,
    assessing_cost_limit,
    closing_assessors,
    prepare_assessors,
)
from avdialog.engine.plan import RunConfig
from avdialog.engine.processes import ASSESS, Launch, follow, lead
from avdialog.engine.report import finish_run
from avdialog.engine.resume import open_stored_run
from avdialog.judging.judge import judge_models
from avdialog.models.http.throttle import shared_rates
from avdialog.reports.report import make_report
from avdialog.reports.run_media import files_to_judge
from avdialog.runs.folder import Run, lock_run, read_manifest
from avdialog.runs.shards import Follower, Shard, check_no_stale_workers


def judge(
    run: Location,
    judge: Location | None = None,
    *,
    data: Location | None = None,
    tasks: Tasks = None,
    limit: int | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    settings: Mapping[str, Any] | None = None,
    benchmark: Location | None = None,
    distributed: bool = False,
) -> dict[str, Any]:
    """Have `judge` rate a run's replies, and return the scores by its verdicts.

    The arguments are those of `avdialog judge`. Earlier judges' verdicts are kept. With
    `distributed`, the processes of a launch share the work, and all but the first get `{}`.
    """
    config = RunConfig(
        out=run,
        judge=judge,
        data=data,
        tasks=tasks,
        limit=limit,
        concurrency=concurrency,
        max_cost=max_cost,
    )
    folder = Path(run).expanduser()
    manifest = read_manifest(folder)
    bench = judging_benchmark(benchmark_of_run(manifest, benchmark), manifest.settings, settings)
    shard = Shard.from_launcher() if distributed else Shard()
    with stop_signals(), shared_rates(shard.count):
        if shard.index:

            async def own_share(stored: Run) -> None:
                await _assessment(bench, stored, config).follow(stored, shard)

            with Follower(folder, shard) as follower:
                follow(follower, shard, folder, {ASSESS: own_share})
            return {}
        with lead(folder, shard) as launch:
            with lock_run(folder):
                check_no_stale_workers(folder, launch.leader)
                stored = open_stored_run(bench, folder)
                stopped = run_sync(_judge_again(bench, stored, config, launch))
            return make_report(finish_run(bench, stored, stopped))


def judging_benchmark(
    kind: type[Benchmark], stored: Mapping[str, Any], changed: Mapping[str, Any] | None
) -> Benchmark:
    """Create a benchmark with a run's settings. Only those of verdicts may be `changed`."""
    benchmark = make_benchmark(kind, {**stored, **(changed or {})})
    allowed = kind.Settings.deciding_only("verdicts")
    if fixed := sorted(set(changed or ()) - allowed):
        raise InputError(
            f'"{fixed[0]}" is a setting of the run, not of its judging.',
            f"set only {', '.join(sorted(allowed))}." if allowed else "leave it out.",
        )
    return benchmark


def _assessment(benchmark: Benchmark, run: Run, config: RunConfig) -> Assessment:
    chosen, items = task_names(benchmark, config.tasks), by_task(run.items)
    assessors = benchmark.assessors(config.make_judge(), items)
    if not assessors or (config.judge and not judge_models(assessors)):
        raise InputError(
            f"{config.out} has nothing to judge: its tasks are {', '.join(items)}.",
            "use `avdialog report`.",
        )
    cost_limit = assessing_cost_limit(config.max_cost, benchmark, assessors)
    selected = [
        item
        for task, some in items.items()
        if task in chosen or not chosen
        for item in first_groups(some, config.limit)
    ]
    files = files_to_judge(benchmark, run, config.data)
    return Assessment(benchmark, assessors, files, config.concurrency, cost_limit, selected)


async def _judge_again(
    benchmark: Benchmark, run: Run, config: RunConfig, launch: Launch
) -> str | None:
    """Get the verdicts that a run lacks, and return why that stopped, if it did so early."""
    assessment, manifest = _assessment(benchmark, run, config), run.manifest
    if config.judge:  # it takes the place of the earlier ones, in every role
        manifest.assessors = {role: a for role, a in manifest.assessors.items() if not a.judge}
    async with closing_assessors(assessment.assessors):
        await prepare_assessors(benchmark, run, assessment.assessors)
        manifest.settings = benchmark.settings.model_dump(mode="json")
        manifest.benchmark_file = benchmark.source_file
        run.save_manifest()
        return await assessment.lead(run, launch)
