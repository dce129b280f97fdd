"""`run`: put a benchmark to a model, alone or as one of several processes."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from avdialog.api import Location
from avdialog.api.asking import Asker, Plan, asker
from avdialog.api.launch import assess_run, describe, ready_assessors, refuse_changes, start
from avdialog.api.opening import open_data
from avdialog.base.errors import InputError, unknown
from avdialog.base.progress import say
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.items import Item, first_groups, group_by_group
from avdialog.judging.judge import Judge
from avdialog.models.fitting import DROPS
from avdialog.models.settings import HFSettings, RemoteSettings, Settings
from avdialog.models.spec import read_settings
from avdialog.results.report import Report
from avdialog.results.scores import score_run
from avdialog.results.usage import spent
from avdialog.runs.budget import Budget
from avdialog.runs.folder import Run, is_run, locked
from avdialog.runs.jobs import Jobs, variants
from avdialog.runs.loop import run_to_end
from avdialog.runs.manifest import Manifest, ModelRecord, changes
from avdialog.runs.shards import Leader, Shard, following, refuse_stragglers


def run(
    benchmark: str,
    model: Location,
    out: Location,
    *,
    data: Location | None = None,
    judge: Location | None = None,
    tasks: str | Sequence[str] | None = None,
    limit: int | None = None,
    repeats: int = 1,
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
        raise unknown("kind to drop", drop, DROPS)
    shard = Shard.from_launcher() if distributed else Shard()
    flags = {"rules": rules, "prompts": prompts and os.fspath(prompts), "paper": paper or None}
    bench = make_benchmark(benchmark, settings, **flags)
    chosen = read_settings(model).overridden(bench.model_overrides())
    judging = Judge(read_settings(judge), cache=cache) if judge else None
    _check_prices(max_cost, [chosen, *([judging.settings] if judging else [])])
    if isinstance(chosen.answering, RemoteSettings):
        # It spends a tenth of a second reading certificates, which can pass while data is read.
        Thread(target=import_module, args=["aiohttp"]).start()
    wording = bench.prompts()
    data = data or bench.open_suite
    dataset = open_data(bench, data, tasks)
    record = ModelRecord(label=chosen.label, settings={**chosen.identity(), "drop": drop})
    manifest = describe(bench, data, dataset, record, wording)
    manifest.repeats = repeats
    selected = {task: first_groups(items, limit) for task, items in dataset.tasks.items()}
    asked = [i for items in selected.values() for i in group_by_group(items) if bench.is_asked(i)]
    jobs = Jobs(asked, variants(repeats))
    plan = Plan(bench, dataset, jobs, _shared(chosen, shard.count), concurrency, cache, drop)
    launch = _Launch(plan, Path(out).expanduser(), manifest, selected, judging, max_cost, shard)
    if dry_run:
        from avdialog.api.preview import preview

        return {} if shard.index else preview(plan, launch.resumed(), judging)
    return run_to_end(launch.follow() if shard.index else launch.lead())


@dataclass(frozen=True)
class _Launch:
    plan: Plan
    folder: Path
    manifest: Manifest
    selected: Mapping[str, list[Item]]
    judge: Judge | None
    max_cost: float | None
    shard: Shard

    def resumed(self) -> Run:
        return start(self.plan.benchmark, self.folder, self.manifest, self.selected)

    async def lead(self) -> Report:
        plan, benchmark = self.plan, self.plan.benchmark
        async with AsyncExitStack() as stack:
            assessors = benchmark.assessors(self.judge, self.selected)
            for assessor in assessors:
                stack.push_async_callback(assessor.close)
            await benchmark.check_ready(plan.dataset, assessors)
            stack.enter_context(locked(self.folder))
            refuse_stragglers(self.folder)
            state = self.resumed()
            asking = any(plan.jobs.lacking(state.replies))
            await ready_assessors(benchmark, state, assessors, asking=asking)
            if not asking:
                _refuse_other_weights(state, plan.settings)
            leader = None
            if self.shard.count > 1:
                state.save()
                leader = stack.enter_context(Leader(self.folder))
            stopped = None
            if asking:
                stopped = await self._ask_all(state, leader)
            else:
                state.save()
                await self._wait_for_others(leader)
            budget = self._budget(state, self.judge.settings if self.judge else None, 1)
            stopped = (
                await assess_run(benchmark, state, assessors, plan.concurrency, budget) or stopped
            )
        report = score_run(benchmark, state)
        if stopped and not report["complete"]:
            report["notes"].insert(0, f"Stopped early: {stopped.rstrip('.')}.")
        return report

    async def follow(self) -> dict[str, Any]:
        with following(self.folder, self.shard) as admitted:
            if admitted and is_run(self.folder):
                state = Run.open(self.folder)
                refuse_changes(state, changes(state.manifest, self.manifest))
                if any(self._share(self.shard.index).lacking(state.replies)):
                    async with asker(self.plan, state) as asking:
                        await self._ask_own(asking)
        return {}

    async def _ask_all(self, state: Run, leader: Leader | None) -> str | None:
        async with asker(self.plan, state) as asking:
            state.save()
            stopped = await self._ask_own(asking)
            if leader is None:
                return stopped
            await self._wait_for_others(leader)
            state.replies.reload()
            if stopped and self.max_cost is None:
                return stopped
            # What is left by a process that died, or whose share of the money ran out.
            left = list(self.plan.jobs.untried(state.replies))
            budget = self._budget(state, self.plan.settings, 1)
            return await asking.ask(left.__iter__, "Asking the rest", budget)

    async def _wait_for_others(self, leader: Leader | None) -> None:
        for index in range(1, self.shard.count):
            if leader and not await leader.wait_for(index):
                say(f"warning: process {index} never started.")

    async def _ask_own(self, asking: Asker) -> str | None:
        index, count = self.shard.index, self.shard.count
        title = f"Asking (process {index} of {count})" if count > 1 else "Asking"
        budget = self._budget(asking.run, self.plan.settings, count)
        return await asking.ask(self._share(index).__iter__, title, budget)

    def _share(self, index: int) -> Jobs:
        return replace(
            self.plan.jobs, items=Shard(index, self.shard.count).of(self.plan.jobs.items)
        )

    def _budget(self, state: Run, settings: Settings | None, sharers: int) -> Budget | None:
        if (
            self.max_cost is None
            or not settings
            or not isinstance(settings.answering, RemoteSettings)
        ):
            return None
        return Budget((self.max_cost - spent(state)) / sharers)


def _check_prices(max_cost: float | None, models: Sequence[Settings]) -> None:
    if max_cost is None:
        return
    if not 0 <= max_cost < math.inf:
        raise InputError(f"--max-cost is {max_cost}.", "make it 0 or more.")
    paid = [m.answering for m in models if isinstance(m.answering, RemoteSettings)]
    if not paid:
        raise InputError("--max-cost has no API model to count.", "leave it out.")
    for settings in paid:
        if settings.prices is None:
            raise InputError(
                f"--max-cost needs the prices of {settings.label}.",
                "give a model file with [prices] input and output, for a million tokens.",
            )


def _shared(settings: Settings, processes: int) -> Settings:
    """One process's share of the stated rates."""
    names = ("requests_per_minute", "tokens_per_minute")
    rates = {name: getattr(settings.answering, name, None) for name in names}
    return settings.overridden({name: rate / processes for name, rate in rates.items() if rate})


def _refuse_other_weights(state: Run, settings: Settings) -> None:
    """A finished run loads no model, and must still not pass off old replies as new weights'."""
    if isinstance(settings.answering, HFSettings):
        from avdialog.models.hf import revision

        facts = state.manifest.model.facts
        old, new = facts.get("answer", facts).get("revision"), revision(settings.answering)
        if old and new and old != new:
            refuse_changes(state, [f"the weights' revision was {old}, now {new}"])
