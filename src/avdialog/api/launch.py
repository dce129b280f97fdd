"""One process's part in a run: leading it, or following the process that does."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from avdialog.api.asking import Asker, Plan, asker
from avdialog.api.paying import Purse
from avdialog.api.resuming import (
    assess_run,
    ready_assessors,
    refuse_changes,
    start,
)
from avdialog.api.run_media import refuse_other_media
from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.models.settings import HFSettings, PythonSettings, Settings
from avdialog.results.report import Report
from avdialog.results.scores import score_run
from avdialog.runs.folder import Run, locked
from avdialog.runs.jobs import Jobs
from avdialog.runs.journal import EMOTION, USER
from avdialog.runs.manifest import Manifest, changes
from avdialog.runs.shards import Leader, Shard, following, refuse_stragglers

#: Who is paid while the model is being asked.
_ASKED = ("model", USER, EMOTION)


@dataclass(frozen=True)
class Launch:
    plan: Plan
    folder: Path
    manifest: Manifest
    selected: Mapping[str, list[Item]]
    assessors: Sequence[Assessor]
    keep_judge: bool
    purse: Purse
    shard: Shard

    def resumed(self) -> Run:
        state = start(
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
            stack.enter_context(locked(self.folder))
            refuse_stragglers(self.folder)
            state = self.resumed()
            asking = {job.item.task for job in plan.jobs.lacking(state.replies)}
            await ready_assessors(benchmark, state, assessors, asking=asking)
            if not asking:
                _refuse_other_weights(state, plan.settings)
                say(f"The model is asked nothing: {self.folder} has all its replies.")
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
                benchmark, state, assessors, files, plan.concurrency, self.purse, items
            )
        return score_run(benchmark, state, stopped=cut_short or stopped)

    async def follow(self) -> dict[str, Any]:
        with following(self.folder, self.shard) as admitted:
            try:
                if admitted:
                    await self._ask_as_follower(Run.open(self.folder))
            except InputError as error:
                # A launcher kills every process once one fails, with their requests in flight.
                say(f"process {self.shard.index} leaves its share to process 0: {error}")
        return {}

    async def _ask_as_follower(self, state: Run) -> None:
        refuse_changes(state, changes(state.manifest, self.manifest))
        if any(self._share(self.shard.index).lacking(state.replies)):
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
                    say(f"process 0 stops once the others have: {error}")
                    await self._wait_for_others(leader)
                raise
            if leader is None:
                return stopped
            await self._wait_for_others(leader)
            state.replies.reload()
            if len(state.replies.set_aside) > set_aside:  # another process met another model
                raise state.replies.stop_error()
            if stopped and self.purse.max_cost is None:
                return stopped
            # What is left by a process that died, or whose share of the money ran out.
            left = list(self.plan.jobs.untried(state.replies))
            budget = self.purse.budget(state, _ASKED)
            return await asking.ask(left.__iter__, "Asking the rest", budget)

    async def _wait_for_others(self, leader: Leader | None) -> None:
        for index in range(1, self.shard.count):
            if leader and not await leader.wait_for(index):
                say(f"warning: process {index} never started.")

    async def _ask_own(self, asking: Asker) -> str | None:
        index, count = self.shard.index, self.shard.count
        title = f"Asking (process {index} of {count})" if count > 1 else "Asking"
        budget = self.purse.budget(asking.run, _ASKED, count)
        return await asking.ask(self._share(index).__iter__, title, budget)

    def _share(self, index: int) -> Jobs:
        return replace(
            self.plan.jobs, items=Shard(index, self.shard.count).of(self.plan.jobs.items)
        )


def _refuse_other_weights(state: Run, settings: Settings) -> None:
    """A finished run opens no model, and must still not pass off old replies as new weights'."""
    facts = state.manifest.model.facts
    for stage in settings.turn_models:
        old = facts.get("answer" if stage is settings.answering else "see", facts).get("revision")
        if old and (new := _revision(stage)) and old != new:
            refuse_changes(state, [f"the weights' revision was {old}, now {new}"])


def _revision(settings: Settings) -> str | None:
    if isinstance(settings, HFSettings):
        from avdialog.models.hf import revision

        return revision(settings)
    if isinstance(settings, PythonSettings):
        from avdialog.models.python import make_object, stated_revision

        return stated_revision(make_object(settings, streams=True)) or "not stated"
    return None
