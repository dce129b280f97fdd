"""Running the pending tasks of stages 1 to 5, in one process or several.

The processes wait at three barriers: when the leader has listed the inputs, when stage 1 is over,
since duplicates are found among all videos, and at the end.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, ItemError
from avdialog.base.imports import require_extras
from avdialog.base.mappings import differing_values
from avdialog.base.progress import LOG_EVERY_SECONDS, print_status
from avdialog.base.signals import stop_reason
from avdialog.media.decoder import check_decoder
from avdialog.mining import diarize, source, transcribe
from avdialog.mining.config import MiningSettings, merge_settings, stage_digests
from avdialog.mining.contrast import ModalityContrast
from avdialog.mining.dialogue_filter import choose_targets
from avdialog.mining.download import VideoDownloader
from avdialog.mining.duplicates import same_soundtrack
from avdialog.mining.folder import WORK_DIR, MiningFolder, is_mining_folder
from avdialog.mining.models import (
    JUDGE,
    MODEL,
    JournalledClient,
    MiningModels,
)
from avdialog.mining.records import (
    CONTRAST,
    FILTER,
    LISTEN,
    SOURCE,
    SPEAKERS,
    STAGES,
    Drop,
    InputEntry,
    MiningManifest,
    make_encodable,
    stage_number,
)
from avdialog.mining.state import PipelineState, SourceVideo, StageTask, VideoPair
from avdialog.models.cost import CostLimit
from avdialog.runs.budget import Budget
from avdialog.runs.journal import Job, JournalRecord, UsageTotals
from avdialog.runs.scheduler import run_jobs
from avdialog.runs.shards import Leader, Shard, check_no_stale_workers, join_leader

Progress = Callable[[float], None]
Work = Callable[[Any], Awaitable[Mapping[str, Any]]]
#: One video is fetched while another is examined.
_SOURCE_WINDOW = 2

_BARRIERS = (".listed", ".sourced", ".mined")


class Pipeline:
    """The runner of stages 1 to 5. It loads each model only when there is work for it."""

    def __init__(
        self,
        mine: MiningFolder,
        settings: MiningSettings,
        models: MiningModels,
        concurrency: int | None,
    ) -> None:
        self.mine, self._settings, self._models = mine, settings, models
        self._concurrency = concurrency
        self._transcribers: dict[str | None, transcribe.VideoTranscriber] = {}

    @cached_property
    def web(self) -> VideoDownloader:
        return VideoDownloader(self._settings.pipeline.cookies)

    def _transcriber(self, lang: str | None) -> transcribe.VideoTranscriber:
        """Return the transcriber for videos stated to be in `lang`. Only the latest is cached."""
        if lang not in self._transcribers:
            self._transcribers.clear()
            stated = {"assume_language": lang} if lang else {}
            settings = self._settings.transcription.model_copy(update=stated)
            self._transcribers[lang] = transcribe.VideoTranscriber(settings)
        return self._transcribers[lang]

    @cached_property
    def _diariser(self) -> diarize.Diariser:
        return diarize.Diariser(self._settings.speakers)

    async def check(self, until: str, *, searching: bool) -> None:
        """Raise now any setup error that a later stage would raise after the slow ones."""
        tasks = self.mine.pipeline_state().tasks
        pending = (stage_number(stage) for stage in tasks if tasks[stage])
        first = 1 if searching else min(pending, default=len(STAGES))
        reached = STAGES[first - 1 : min(stage_number(until), stage_number(CONTRAST))]
        entries = (task.subject for task in tasks[SOURCE] if isinstance(task.subject, InputEntry))
        if searching or any(not entry.path for entry in entries):
            _ = self.web
        if CONTRAST in reached:
            await self._models.check_for_contrast(self.mine.manifest)
        elif FILTER in reached:
            await self._models.party(MODEL, self.mine.manifest).open()
        extras = ["torch", "speech"] if LISTEN in reached else []
        if SPEAKERS in reached and self._settings.speakers.speaker_model == "resemblyzer":
            extras.append("speakers")
        require_extras("Mining", *extras)
        if SOURCE in reached or CONTRAST in reached:
            check_decoder()

    async def run(
        self, stage: str, until: str, chosen: Callable[[StageTask], bool], budget: Budget | None
    ) -> str | None:
        """Run a stage's `chosen` tasks. Return why it stopped early, or None."""
        state = self.mine.pipeline_state()
        own = list(filter(chosen, state.tasks[stage]))
        if not own:
            return None
        if reason := stop_reason():
            return reason
        if stage == LISTEN:
            own.sort(key=lambda task: task.subject.entry.lang or "")
            if until != LISTEN:
                _ = self._diariser
            self._transcriber(own[0].subject.entry.lang)
        tasks = {(task.job.item.key, task.job.variant): task for task in own}
        work, window = await self._stage_worker(stage, state)

        async def do(job: Job) -> JournalRecord:
            try:
                output = await work(tasks[job.item.key, job.variant].subject)
            except Drop as drop:
                output = {"drop": drop.reason, "detail": drop.detail}
            return JournalRecord(job.item.key, output=output)

        jobs, title = [task.job for task in tasks.values()], f"Stage {stage_number(stage)}, {stage}"
        try:
            return await run_jobs(
                jobs.__iter__,
                do,
                self.mine.journals[stage],
                window=window,
                title=title,
                budget=budget if stage in (FILTER, CONTRAST) else None,
            )
        finally:
            for journal in self.mine.answers.values():
                journal.close()
            self._transcribers.clear()  # A local model of stage 5 may need the memory.

    async def compare(self) -> None:
        """Finish stage 1 by comparing likely duplicates. A result may bring up another pair."""
        tried: set[str] = set()
        while True:
            tasks = self.mine.pipeline_state().tasks[SOURCE]
            pairs = (task for task in tasks if isinstance(task.subject, VideoPair))
            if not (new := {task.job.item.key for task in pairs} - tried):
                return
            tried |= new
            await self.run(SOURCE, SOURCE, partial(_is_among, new), None)

    async def _stage_worker(self, stage: str, state: PipelineState) -> tuple[Work, int]:
        if stage == SOURCE:
            return self._source, _SOURCE_WINDOW
        if stage == LISTEN:
            return self._transcribe, 1
        if stage == SPEAKERS:
            _ = self._diariser
            return lambda video: self._diarize(video, state), 1
        manifest, own = self.mine.manifest, self._settings.pipeline
        model, window = await self._client(MODEL)
        if stage == FILTER:
            return lambda conversation: choose_targets(conversation, model, own), window
        hears = await self._models.check_for_contrast(manifest)
        judge, _ = await self._client(JUDGE)
        return lambda target: ModalityContrast(target, model, judge, own, hears=hears).run(), window

    async def _client(self, party: str) -> tuple[JournalledClient, int]:
        client, journal = self._models.party(party, self.mine.manifest), self.mine.answers[party]
        await client.open()
        journal.reload()
        return JournalledClient(client, journal), client.window(self._concurrency)

    async def _source(self, entry: InputEntry | VideoPair) -> Mapping[str, Any]:
        if isinstance(entry, VideoPair):
            return await _in_thread(entry.second.entry.name, partial(_compare_pair, entry))
        path, more = Path(entry.place), {}
        if not entry.path:
            path, more["web"] = await source.download_video(entry, self.mine.work, self.web)
        probe = await _in_thread(entry.name, partial(source.probe_video, entry.name, path))
        return {**probe, **more}

    async def _transcribe(self, video: SourceVideo) -> Mapping[str, Any]:
        transcriber = self._transcriber(video.entry.lang)
        heard = await _in_thread(
            video.entry.name, lambda progress: transcriber.listen(video.file(), progress)
        )
        return {**heard, "facts": transcriber.facts()}

    async def _diarize(self, video: SourceVideo, state: PipelineState) -> Mapping[str, Any]:
        diariser, heard = self._diariser, dict(state.heard(video))
        rttm = Path(video.entry.rttm) if video.entry.rttm else None
        try:
            split = await _in_thread(
                video.entry.name,
                lambda progress: diariser.turns(video.file(), heard, rttm, progress),
            )
        except InputError as error:
            if rttm is None:
                raise
            raise ItemError(str(error)) from error  # One bad file must not hold up the others.
        return {**split, "facts": {"rttm": make_encodable(rttm.name)} if rttm else diariser.facts()}


def _is_among(keys: set[str], task: StageTask) -> bool:
    return task.job.item.key in keys


def _compare_pair(pair: VideoPair, progress: Progress) -> dict[str, Any]:
    files, length = (pair.first.file(), pair.second.file()), max(pair.second.duration, 1)
    return {"same": same_soundtrack(*files, lambda seconds: progress(seconds / length))}


async def _in_thread(name: str, work: Callable[[Progress], dict[str, Any]]) -> dict[str, Any]:
    """Run `work` in a thread, with a callback that logs progress and raises once cancelled."""
    stopped, shown = threading.Event(), time.monotonic()

    def progress(share: float) -> None:
        nonlocal shown
        if stopped.is_set():
            raise asyncio.CancelledError
        if time.monotonic() - shown >= LOG_EVERY_SECONDS:
            shown = time.monotonic()
            print_status(f"  {name}: {min(share, 1):.0%}")

    try:
        return await asyncio.to_thread(work, progress)
    finally:
        stopped.set()


@dataclass(frozen=True)
class MiningProcess:
    """One process of a `mine` command, with its arguments."""

    folder: Path
    inputs: source.MiningInputs
    settings: Mapping[str, Any]
    models: MiningModels
    until: str
    concurrency: int | None
    cost_limit: CostLimit
    shard: Shard

    async def lead(self) -> tuple[MiningFolder, str | None]:
        """Mine as process 0, under the folder's lock. Return the folder and why work stopped."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.models.close)
            check_no_stale_workers(self.folder / WORK_DIR / _BARRIERS[-1])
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
        listed, sourced, mined = (self.folder / WORK_DIR / name for name in _BARRIERS)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.models.close)
            admitted = stack.enter_context(join_leader(mined, self.shard))
            try:
                with join_leader(sourced, self.shard) as in_time:
                    with join_leader(listed, self.shard):
                        pass  # Leaving the block waits until the leader has listed the inputs.
                    pipeline = self._join()
                    if in_time:
                        await self._work(pipeline, STAGES[:1], self._is_own, self.shard.count)
                if admitted:
                    await self._work(pipeline, self._stages[1:], self._is_own, self.shard.count)
            except InputError as error:
                # A launcher kills every process once one fails, with their requests in flight.
                print_status(f"process {self.shard.index} leaves its share to process 0: {error}")

    @property
    def _stages(self) -> tuple[str, ...]:
        return STAGES[: min(stage_number(self.until), stage_number(CONTRAST))]

    def _pipeline(self, mine: MiningFolder) -> Pipeline:
        """Update the manifest with this command's settings and models, and return a pipeline."""
        manifest = mine.manifest
        settings = merge_settings(manifest.settings, self.settings)
        manifest.settings = settings.flat()
        self.models.sign(manifest)
        manifest.recipes = stage_digests(manifest, settings)
        return Pipeline(mine, settings, self.models, self.concurrency)

    async def _prepare(self) -> Pipeline:
        if is_mining_folder(self.folder):
            mine = MiningFolder.open(self.folder)
        else:
            mine = MiningFolder(self.folder, MiningManifest())
        before, old = _settings_and_models(mine.manifest), mine.manifest.recipes
        inputs = self.inputs
        pipeline = self._pipeline(mine)
        if not inputs.searches:
            mine.manifest.searches = {}
            source.register_inputs(mine, inputs.origin, inputs.entries)
        await pipeline.check(self.until, searching=source.has_pending_searches(mine, inputs))
        current = _settings_and_models(mine.manifest)
        after = {name: value for name, value in current.items() if name in before}
        for change in differing_values(before, after):
            print_status(f"Changed: {change}.")
        for stage, journal in mine.journals.items():
            if old.get(stage) != mine.manifest.recipes[stage] and journal.has_results():
                name = f"Stage {stage_number(stage)}"
                print_status(f"{name} has other settings, models or prompts than last time.")
        mine.save()
        if inputs.searches:
            entries = await source.run_searches(mine, inputs, lambda: pipeline.web)
            source.register_inputs(mine, inputs.origin, entries)
            await pipeline.check(self.until, searching=False)
            mine.save()
        return pipeline

    def _join(self) -> Pipeline:
        mine = MiningFolder.open(self.folder)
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
                print_status(f"process 0 stops once the others have: {error}")
                await barrier.wait()
            raise
        await barrier.wait()
        if self.shard.count == 1 or (stopped and self.cost_limit.max_cost is None):
            return stopped

        # Finish the tasks of any process that died, or whose share of the budget ran out.
        def is_untried(task: StageTask) -> bool:
            item, variant = task.job
            return not pipeline.mine.journals[item.task].tried(item.key, variant)

        return await self._work(pipeline, stages, is_untried, 1)

    async def _work(
        self,
        pipeline: Pipeline,
        stages: tuple[str, ...],
        chosen: Callable[[StageTask], bool],
        processes: int,
    ) -> str | None:
        stopped = None
        budget = None if SOURCE in stages else self._budget(pipeline.mine, processes)
        for stage in stages:
            stopped = await pipeline.run(stage, self.until, chosen, budget) or stopped
        return stopped

    def _is_own(self, task: StageTask) -> bool:
        return task.place % self.shard.count == self.shard.index

    def _budget(self, mine: MiningFolder, processes: int) -> Budget | None:
        used: list[tuple[str, UsageTotals]] = []
        for journal in (*mine.answers.values(), *mine.journals.values()):
            journal.reload()
            used += [(party, totals) for party, totals in journal.usage_totals.items() if party]
        for party, journal in mine.answers.items():
            # Without a judge of its own, the model judges.
            used.append(
                (party if party in self.models.settings else MODEL, journal.usage_totals[""])
            )
        return self.cost_limit.budget(used, (MODEL, JUDGE), processes)

    def _barrier(self, name: str, stack: AsyncExitStack) -> "_Barrier":
        barrier = _Barrier(self.folder / WORK_DIR / name, self.shard.count)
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
                print_status(f"warning: process {index} never started.")

    def close(self) -> None:
        self._stack.close()


def _settings_and_models(manifest: MiningManifest) -> dict[str, Any]:
    parties = {"model": manifest.model, "judge": manifest.judge}
    return {**manifest.settings, **{name: each.label for name, each in parties.items() if each}}
