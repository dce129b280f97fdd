"""Planning a run: from its options to its items, jobs and assessors. Nothing is sent or written."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from threading import Thread

from avdialog.base.errors import InputError
from avdialog.benchmarks.base import Benchmark
from avdialog.catalog.loader import open_data, pending_fetch, task_names
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item, first_groups, sort_by_group
from avdialog.engine.config import RunConfig
from avdialog.engine.preflight import preflight
from avdialog.engine.resume import dataset_as_stored, new_manifest
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import judge_models
from avdialog.models.base import Request
from avdialog.models.cost import CostLimit, divide_rate_limits
from avdialog.models.registry import read_settings
from avdialog.models.settings import ModelSettings, RemoteSettings
from avdialog.runs.folder import is_run, read_manifest
from avdialog.runs.journal import Job, Jobs, repeat_variants
from avdialog.runs.manifest import Manifest, ModelRecord
from avdialog.runs.shards import Shard


@dataclass(frozen=True)
class RunPlan:
    """What one `run` command will ask, of which model, and who will assess the replies."""

    config: RunConfig
    folder: Path
    benchmark: Benchmark
    dataset: Dataset
    #: What had to be built or downloaded to open the data, if anything.
    fetched: str | None
    #: The model under test, with this process's share of its rate limits.
    model: ModelSettings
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


def plan_run(config: RunConfig) -> RunPlan:
    """Check a command's options, open its data, and choose its items."""
    if not (config.model and config.folder):
        raise InputError("a run needs a model and a folder.", "give --model and --out.")
    folder, shard = config.folder, Shard.from_launcher() if config.distributed else Shard()
    benchmark = config.make_benchmark()
    model = read_settings(config.model).overridden(benchmark.model_overrides())
    judge = config.make_judge()
    if isinstance(model.answering, RemoteSettings):
        # It spends a tenth of a second reading certificates, which can pass while data is read.
        Thread(target=import_module, args=["aiohttp"]).start()
    prompts = benchmark.prompt_record()

    if not (data := config.data or benchmark.open_suite):
        raise InputError(f"{benchmark.name} has no open suite.", "give --data.")
    fetched = pending_fetch(benchmark, data)
    # A finished run needs no server, so a stored one is checked only once it is known to have work.
    if fetched and not (config.dry_run or is_run(folder)):
        preflight(benchmark, task_names(benchmark, config.tasks), judge, model)
    dataset = dataset_as_stored(open_data(benchmark, data, config.tasks), folder)
    items = _select_items(benchmark, dataset, config.limit)

    record = ModelRecord(label=model.label, settings={**model.identity(), "drop": config.drop})
    manifest = new_manifest(benchmark, data, dataset, record, prompts)
    manifest.repeats = config.repeats or (read_manifest(folder).repeats if is_run(folder) else 1)
    manifest.conditions = benchmark.settings.signed("replies")
    parties = {"model": model}
    for protocol, tasks in benchmark.protocols(items).items():
        manifest.conditions |= protocol.conditions({task: dataset.tasks[task] for task in tasks})
        parties |= protocol.parties(tasks)

    assessors = benchmark.assessors(judge, items)
    asked = [i for some in items.values() for i in sort_by_group(some) if benchmark.is_asked(i)]
    return RunPlan(
        config=config,
        folder=folder,
        benchmark=benchmark,
        dataset=dataset,
        fetched=fetched,
        model=divide_rate_limits(model, shard.count),
        manifest=manifest,
        items=items,
        jobs=Jobs(asked, repeat_variants(manifest.repeats), benchmark.arms(asked)),
        assessors=assessors,
        cost_limit=CostLimit(config.max_cost, parties | judge_models(assessors)),
        shard=shard,
    )


def _select_items(
    benchmark: Benchmark, dataset: Dataset, limit: int | None
) -> dict[str, list[Item]]:
    runnable = {name: benchmark.get_task(name).select(some) for name, some in dataset.tasks.items()}
    if not any(runnable.values()):
        raise InputError("these settings leave no item to run.", "choose other tasks or settings.")
    return {task: first_groups(items, limit) for task, items in runnable.items() if items}
