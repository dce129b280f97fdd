"""The inference loop, which sends a run's items to the model under test."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from avdialog.base.concurrency import available_cores
from avdialog.base.errors import MediaError
from avdialog.base.progress import print_status
from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.engine.resume import refuse_changes
from avdialog.media.decoder import check_decoder, needs_decoder
from avdialog.models.base import Capabilities, MediaKind, ModelAdapter, Request
from avdialog.models.cache import CachedModel
from avdialog.models.inputs import dropped_kinds
from avdialog.models.registry import open_model
from avdialog.models.settings import ModelSettings
from avdialog.protocols.base import Protocol, RunContext
from avdialog.runs.cache import MediaHashes, media_hashes
from avdialog.runs.folder import Run
from avdialog.runs.journal import Job, Jobs, JournalRecord
from avdialog.runs.manifest import describe_differences
from avdialog.runs.replies import with_media_hashes
from avdialog.runs.scheduler import Budget, run_jobs

_HASHER = ThreadPoolExecutor(max(1, available_cores() // 2), thread_name_prefix="hash")


@dataclass(frozen=True)
class RunPlan:
    """What one command asks, of which model, and how."""

    benchmark: Benchmark
    dataset: Dataset
    jobs: Jobs
    settings: ModelSettings
    concurrency: int | None
    cache: bool
    drop: str | None
    #: By task, for the tasks that have jobs.
    protocols: Mapping[str, Protocol]

    def request(self, job: Job) -> Request:
        item = job.item
        shown = Item(item.key, item.task, item.group, item.inputs, {})
        return Request(
            self.benchmark.variant_messages(shown, self.dataset.files(shown), job.variant),
            job.variant,
            guess=lambda: self.benchmark.random_reply(shown, random.Random(item.key + job.variant)),
        )


@dataclass(frozen=True)
class InferenceRunner:
    """The loaded model of a run, which answers its jobs."""

    plan: RunPlan
    run: Run
    model: ModelAdapter
    #: The model's capabilities after `--drop`.
    capabilities: Capabilities

    async def ask(
        self, jobs: Callable[[], Iterable[Job]], title: str, budget: Budget | None
    ) -> str | None:
        """Ask those of `jobs` that lack a reply. Return why it stopped, if early."""
        plan, replies = self.plan, self.run.replies
        model = self.model
        if plan.cache and self.capabilities.reads_media and model.cacheable:
            model = CachedModel(model, plan.settings, replies.answering())
        model.concurrency = self.model.concurrency
        context = RunContext(
            model, self.capabilities, plan.request, plan.dataset.files, replies, self.run.audio
        )

        async def do(job: Job) -> JournalRecord:
            media = await self._hashes(job.item)
            with replies.using_media(job, media):
                return with_media_hashes(
                    await plan.protocols[job.item.task].play(job, context), media
                )

        window = self.model.window
        return await run_jobs(jobs, do, replies, window=window, title=title, budget=budget)

    async def _hashes(self, item: Item) -> MediaHashes:
        try:
            files = self.plan.dataset.files(item) if self.capabilities.reads_media else {}
        except MediaError:
            return {}  # the protocol names the fault, if it needs the file
        if not any(files.values()):
            return {}
        return await asyncio.wrap_future(_HASHER.submit(media_hashes, files))


@asynccontextmanager
async def asker(plan: RunPlan, run: Run) -> AsyncIterator[InferenceRunner]:
    """Load the model, check it against the run and its media, and note it in the manifest."""
    async with AsyncExitStack() as stack:
        protocols = dict.fromkeys(plan.protocols.values())
        for protocol in protocols:
            stack.push_async_callback(protocol.close)
            await protocol.open(plan.concurrency)
        model = open_model(plan.settings)
        stack.push_async_callback(model.close)
        await model.check()
        model.concurrency = plan.concurrency or model.concurrency
        record = run.manifest.model
        facts = {**model.facts(), "takes": sorted(model.takes)}
        if record.facts:
            refuse_changes(run, describe_differences(record.facts, _as_far_as(record.facts, facts)))
        if plan.cache and not model.cacheable:
            print_status(
                f"warning: {plan.settings.label} states no `revision`, so --cache is not used."
            )
        capabilities = model.capabilities.after_drop(plan.drop)
        for protocol in protocols:
            conditions, stored = protocol.admit(model, capabilities), run.manifest.conditions
            refuse_changes(
                run, describe_differences({**conditions, **stored}, {**stored, **conditions})
            )
            stored |= conditions
        by_protocol = [protocol.media_sent(capabilities) for protocol in protocols]
        sent = frozenset.intersection(*by_protocol) if by_protocol else capabilities.takes
        kinds = _check_media(plan, run, sent if capabilities.reads_media else frozenset())
        record.facts = facts
        record.dropped = sorted({*record.dropped, *dropped_kinds(kinds, sent)})
        if model.endpoint and model.endpoint not in record.endpoints:
            record.endpoints.append(model.endpoint)
        yield InferenceRunner(plan, run, model, capabilities)


def _as_far_as(earlier: Mapping[str, Any], facts: Mapping[str, Any]) -> dict[str, Any]:
    """Return `facts` without the revisions that were not stated `earlier`."""
    return {
        name: _as_far_as(earlier.get(name) or {}, value) if isinstance(value, Mapping) else value
        for name, value in facts.items()
        if name != "revision" or name in earlier
    }


def _check_media(plan: RunPlan, run: Run, sent: frozenset[MediaKind]) -> set[MediaKind]:
    """Return the kinds of media in unfinished jobs. Raise if those `sent` lack their decoder."""
    opened = sent | ({"video"} if "audio" in sent else set())
    kinds: set[MediaKind] = set()
    decode = False
    for job in plan.jobs.unfinished(run.replies):
        for column in (column for column in plan.benchmark.schema.media if not column.hidden):
            for name in column.names(job.item):
                kinds.add(column.kind)
                decode = decode or (column.kind in opened and needs_decoder(name, column.kind))
    if decode:
        check_decoder()
    return kinds
