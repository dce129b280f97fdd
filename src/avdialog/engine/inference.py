"""Asking the model under test, in one process or in several that share the jobs."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from avdialog.base.concurrency import available_cores
from avdialog.base.errors import InputError, MediaError
from avdialog.base.mappings import Difference, differing_values
from avdialog.base.progress import print_status
from avdialog.data.items import Item
from avdialog.engine.plan import RunPlan
from avdialog.engine.processes import ASK, Launch
from avdialog.engine.resume import refuse_changes
from avdialog.media.cache_folder import size_limit
from avdialog.media.decoder import check_decoder, check_decoder_installed, needs_decoder
from avdialog.media.excerpt import with_siblings
from avdialog.models.base import Attachment, Capabilities, MediaKind, ModelAdapter, Request
from avdialog.models.cache import CachedModel
from avdialog.models.inputs import dropped_kinds
from avdialog.models.registry import open_model, weights_revision
from avdialog.models.settings import PythonInMemorySettings
from avdialog.protocols.base import RunContext
from avdialog.runs.cache import MediaHashes, media_hashes
from avdialog.runs.folder import Run
from avdialog.runs.journal import EMOTION, USER, Job, Jobs, JournalRecord
from avdialog.runs.manifest import manifest_changes
from avdialog.runs.replies import with_media_hashes
from avdialog.runs.scheduler import run_jobs

#: The parties that are paid while the model is being asked.
_PAID = ("model", USER, EMOTION)
_HASHER = ThreadPoolExecutor(max(1, available_cores() // 2), thread_name_prefix="hash")


async def ask_model(plan: RunPlan, run: Run, launch: Launch) -> str | None:
    """Get the replies that a run lacks, and return why that stopped, if it did so early."""
    if not any(plan.jobs.unfinished(run.replies)):
        print_status(f"The model is asked nothing: {plan.folder} has all its replies.")
        run.save()
        return await launch.share(ASK, run, _nothing, _nothing)
    if launch.leader:  # so that the others load their models while this one does
        run.save()
        launch.begin(ASK)
    try:
        async with _load_model(plan, run) as runner:
            run.save()
            stopped = await launch.share(ASK, run, runner.ask_own_share, runner.ask_the_rest)
    except InputError:
        await launch.wait(ASK)
        raise
    run.save_manifest()
    return stopped


async def ask_as_follower(plan: RunPlan, run: Run) -> None:
    """Ask this process's share of the jobs, in a run that the first process has opened."""
    if isinstance(plan.model, PythonInMemorySettings) and plan.model.is_unstated:
        # Each process has made up a revision of its own.
        plan.manifest.model.settings["revision"] = run.manifest.model.settings.get("revision")
    refuse_changes(run, manifest_changes(run.manifest, plan.manifest))
    if any(_own_share(plan).unfinished(run.replies)):
        async with _load_model(plan, run) as runner:
            await runner.ask_own_share()


async def check_model(plan: RunPlan, run: Run) -> None:
    """Raise `InputError` if the model could not be asked. Nothing is asked or written."""
    async with _load_model(plan, run):
        pass


async def _nothing() -> None:
    pass


@dataclass(frozen=True)
class InferenceRunner:
    """The loaded model of a run, which answers its jobs."""

    plan: RunPlan
    run: Run
    model: ModelAdapter
    #: The model's capabilities after `--drop`.
    capabilities: Capabilities

    async def ask_own_share(self) -> str | None:
        """Ask this process's share of the jobs, which is all of them if it is alone."""
        shard = self.plan.shard
        return await self.ask(_own_share(self.plan), shard.title("Asking"), shard.count)

    async def ask_the_rest(self) -> str | None:
        """Ask the jobs that the processes have left untried."""
        return await self.ask(list(self.plan.jobs.untried(self.run.replies)), "Asking the rest")

    async def ask(self, jobs: Iterable[Job], title: str, processes: int = 1) -> str | None:
        """Ask those of `jobs` that lack a reply, with one process's share of the cost limit."""
        plan, replies, model = self.plan, self.run.replies, self.model
        if plan.config.cache and self.capabilities.reads_media and model.cacheable:
            model = CachedModel(model, plan.model, replies.answering())
        model.concurrency = self.model.concurrency
        context = RunContext(
            model, self.capabilities, self._request, plan.dataset.files, replies, self.run.audio
        )
        protocols = {task: plan.benchmark.get_task(task).protocol for task in plan.items}

        async def ask_one(job: Job) -> JournalRecord:
            media = await self._media_hashes(job.item)
            with replies.using_media(job, media):
                record = await protocols[job.item.task].run_job(job, context)
                return with_media_hashes(record, media)

        window = self.model.window
        budget = plan.cost_limit.budget(self.run.usage_totals(), _PAID, processes)
        return await run_jobs(
            jobs.__iter__, ask_one, replies, window=window, title=title, budget=budget
        )

    def _request(self, job: Job) -> Request:
        """Build a job's request. Its excerpts are decoded with those of the item's other arms."""
        request, key = self.plan.request(job), job.item.key
        if not (arms := self.plan.jobs.arms.get(key)):
            return request
        waiting = (arm for arm in ("", *arms) if not self.run.replies.done(key, arm))
        messages = (m for arm in waiting for m in self.plan.request(Job(job.item, arm)).messages)
        files = [p.file for message in messages for p in message.parts if isinstance(p, Attachment)]

        def shared(part: str | Attachment) -> str | Attachment:
            if isinstance(part, str):
                return part
            return replace(part, file=with_siblings(part.file, files))

        own = (replace(each, parts=tuple(map(shared, each.parts))) for each in request.messages)
        return replace(request, messages=tuple(own))

    async def _media_hashes(self, item: Item) -> MediaHashes:
        try:
            files = self.plan.dataset.files(item) if self.capabilities.reads_media else {}
        except MediaError:
            return {}  # the protocol names the fault, if it needs the file
        if not any(files.values()):
            return {}
        return await asyncio.wrap_future(_HASHER.submit(media_hashes, files))


@asynccontextmanager
async def _load_model(plan: RunPlan, run: Run) -> AsyncIterator[InferenceRunner]:
    """Load the model, check it against the run and its media, and describe it in the manifest."""
    config, record = plan.config, run.manifest.model
    async with AsyncExitStack() as stack:
        protocols = plan.benchmark.tasks_by_protocol(plan.items)
        for protocol, tasks in protocols.items():
            stack.push_async_callback(protocol.close)
            await protocol.open(tasks, config.concurrency)

        model = open_model(plan.model)
        stack.push_async_callback(model.close)
        await model.check()
        model.concurrency = config.concurrency or model.concurrency
        facts = {**model.facts(), "takes": sorted(model.takes)}
        if record.facts:
            comparable = _comparable_facts(record.facts, facts)
            refuse_changes(run, differing_values(record.facts, comparable))
        if config.cache and not model.cacheable:
            label = plan.model.label
            print_status(f"warning: {label} states no `revision`, so --cache is not used.")

        capabilities, dropped = model.capabilities.after_drop(config.drop), set(record.dropped)
        for protocol, tasks in protocols.items():
            protocol.resume(stored := run.manifest.conditions)
            new = protocol.bind_model(model, capabilities)
            refuse_changes(run, differing_values({**new, **stored}, {**stored, **new}))
            stored |= new
            sent = protocol.media_sent(capabilities)
            jobs = (job for job in plan.jobs.unfinished(run.replies) if job.item.task in tasks)
            opened = sent if capabilities.reads_media else frozenset()
            kinds = _check_media(plan, jobs, opened, timed=protocol.is_timed)
            dropped.update(dropped_kinds(kinds, sent))
        record.facts, record.dropped = facts, sorted(dropped)
        if model.endpoint and model.endpoint not in record.endpoints:
            record.endpoints.append(model.endpoint)
        yield InferenceRunner(plan, run, model, capabilities)


def _comparable_facts(earlier: Mapping[str, Any], facts: Mapping[str, Any]) -> dict[str, Any]:
    """Return `facts` without the revisions that were not stated `earlier`."""
    return {
        name: _comparable_facts(earlier.get(name) or {}, value)
        if isinstance(value, Mapping)
        else value
        for name, value in facts.items()
        if name != "revision" or name in earlier
    }


def _check_media(
    plan: RunPlan, jobs: Iterable[Job], sent: frozenset[MediaKind], *, timed: bool
) -> set[MediaKind]:
    """Return the kinds of media in `jobs`. Raise if those that are `sent` lack their decoder."""
    opened = sent | ({"video"} if "audio" in sent else set())
    columns = [column for column in plan.benchmark.schema.media if not column.hidden]
    kinds: set[MediaKind] = set()
    decode = False
    for job in jobs:
        for column in columns:
            for name in column.names(job.item):
                kinds.add(column.kind)
                decode = decode or (column.kind in opened and needs_decoder(name, column.kind))
    if decode:
        size_limit()  # which refuses one that is no size
    if decode and timed:
        check_decoder()
    elif decode:
        check_decoder_installed()
    return kinds


def refuse_other_weights(plan: RunPlan, run: Run) -> None:
    """Raise if a finished run's weights have changed, since its replies would pass for theirs."""
    facts = run.manifest.model.facts
    for stage in plan.model.turn_models:
        name = "answer" if stage is plan.model.answering else "see"
        old = facts.get(name, facts).get("revision")
        if old and (new := weights_revision(stage)) and old != new:
            refuse_changes(run, [Difference("the weights' revision", old, new)])


def _own_share(plan: RunPlan) -> Jobs:
    return replace(plan.jobs, items=plan.shard.of(plan.jobs.items))
