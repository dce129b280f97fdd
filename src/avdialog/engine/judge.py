"""`judge`: a stored run's replies, judged again. The model is not asked, or even loaded."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog.loader import Tasks, task_names
from avdialog.data.items import by_task, first_groups
from avdialog.engine.resume import assess_run, make_judge, ready_assessors, stored_run
from avdialog.judging.assessor import judges_of
from avdialog.models.cost import CostLimit
from avdialog.reports.report import Report, make_report
from avdialog.reports.run_media import files_to_judge
from avdialog.reports.scores import score_run
from avdialog.runs.folder import Run, lock_run, read_manifest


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
) -> Report:
    """Have `judge` rate a run's replies, and return the scores by its verdicts.

    The arguments are those of `avdialog judge`. Earlier judges' verdicts are kept.
    """
    folder = Path(run).expanduser()
    manifest = read_manifest(folder)
    benchmark = judging_benchmark(manifest.benchmark, manifest.settings, settings)
    chosen = task_names(benchmark, tasks)

    async def launch() -> tuple[Run, str | None]:
        async with AsyncExitStack() as stack:
            stack.enter_context(lock_run(folder))
            state = stored_run(folder)
            items = by_task(state.items)
            assessors = benchmark.assessors(make_judge(judge), items)
            for assessor in assessors:
                stack.push_async_callback(assessor.close)
            if not assessors or (judge and not judges_of(assessors)):
                raise InputError(
                    f"{run} has nothing to judge: its tasks are {', '.join(items)}.",
                    "use `avdialog report`.",
                )
            cost_limit = CostLimit(max_cost, judges_of(assessors))
            if judge:  # it takes the place of the earlier ones, in every role
                latest = state.manifest.assessors.items()
                state.manifest.assessors = {role: each for role, each in latest if not each.judge}
            await ready_assessors(benchmark, state, assessors)
            state.manifest.settings = benchmark.settings.model_dump(mode="json")
            state.save_manifest()
            files = files_to_judge(benchmark, state, data)
            selected = [
                item
                for task, some in items.items()
                if task in chosen or not chosen
                for item in first_groups(some, limit)
            ]
            return state, await assess_run(
                benchmark, state, assessors, files, concurrency, cost_limit, selected
            )

    state, stopped = run_sync(launch())
    return make_report(score_run(benchmark, state, stopped=stopped))


def judging_benchmark(
    name: str, stored: Mapping[str, Any], changed: Mapping[str, Any] | None
) -> Benchmark:
    benchmark = make_benchmark(name, {**stored, **(changed or {})})
    if fixed := sorted(set(changed or ()) - benchmark.assessing):
        raise InputError(
            f'"{fixed[0]}" is a setting of the run, not of its judging.',
            f"set only {', '.join(sorted(benchmark.assessing))}.",
        )
    return benchmark
