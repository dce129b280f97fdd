"""`run`: put a benchmark to a model."""

import os
import random
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from avdialog.api import Location
from avdialog.api.launch import assess_run, describe, ready_assessors, refuse_changes, start
from avdialog.api.opening import open_data
from avdialog.base.errors import InputError
from avdialog.benchmarks.interface import Benchmark
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item, first_groups
from avdialog.judging.judge import Judge
from avdialog.media.decoder import check_decoder, needs_decoder
from avdialog.models.fitting import dropped_kinds
from avdialog.models.settings import Settings
from avdialog.models.spec import open_model, read_settings
from avdialog.models.turn import Request, TurnModel
from avdialog.results.report import Report
from avdialog.results.scores import score_run
from avdialog.runs.folder import Run, locked
from avdialog.runs.journal import Line
from avdialog.runs.manifest import ModelRecord, differences
from avdialog.runs.scheduler import run_to_end, work_through


def run(
    benchmark: str,
    model: Location,
    out: Location,
    *,
    data: Location | None = None,
    judge: Location | None = None,
    tasks: str | Sequence[str] | None = None,
    limit: int | None = None,
    concurrency: int | None = None,
    rules: str | None = None,
    prompts: Location | None = None,
    paper: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """Ask `model` every item, keep the replies in the folder `out`, and return their scores.

    The arguments are those of `avdialog run`, with `settings` for `--set`. Calling it again
    resumes. Bad input raises `InputError`; a failed item only makes the report incomplete.
    """
    for name, value in (("limit", limit), ("concurrency", concurrency)):
        if value is not None and value < 1:
            raise InputError(f"--{name} is {value}.", "make it 1 or more.")
    flags = {"rules": rules, "prompts": prompts and os.fspath(prompts), "paper": paper or None}
    bench = make_benchmark(benchmark, settings, **flags)
    chosen = read_settings(model).overridden(bench.model_overrides())
    judging = Judge(read_settings(judge)) if judge else None
    wording = bench.prompts()
    data = data or bench.open_suite
    dataset = open_data(bench, data, tasks)
    record = ModelRecord(label=chosen.label, settings=chosen.identity())
    manifest = describe(bench, data, dataset, record, wording)
    selected = {task: first_groups(items, limit) for task, items in dataset.tasks.items()}
    asked = [item for items in selected.values() for item in items if bench.is_asked(item)]
    folder = Path(out).expanduser()

    async def launch() -> Run:
        async with AsyncExitStack() as stack:
            assessors = bench.assessors(judging, selected)
            for assessor in assessors:
                stack.push_async_callback(assessor.close)
            await bench.check_ready(dataset, assessors)
            stack.enter_context(locked(folder))
            state = start(bench, folder, manifest, selected)
            asking = any(not state.replies.done(item.key) for item in asked)
            await ready_assessors(bench, state, assessors, asking=asking)
            if asking:
                await _ask(bench, dataset, state, asked, chosen, concurrency)
            else:
                state.save()
            await assess_run(bench, state, assessors, concurrency)
            return state

    return score_run(bench, run_to_end(launch()))


async def _ask(
    benchmark: Benchmark,
    dataset: Dataset,
    state: Run,
    items: Sequence[Item],
    settings: Settings,
    concurrency: int | None,
) -> None:
    def make_request(item: Item) -> Request:
        shown = replace(item, hidden={})
        return Request(
            benchmark.messages(shown, dataset.files(shown)),
            guess=lambda: benchmark.random_reply(shown, random.Random(item.key)),
        )

    async def do(item: Item) -> Line:
        return await benchmark.protocol(item.task)(item, make_request, model, state.replies)

    model = open_model(settings)
    try:
        await model.check()
        _admit(benchmark, state, [i for i in items if not state.replies.done(i.key)], model)
        state.save()
        await work_through(
            items, do, state.replies, concurrency=concurrency or model.concurrency, title="Asking"
        )
    finally:
        await model.close()


def _admit(benchmark: Benchmark, state: Run, pending: Sequence[Item], model: TurnModel) -> None:
    """Check the loaded model against the run and its media, and record it."""
    record = state.manifest.model
    facts = {**model.facts(), "takes": sorted(model.takes)}
    if record.facts:
        refuse_changes(state, differences(record.facts, facts))
    media = {
        (column.kind, name)
        for item in pending
        for column in benchmark.schema.media
        for name in column.names(item)
    }
    opened = model.takes | ({"video"} if "audio" in model.takes else set())
    if model.reads_media and any(
        kind in opened and needs_decoder(name, kind) for kind, name in media
    ):
        check_decoder()
    record.facts = facts
    record.dropped = sorted({*record.dropped, *dropped_kinds((k for k, _ in media), model.takes)})
    if model.endpoint and model.endpoint not in record.endpoints:
        record.endpoints.append(model.endpoint)
