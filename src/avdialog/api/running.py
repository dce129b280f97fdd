"""`run`: put a benchmark to a model, alone or as one of several processes."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from avdialog.api import Location
from avdialog.api.asking import Plan
from avdialog.api.launch import Launch
from avdialog.api.opening import open_data, task_names, will_fetch
from avdialog.api.paying import Purse, judges_of
from avdialog.api.preflight import preflight
from avdialog.api.resuming import (
    describe,
    make_judge,
)
from avdialog.api.stored_data import as_in_run
from avdialog.base.errors import InputError, unknown
from avdialog.benchmarks.interface import Benchmark
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item, first_groups, group_by_group
from avdialog.models.fitting import DROPS
from avdialog.models.settings import CascadeSettings, RemoteSettings, Settings
from avdialog.models.spec import read_settings
from avdialog.runs.folder import is_run, read_manifest
from avdialog.runs.jobs import Jobs, variants
from avdialog.runs.loop import run_to_end
from avdialog.runs.manifest import ModelRecord
from avdialog.runs.shards import Shard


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
        raise unknown("kind to drop", drop, DROPS)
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
    folder, fetched = Path(out).expanduser(), will_fetch(bench, data)
    # A finished run needs no server, so a stored one is checked only once it is known to have work.
    if fetched and not (dry_run or is_run(folder)):
        preflight(bench, task_names(bench, tasks), judging, chosen)
    dataset = as_in_run(open_data(bench, data, tasks), out)
    record = ModelRecord(label=chosen.label, settings={**chosen.identity(), "drop": drop})
    manifest = describe(bench, data, dataset, record, wording)
    manifest.repeats = repeats = repeats or (read_manifest(folder).repeats if is_run(folder) else 1)
    selected = _selection(bench, dataset, limit)
    manifest.conditions = bench.conditions({task: dataset.tasks[task] for task in selected})
    assessors = bench.assessors(judging, selected)
    purse = Purse(max_cost, {"model": chosen, **bench.parties(selected), **judges_of(assessors)})
    asked = [i for items in selected.values() for i in group_by_group(items) if bench.is_asked(i)]
    jobs, share = Jobs(asked, variants(repeats), bench.arms(asked)), share_of(chosen, shard.count)
    protocols = {task: bench.protocol(task) for task in selected}
    plan = Plan(bench, dataset, jobs, share, concurrency, cache, drop, protocols)
    launch = Launch(plan, folder, manifest, selected, assessors, not judge, purse, shard)
    if dry_run:
        from avdialog.api.preview import preview

        if shard.index:
            return {}
        return preview(plan, launch.resumed(), assessors, purse.parties, fetched)
    return run_to_end(launch.follow() if shard.index else launch.lead())


def _selection(benchmark: Benchmark, dataset: Dataset, limit: int | None) -> dict[str, list[Item]]:
    runnable = {task: benchmark.select(task, items) for task, items in dataset.tasks.items()}
    if not any(runnable.values()):
        raise InputError("these settings leave no item to run.", "choose other tasks or settings.")
    return {task: first_groups(items, limit) for task, items in runnable.items() if items}


def share_of(settings: Settings, processes: int) -> Settings:
    """One process's share of the stated rates."""
    if isinstance(settings, CascadeSettings) and settings.see:
        captioner = share_of(settings.see.captioner, processes)
        see = settings.see.model_copy(update={"captioner": captioner})
        settings = settings.model_copy(update={"see": see})
    names = ("requests_per_minute", "tokens_per_minute")
    rates = {name: getattr(settings.answering, name, None) for name in names}
    return settings.overridden({name: rate / processes for name, rate in rates.items() if rate})
