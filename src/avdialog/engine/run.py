"""`avdialog run`, from its arguments to its scores."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog.loader import open_data, pending_fetch, task_names
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item, first_groups, sort_by_group
from avdialog.engine.inference import InferenceRunner, RunPlan, asker
from avdialog.engine.preflight import preflight
from avdialog.engine.resume import (
    as_in_run,
    assess_run,
    make_judge,
    new_manifest,
    ready_assessors,
    refuse_changes,
    start_or_resume,
)
from avdialog.judging.assessor import Assessor, judges_of
from avdialog.models.base import DROPS
from avdialog.models.cost import CostLimit, divide_rate_limits
from avdialog.models.registry import read_settings
from avdialog.models.settings import (
    HFSettings,
    ModelSettings,
    PythonSettings,
    RemoteSettings,
)
from avdialog.reports.report import Report, make_report
from avdialog.reports.run_media import refuse_other_media
from avdialog.reports.scores import score_run
from avdialog.runs.folder import Run, is_run, lock_run, read_manifest
from avdialog.runs.journal import EMOTION, USER, Jobs, repeat_variants
from avdialog.runs.manifest import Manifest, ModelRecord, manifest_changes
from avdialog.runs.shards import Leader, Shard, check_no_stale_workers, join_leader

#: Who is paid while the model is being asked.
_ASKED = ("model", USER, EMOTION)


# One process's part in a run: leading it, or following the process that does.


@dataclass(frozen=True)
class Launch:
    plan: RunPlan
    folder: Path
    manifest: Manifest
    selected: Mapping[str, list[Item]]
    assessors: Sequence[Assessor]
    keep_judge: bool
    cost_limit: CostLimit
    shard: Shard

    def resumed(self) -> Run:
        state = start_or_resume(
            self.plan.benchmark,
            self.folder,
            self.manifest,
            self.selected,
            keep_judge=self.keep_judge,
        )
        refuse_other_media(self.plan.benchmark, state, self.plan.dataset)
        return state

    async def lead(self) -> Report:
        plan, benchmark, assessors = self.plan, self.plan.benchmark, self.assessors
        async with AsyncExitStack() as stack:
            for assessor in assessors:
                stack.push_async_callback(assessor.close)
            await benchmark.check_ready(plan.dataset, assessors)
            stack.enter_context(lock_run(self.folder))
            check_no_stale_workers(self.folder)
            state = self.resumed()
            asking = {job.item.task for job in plan.jobs.unfinished(state.replies)}
            await ready_assessors(benchmark, state, assessors, asking=asking)
            if not asking:
                _refuse_other_weights(state, plan.settings)
                print_status(f"The model is asked nothing: {self.folder} has all its replies.")
            leader = None
            if self.shard.count > 1:
                state.save()
                leader = stack.enter_context(Leader(self.folder))
            stopped = None
            if asking:
                stopped = await self._ask_all(state, leader)
                state.save_manifest()
            else:
                state.save()
                await self._wait_for_others(leader)
            files, items = plan.dataset.files, plan.jobs.items
            cut_short = await assess_run(
                benchmark, state, assessors, files, plan.concurrency, self.cost_limit, items
            )
        return make_report(score_run(benchmark, state, stopped=cut_short or stopped))

    async def follow(self) -> dict[str, Any]:
        with join_leader(self.folder, self.shard) as admitted:
            try:
                if admitted:
                    await self._ask_as_follower(Run.open(self.folder))
            except InputError as error:
                # A launcher kills every process once one fails, with their requests in flight.
                print_status(f"process {self.shard.index} leaves its share to process 0: {error}")
        return {}

    async def _ask_as_follower(self, state: Run) -> None:
        refuse_changes(state, manifest_changes(state.manifest, self.manifest))
        if any(self._share(self.shard.index).unfinished(state.replies)):
            async with asker(self.plan, state) as asking:
                await self._ask_own(asking)

    async def _ask_all(self, state: Run, leader: Leader | None) -> str | None:
        async with asker(self.plan, state) as asking:
            state.save()
            set_aside = len(state.replies.set_aside)
            try:
                stopped = await self._ask_own(asking)
            except InputError as error:
                if leader:
                    print_status(f"process 0 stops once the others have: {error}")
                    await self._wait_for_others(leader)
                raise
            if leader is None:
                return stopped
            await self._wait_for_others(leader)
            state.replies.reload()
            if len(state.replies.set_aside) > set_aside:  # another process met another model
                raise state.replies.stop_error()
            if stopped and self.cost_limit.max_cost is None:
                return stopped
            # What is left by a process that died, or whose share of the money ran out.
            left = list(self.plan.jobs.untried(state.replies))
            budget = self.cost_limit.budget(state, _ASKED)
            return await asking.ask(left.__iter__, "Asking the rest", budget)

    async def _wait_for_others(self, leader: Leader | None) -> None:
        for index in range(1, self.shard.count):
            if leader and not await leader.wait_for(index):
                print_status(f"warning: process {index} never started.")

    async def _ask_own(self, asking: InferenceRunner) -> str | None:
        index, count = self.shard.index, self.shard.count
        title = f"Asking (process {index} of {count})" if count > 1 else "Asking"
        budget = self.cost_limit.budget(asking.run, _ASKED, count)
        return await asking.ask(self._share(index).__iter__, title, budget)

    def _share(self, index: int) -> Jobs:
        return replace(
            self.plan.jobs, items=Shard(index, self.shard.count).of(self.plan.jobs.items)
        )


def _refuse_other_weights(state: Run, settings: ModelSettings) -> None:
    """A finished run opens no model, and must still not pass off old replies as new weights'."""
    facts = state.manifest.model.facts
    for stage in settings.turn_models:
        old = facts.get("answer" if stage is settings.answering else "see", facts).get("revision")
        if old and (new := _revision(stage)) and old != new:
            refuse_changes(state, [f"the weights' revision was {old}, now {new}"])


def _revision(settings: ModelSettings) -> str | None:
    if isinstance(settings, HFSettings):
        from avdialog.models.hf.sources import revision

        return revision(settings)
    if isinstance(settings, PythonSettings):
        from avdialog.models.python.factory import make_object, stated_revision

        return stated_revision(make_object(settings, streams=True)) or "not stated"
    return None


# `run`: put a benchmark to a model, alone or as one of several processes.


def run(
    benchmark: str,
    model: Location,
    out: Location,
    *,
    data: Location | None = None,
    judge: Location | None = None,
    user: Location | None = None,
    tasks: str | Sequence[str] | None = None,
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
) -> dict[str, Any]:
    """Ask `model` every item, keep the replies in the folder `out`, and return their scores.

    The arguments are those of `avdialog run`, with `settings` for `--set`. Calling it again
    resumes. Bad input raises `InputError`; a failed item only makes the report incomplete.

    With `distributed`, the processes of an Accelerate or torchrun launch share the work. Each
    must make the call, and all but the first get an empty dict.
    """
    for name, value in (("limit", limit), ("repeats", repeats), ("concurrency", concurrency)):
        if value is not None and value < 1:
            raise InputError(f"--{name} is {value}.", "make it 1 or more.")
    if drop is not None and drop not in DROPS:
        raise unknown_name_error("kind to drop", drop, DROPS)
    shard = Shard.from_launcher() if distributed else Shard()
    flags = {"rules": rules, "prompts": prompts and os.fspath(prompts), "paper": paper or None}
    bench = make_benchmark(benchmark, settings, user=user and os.fspath(user), **flags)
    chosen = read_settings(model).overridden(bench.model_overrides())
    judging = make_judge(judge, cache=cache)
    if isinstance(chosen.answering, RemoteSettings):
        # It spends a tenth of a second reading certificates, which can pass while data is read.
        Thread(target=import_module, args=["aiohttp"]).start()
    wording = bench.prompts()
    if not (data := data or bench.open_suite):
        raise InputError(f"{benchmark} has no open suite.", "give --data.")
    folder, fetched = Path(out).expanduser(), pending_fetch(bench, data)
    # A finished run needs no server, so a stored one is checked only once it is known to have work.
    if fetched and not (dry_run or is_run(folder)):
        preflight(bench, task_names(bench, tasks), judging, chosen)
    dataset = as_in_run(open_data(bench, data, tasks), out)
    record = ModelRecord(label=chosen.label, settings={**chosen.identity(), "drop": drop})
    manifest = new_manifest(bench, data, dataset, record, wording)
    manifest.repeats = repeats = repeats or (read_manifest(folder).repeats if is_run(folder) else 1)
    selected = _selection(bench, dataset, limit)
    manifest.conditions = bench.conditions({task: dataset.tasks[task] for task in selected})
    assessors = bench.assessors(judging, selected)
    cost_limit = CostLimit(
        max_cost, {"model": chosen, **bench.parties(selected), **judges_of(assessors)}
    )
    asked = [i for items in selected.values() for i in sort_by_group(items) if bench.is_asked(i)]
    jobs, share = (
        Jobs(asked, repeat_variants(repeats), bench.arms(asked)),
        divide_rate_limits(chosen, shard.count),
    )
    protocols = {task: bench.protocol(task) for task in selected}
    plan = RunPlan(bench, dataset, jobs, share, concurrency, cache, drop, protocols)
    launch = Launch(plan, folder, manifest, selected, assessors, not judge, cost_limit, shard)
    if dry_run:
        from avdialog.engine.dry_run import preview

        if shard.index:
            return {}
        return preview(plan, launch.resumed(), assessors, cost_limit.parties, fetched)
    return run_sync(launch.follow() if shard.index else launch.lead())


def _selection(benchmark: Benchmark, dataset: Dataset, limit: int | None) -> dict[str, list[Item]]:
    runnable = {task: benchmark.select(task, items) for task, items in dataset.tasks.items()}
    if not any(runnable.values()):
        raise InputError("these settings leave no item to run.", "choose other tasks or settings.")
    return {task: first_groups(items, limit) for task, items in runnable.items() if items}
