"""One process's part in mining: leading it, or following the process that does.

The processes meet three times: when the leader has listed the inputs, when stage 1 is over, since
duplicates are found among all videos, and at the end.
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

_MEETINGS = (".listed", ".sourced", ".mined")


@dataclass(frozen=True)
class MineLaunch:
    folder: Path
    inputs: Inputs
    settings: Mapping[str, Any]
    crew: Crew
    until: str
    concurrency: int | None
    purse: Purse
    shard: Shard

    async def lead(self) -> tuple[Mine, str | None]:
        """The caller holds the lock. Returns why the work stopped too, if it did so early."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.crew.close)
            refuse_stragglers(self.folder / WORK / _MEETINGS[-1])
            listed, sourced, mined = (self._meeting(name, stack) for name in _MEETINGS)
            pipeline = await self._prepare()
            await listed.wait(warn=True)
            listed.close()
            stopped = await self._lead_stages(pipeline, STAGES[:1], sourced)
            await pipeline.compare()
            sourced.close()
            later = await self._lead_stages(pipeline, self._stages[1:], mined)
        return pipeline.mine, later or stopped

    async def follow(self) -> None:
        listed, sourced, mined = (self.folder / WORK / name for name in _MEETINGS)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.crew.close)
            admitted = stack.enter_context(following(mined, self.shard))
            try:
                with following(sourced, self.shard) as in_time:
                    with following(listed, self.shard):
                        pass  # Leaving waits for the leader to.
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
        """Brings the manifest up to date with this command."""
        manifest = mine.manifest
        settings = settings_from(manifest.settings, self.settings)
        manifest.settings = settings.flat()
        self.crew.sign(manifest)
        manifest.recipes = recipes(manifest, settings)
        return Pipeline(mine, settings, self.crew, self.concurrency)

    async def _prepare(self) -> Pipeline:
        mine = Mine.open(self.folder) if is_mine(self.folder) else Mine(self.folder, Manifest())
        before, old, inputs = _described(mine.manifest), mine.manifest.recipes, self.inputs
        pipeline = self._pipeline(mine)
        if not inputs.searches:
            mine.manifest.searches = {}
            source.take_in(mine, inputs.origin, inputs.entries)
        await pipeline.check(self.until, searching=source.lacks_searches(mine, inputs))
        after = {name: value for name, value in _described(mine.manifest).items() if name in before}
        for change in differences(before, after):
            say(f"Changed: {change}.")
        for stage, journal in mine.journals.items():
            if old.get(stage) != mine.manifest.recipes[stage] and journal.has_results():
                say(f"Stage {number(stage)} has other settings, models or prompts than last time.")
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
        self, pipeline: Pipeline, stages: tuple[str, ...], meeting: "_Meeting"
    ) -> str | None:
        try:
            stopped = await self._work(pipeline, stages, self._is_own, self.shard.count)
        except InputError as error:
            if self.shard.count > 1:
                say(f"process 0 stops once the others have: {error}")
                await meeting.wait()
            raise
        await meeting.wait()
        if self.shard.count == 1 or (stopped and self.purse.max_cost is None):
            return stopped

        # What is left by a process that died, or whose share of the money ran out.
        def is_untried(task: Task) -> bool:
            item, variant = task.job
            return not pipeline.mine.journals[item.task].tried(item.key, variant)

        return await self._work(pipeline, stages, is_untried, 1)

    async def _work(
        self,
        pipeline: Pipeline,
        stages: tuple[str, ...],
        chosen: Callable[[Task], bool],
        sharers: int,
    ) -> str | None:
        stopped = None
        budget = None if SOURCE in stages else self._budget(pipeline.mine, sharers)
        for stage in stages:
            stopped = await pipeline.run(stage, self.until, chosen, budget) or stopped
        return stopped

    def _is_own(self, task: Task) -> bool:
        return task.place % self.shard.count == self.shard.index

    def _budget(self, mine: Mine, sharers: int) -> Budget | None:
        if self.purse.max_cost is None:
            return None
        spent = 0.0
        for party, journal in mine.answers.items():
            journal.reload()
            tally, prices = journal.tallies[""], self.crew.prices(party)
            spent += tally.usage["cost"] + (prices.cost(tally.unpriced) if prices else 0)
        return Budget((self.purse.max_cost - spent) / sharers)

    def _meeting(self, name: str, stack: AsyncExitStack) -> "_Meeting":
        meeting = _Meeting(self.folder / WORK / name, self.shard.count)
        stack.callback(meeting.close)
        return meeting


class _Meeting:
    """The leader's side of one. With a single process it is nothing."""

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


def _described(manifest: Manifest) -> dict[str, Any]:
    parties = {"model": manifest.model, "judge": manifest.judge}
    return {**manifest.settings, **{name: each.label for name, each in parties.items() if each}}
