"""Checks that cost nothing, made before a suite is built or a dataset is downloaded."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import UnavailableError
from avdialog.benchmarks.base import Benchmark
from avdialog.engine.assessment import closing_assessors, warn_unavailable
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import judge_models
from avdialog.models.asr.settings import OpenAIRecogniserSettings
from avdialog.models.client import LLMClient
from avdialog.models.registry import open_model, open_recogniser
from avdialog.models.settings import CascadeSettings, ModelSettings, RemoteSettings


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
        for protocol, names in benchmark.protocols(tasks).items():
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
