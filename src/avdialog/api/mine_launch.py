"""One process's part in mining, as the leader or a follower.

The processes wait at three barriers: when the leader has listed the inputs, when stage 1 is over,
since duplicates are found among all videos, and at the end.
"""

from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.api.paying import Purse
from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.mining import source
from avdialog.mining.crew import Crew
from avdialog.mining.folder import WORK, Mine, is_mine
from avdialog.mining.inputs import Inputs
from avdialog.mining.pipeline import Pipeline
from avdialog.mining.recipes import recipes, settings_from
from avdialog.mining.records import CONTRAST, SOURCE, STAGES, Manifest, number
from avdialog.mining.survey import Task
from avdialog.runs.budget import Budget
from avdialog.runs.manifest import differences
from avdialog.runs.shards import Leader, Shard, following, refuse_stragglers

_BARRIERS = (".listed", ".sourced", ".mined")


@dataclass(frozen=True)
class MineLaunch:
    """One process of a `mine` command, with its arguments."""

    folder: Path
    inputs: Inputs
    settings: Mapping[str, Any]
    crew: Crew
    until: str
    concurrency: int | None
    purse: Purse
    shard: Shard

    async def lead(self) -> tuple[Mine, str | None]:
        """Mine as process 0.

        Return the folder, and why work stopped early, if it did. The caller must hold the folder's
        lock.
        """
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.crew.close)
            refuse_stragglers(self.folder / WORK / _BARRIERS[-1])
            listed, sourced, mined = (self._barrier(name, stack) for name in _BARRIERS)
            pipeline = await self._prepare()
            await listed.wait(warn=True)
            listed.close()
            stopped = await self._lead_stages(pipeline, STAGES[:1], sourced)
            await pipeline.compare()
            sourced.close()
            later = await self._lead_stages(pipeline, self._stages[1:], mined)
        return pipeline.mine, later or stopped

    async def follow(self) -> None:
        """Do the share of a process other than 0."""
        listed, sourced, mined = (self.folder / WORK / name for name in _BARRIERS)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.crew.close)
            admitted = stack.enter_context(following(mined, self.shard))
            try:
                with following(sourced, self.shard) as in_time:
                    with following(listed, self.shard):
                        pass  # Leaving the block waits until the leader has listed the inputs.
                    pipeline = self._join()
                    if in_time:
                        await self._work(pipeline, STAGES[:1], self._is_own, self.shard.count)
                if admitted:
                    await self._work(pipeline, self._stages[1:], self._is_own, self.shard.count)
            except InputError as error:
                # A launcher kills every process once one fails, with their requests in flight.
                say(f"process {self.shard.index} leaves its share to process 0: {error}")

    @property
    def _stages(self) -> tuple[str, ...]:
        return STAGES[: min(number(self.until), number(CONTRAST))]

    def _pipeline(self, mine: Mine) -> Pipeline:
        """Update the manifest with this command's settings and models, and return a pipeline."""
        manifest = mine.manifest
        settings = settings_from(manifest.settings, self.settings)
        manifest.settings = settings.flat()
        self.crew.sign(manifest)
        manifest.recipes = recipes(manifest, settings)
        return Pipeline(mine, settings, self.crew, self.concurrency)

    async def _prepare(self) -> Pipeline:
        mine = Mine.open(self.folder) if is_mine(self.folder) else Mine(self.folder, Manifest())
        before, old, inputs = (
            _settings_and_models(mine.manifest),
            mine.manifest.recipes,
            self.inputs,
        )
        pipeline = self._pipeline(mine)
        if not inputs.searches:
            mine.manifest.searches = {}
            source.take_in(mine, inputs.origin, inputs.entries)
        await pipeline.check(self.until, searching=source.lacks_searches(mine, inputs))
        after = {
            name: value
            for name, value in _settings_and_models(mine.manifest).items()
            if name in before
        }
        for change in differences(before, after):
            say(f"Changed: {change}.")
        for stage, journal in mine.journals.items():
            if old.get(stage) != mine.manifest.recipes[stage] and journal.has_results():
                name = f"Stage {number(stage)}"
                say(f"{name} has other settings, models or prompts than last time.")
        mine.save()
        if inputs.searches:
            found = await source.search(mine, inputs, lambda: pipeline.web)
            source.take_in(mine, inputs.origin, found)
            await pipeline.check(self.until, searching=False)
            mine.save()
        return pipeline

    def _join(self) -> Pipeline:
        mine = Mine.open(self.folder)
        theirs = mine.manifest.recipes
        pipeline = self._pipeline(mine)
        if mine.manifest.recipes != theirs:
            raise InputError("its settings or models differ from those of process 0.")
        return pipeline

    async def _lead_stages(
        self, pipeline: Pipeline, stages: tuple[str, ...], barrier: "_Barrier"
    ) -> str | None:
        try:
            stopped = await self._work(pipeline, stages, self._is_own, self.shard.count)
        except InputError as error:
            if self.shard.count > 1:
                say(f"process 0 stops once the others have: {error}")
                await barrier.wait()
            raise
        await barrier.wait()
        if self.shard.count == 1 or (stopped and self.purse.max_cost is None):
            return stopped

        # Finish the tasks of any process that died, or whose share of the budget ran out.
        def is_untried(task: Task) -> bool:
            item, variant = task.job
            return not pipeline.mine.journals[item.task].tried(item.key, variant)

        return await self._work(pipeline, stages, is_untried, 1)

    async def _work(
        self,
        pipeline: Pipeline,
        stages: tuple[str, ...],
        chosen: Callable[[Task], bool],
        processes: int,
    ) -> str | None:
        stopped = None
        budget = None if SOURCE in stages else self._budget(pipeline.mine, processes)
        for stage in stages:
            stopped = await pipeline.run(stage, self.until, chosen, budget) or stopped
        return stopped

    def _is_own(self, task: Task) -> bool:
        return task.place % self.shard.count == self.shard.index

    def _budget(self, mine: Mine, processes: int) -> Budget | None:
        if self.purse.max_cost is None:
            return None
        spent = 0.0
        for party, journal in mine.answers.items():
            journal.reload()
            tally, prices = journal.tallies[""], self.crew.prices(party)
            spent += tally.usage["cost"] + (prices.cost(tally.unpriced) if prices else 0)
        return Budget((self.purse.max_cost - spent) / processes)

    def _barrier(self, name: str, stack: AsyncExitStack) -> "_Barrier":
        barrier = _Barrier(self.folder / WORK / name, self.shard.count)
        stack.callback(barrier.close)
        return barrier


class _Barrier:
    """The leader's side of a barrier. With a single process it does nothing."""

    def __init__(self, folder: Path, count: int) -> None:
        self._stack, self._others = ExitStack(), range(1, count)
        if self._others:
            folder.mkdir(exist_ok=True)
            self._leader = self._stack.enter_context(Leader(folder))

    async def wait(self, *, warn: bool = False) -> None:
        for index in self._others:
            if not await self._leader.wait_for(index) and warn:
                say(f"warning: process {index} never started.")

    def close(self) -> None:
        self._stack.close()


def _settings_and_models(manifest: Manifest) -> dict[str, Any]:
    parties = {"model": manifest.model, "judge": manifest.judge}
    return {**manifest.settings, **{name: each.label for name, each in parties.items() if each}}
