"""Planning a command: from `RunConfig`, its options, to the items, jobs and assessors of a run."""

import os
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError, UnavailableError, unknown_name_error
from avdialog.base.paths import Location
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import make_benchmark, named_benchmark
from avdialog.catalog.loader import (
    check_voice_is_used,
    data_of_run,
    open_data,
    pending_fetch,
    task_names,
    voice_of_run,
)
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item, sort_by_group
from avdialog.engine.assessment import closing_assessors, warn_unavailable
from avdialog.engine.rendering import items_to_render, prepare_rendering
from avdialog.engine.resume import dataset_as_stored, new_manifest
from avdialog.engine.selection import select_items
from avdialog.engine.voices import stored_user_voice
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import judge_models
from avdialog.models.asr.settings import OpenAIRecogniserSettings
from avdialog.models.base import DROPS, Request
from avdialog.models.client import LLMClient
from avdialog.models.cost import CostLimit
from avdialog.models.registry import open_model, open_recogniser, read_settings
from avdialog.models.settings import CascadeSettings, ModelSettings, RemoteSettings
from avdialog.protocols.base import DialogueSettings, speech_models
from avdialog.runs.folder import is_run, read_manifest
from avdialog.runs.journal import Job, Jobs, repeat_variants
from avdialog.runs.manifest import Manifest, ModelRecord
from avdialog.runs.shards import Shard

#: As `--judge`: score the raw replies of a run that has had a judge.
NO_JUDGE = "none"


# `RunConfig`: the options of `run`, `score` and `judge`.


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """A command's options, named as on the command line. It leaves out those that it lacks."""

    #: A name, or a TOML or Python file.
    benchmark: Location | None = None
    model: Location | ModelSettings | None = None
    out: Location | None = None
    data: Location | None = None
    judge: Location | None = None
    user: Location | None = None
    voice: Location | None = None
    tasks: str | Sequence[str] | None = None
    only: str | Sequence[str] | None = None
    limit: int | None = None
    repeats: int | None = None
    concurrency: int | None = None
    max_cost: float | None = None
    cache: bool = False
    dry_run: bool = False
    drop: str | None = None
    rules: str | None = None
    prompts: Location | None = None
    paper: bool = False
    #: `--set`.
    settings: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for name in ("limit", "repeats", "concurrency"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"--{name} is {value}.", "make it 1 or more.")
        if self.drop is not None and self.drop not in DROPS:
            raise unknown_name_error("kind to drop", self.drop, DROPS)

    @property
    def folder(self) -> Path | None:
        """The run's folder, or None for a run in memory."""
        return Path(self.out).expanduser() if self.out else None

    def required_folder(self) -> Path:
        """Return the folder of a command that asks a model."""
        if not (self.model and self.folder):
            raise InputError("a run needs a model and a folder.", "give --model and --out.")
        return self.folder

    def make_benchmark(self) -> Benchmark:
        """Create the benchmark, with `--set` and the flags that are short for its settings."""
        kind = named_benchmark(self.benchmark or "")
        has_user = issubclass(kind.Settings, DialogueSettings)
        return make_benchmark(
            kind,
            self.settings,
            voice=os.fspath(self.voice) if self.voice and has_user else None,
            user=self.user and os.fspath(self.user),
            rules=self.rules,
            prompts=self.prompts and os.fspath(self.prompts),
            paper=self.paper or None,
        )

    def make_judge(self) -> LLMClient | None:
        """Create the client of `--judge`, which loads nothing until it is opened."""
        if self.judge in (None, "", NO_JUDGE):
            return None
        return LLMClient(read_settings(str(self.judge)), cache=self.cache or None)


def preflight(
    benchmark: Benchmark,
    tasks: Sequence[str],
    judge: LLMClient | None,
    model: ModelSettings | None = None,
) -> None:
    """Raise `InputError` if a server cannot be reached, and warn of a score that will be null.

    `model` is the one under test, if one will be asked. No local model under test is loaded.
    """
    tasks = tasks or benchmark.task_names
    assessors = benchmark.assessors(judge, tasks)
    models = list(judge_models(assessors).values())
    if model:
        models.append(model)
        for protocol, names in benchmark.tasks_by_protocol(tasks).items():
            models += protocol.parties(names).values()
    run_sync(_check(models, assessors))


async def _check(models: Iterable[ModelSettings], assessors: Sequence[Assessor]) -> None:
    async with closing_assessors(assessors), AsyncExitStack() as stack:
        for settings in _on_servers(models):
            opens = open_model if isinstance(settings, RemoteSettings) else open_recogniser
            client = opens(settings)
            stack.push_async_callback(client.close)
            await client.check()
        for assessor in (each for each in assessors if each.needed_for):
            try:
                await assessor.open()
            except UnavailableError as error:
                warn_unavailable(assessor, str(error))


def _on_servers(models: Iterable[ModelSettings]) -> Iterator[ModelSettings]:
    for model in models:
        yield from (stage for stage in model.turn_models if isinstance(stage, RemoteSettings))
        if isinstance(model, CascadeSettings) and isinstance(model.hear, OpenAIRecogniserSettings):
            yield model.hear


# Planning a run: from its options to its items, jobs and assessors. No model is asked yet.


@dataclass(frozen=True)
class RunPlan:
    """What one `run` command will ask, of which model, and who will assess the replies."""

    config: RunConfig
    folder: Path
    benchmark: Benchmark
    dataset: Dataset
    #: What had to be downloaded to open the data, or what a dry run may render, if anything.
    fetched: str | None
    #: The model under test.
    model: ModelSettings
    judge: LLMClient | None
    #: That of a new run. A stored run must agree with it.
    manifest: Manifest
    #: By task, for the tasks that have any.
    items: Mapping[str, list[Item]]
    jobs: Jobs
    assessors: Sequence[Assessor]
    cost_limit: CostLimit
    shard: Shard

    def request(self, job: Job) -> Request:
        """Build a job's request, from a copy of its item that has no `hidden`."""
        item, task = job.item, self.benchmark.get_task(job.item.task)
        shown = Item(item.key, item.task, item.group, item.inputs, {})
        return Request(
            task.messages(shown, self.dataset.files(shown), job.variant),
            job.variant,
            guess=lambda: task.random_reply(shown, random.Random(item.key + job.variant)),
        )


def plan_run(config: RunConfig, shard: Shard) -> RunPlan:
    """Check a command's options, open its data, and choose its items."""
    folder = config.required_folder()
    benchmark = config.make_benchmark()
    given = config.model or ""
    model = given if isinstance(given, ModelSettings) else read_settings(given)
    model = model.overridden(benchmark.model_overrides())
    judge = config.make_judge()
    if isinstance(model.answering, RemoteSettings):
        # It spends a tenth of a second reading certificates, which can pass while data is read.
        Thread(target=import_module, args=["aiohttp"]).start()
    prompts = benchmark.prompt_record()

    data = data_of_run(benchmark, config.data, folder)
    fetched = pending_fetch(benchmark, data)
    # A finished run needs no server, so a stored one is checked only once it is known to have work.
    if fetched and not (config.dry_run or is_run(folder)):
        preflight(benchmark, task_names(benchmark, config.tasks), judge, model)
    voice = os.fspath(config.voice) if config.voice else voice_of_run(folder)
    dataset = dataset_as_stored(open_data(benchmark, data, config.tasks, voice=voice), folder)
    if config.voice and not isinstance(benchmark.settings, DialogueSettings):
        check_voice_is_used(dataset, os.fspath(config.voice))
    if user_voice := stored_user_voice(benchmark, dataset, folder):
        benchmark = replace(config, voice=user_voice).make_benchmark()
    benchmark.bind_data(dataset)
    items, selection = select_items(benchmark, dataset, config.only, config.limit)
    if not dataset.maker:
        dataset.expect(item for some in items.values() for item in some)

    record = ModelRecord(label=model.label, settings={**model.identity(), "drop": config.drop})
    manifest = new_manifest(benchmark, data, dataset, record, prompts)
    manifest.repeats = config.repeats or (read_manifest(folder).repeats if is_run(folder) else 1)
    manifest.conditions = benchmark.settings.signed("replies") | selection
    parties = {"model": model}
    for protocol, tasks in benchmark.tasks_by_protocol(items).items():
        manifest.conditions |= protocol.conditions({task: dataset.tasks[task] for task in tasks})
        parties |= protocol.parties(tasks)

    assessors = benchmark.assessors(judge, items)
    asked = [i for some in items.values() for i in sort_by_group(some) if benchmark.is_asked(i)]
    jobs = Jobs(asked, repeat_variants(manifest.repeats), benchmark.arms(asked))
    speech = [] if config.max_cost is None else speech_models(benchmark.settings)
    cost_limit = CostLimit(config.max_cost, parties | judge_models(assessors), speech)
    plan = RunPlan(
        config=config,
        folder=folder,
        benchmark=benchmark,
        dataset=dataset,
        fetched=fetched,
        model=model,
        judge=judge,
        manifest=manifest,
        items=items,
        jobs=jobs,
        assessors=assessors,
        cost_limit=cost_limit,
        shard=shard,
    )
    if not config.dry_run:
        prepare_media(plan)
    elif dataset.maker and _unrendered(plan):
        rendered = f"whatever was rendered of {dataset.source.name}, in {dataset.maker.folder}"
        return replace(plan, fetched=rendered)
    return plan


def prepare_media(plan: RunPlan) -> None:
    """Get ready to render what a plan's default suite lacks. A dry run's plan has not done so."""
    if plan.dataset.maker:
        benchmark, model = plan.benchmark, plan.model
        check_servers = partial(preflight, benchmark, list(plan.items), plan.judge, model)
        prepare_rendering(benchmark, plan.dataset, model, _unrendered(plan), check_servers)


def _unrendered(plan: RunPlan) -> list[Item]:
    maker, own = plan.dataset.maker, replace(plan.jobs, items=plan.shard.of(plan.jobs.items))
    return items_to_render(plan.benchmark, maker, plan.model, own, plan.folder) if maker else []
