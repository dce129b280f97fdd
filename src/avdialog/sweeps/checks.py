"""Finding a plan's faults before any model is loaded or asked."""

import sys
from collections.abc import Collection, Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path

from avdialog.base.errors import InputError, UnavailableError
from avdialog.catalog.loader import task_names
from avdialog.engine.plan import RunConfig, plan_run
from avdialog.models.cost import CostLimit
from avdialog.models.python.factory import code_hash
from avdialog.models.settings import HFSettings, ModelSettings, PythonSettings
from avdialog.protocols.base import speech_models
from avdialog.runs.shards import Shard
from avdialog.sweeps.checkpoints import Checkpoint, is_pattern
from avdialog.sweeps.grid import SweepModel, SweepRun, settings_of
from avdialog.sweeps.plan import Plan

#: By the places of a model's and a benchmark's tables in the plan: all who take part in their runs.
_ByTables = dict[tuple[int, int], CostLimit]


def check_plan(plan: Plan, runs: Sequence[SweepRun], out: Path) -> _ByTables:
    """Plan one run for each pair of tables, which opens the data but renders none of it."""
    samples = {(run.model.index, run.index): run for run in runs}
    for run in {run.model.index: run for run in runs}.values():
        with plan.file.at("models", run.model.index, default="model"):
            # One of a pattern's matches may be half written, which is for its runs to say.
            found = run.model.checkpoint
            is_match = found and (found.is_gone or is_pattern(found.pattern))
            _check_exists(settings_of(plan, run.model), found.path if found and is_match else None)
    parties: _ByTables = {}
    for pair, run in samples.items():
        with plan.file.at("benchmarks", run.index, default="drop"):
            config = run.config(plan, out, dry_run=True)
        parties[pair] = _check_run(plan, run, config)
    if plan.max_cost is not None:
        _check_prices(plan, parties)
    return parties


def check_same_training(
    plan: Plan,
    runs: Sequence[SweepRun],
    gone: Collection[SweepModel],
    known: Collection[Checkpoint],
) -> None:
    """Raise if a new checkpoint comes before a deleted one, whose scores would join its curve.

    Of the models that are `gone`, `runs` has only those with stored replies.
    """
    latest: dict[tuple[int, str], Checkpoint] = {}
    for run in runs:
        if (old := run.model.checkpoint) and run.model in gone:
            latest[run.model.index, old.family] = old
    for model in (run.model for run in runs):
        if (new := model.checkpoint) and new not in known and new.step is not None:
            old = latest.get((model.index, new.family))
            if old and new.step < (old.step or 0):
                with plan.file.at("models", model.index, default="model"):
                    raise InputError(
                        f"{new.name} is new, yet {old.name} came before it and is gone, so this "
                        "seems to be another training run.",
                        "give the model another name, or --out a new folder.",
                    )


def _check_run(plan: Plan, run: SweepRun, config: RunConfig) -> CostLimit:
    keys = "benchmarks", run.index
    with plan.file.at(*keys, default="set"):
        benchmark = config.make_benchmark()
    with plan.file.at(*keys, default="tasks"):
        tasks = task_names(benchmark, config.tasks)
    with plan.file.at(*keys, default="judge"):
        if judge := config.make_judge():
            _check_exists(judge.settings)
        benchmark.assessors(judge, tasks or benchmark.task_names)
    with plan.file.at(*keys, default="prompts"):
        benchmark.prompt_record()
    # The run itself repeats any remark on its data. A damaged run is no fault of the plan.
    unstored = replace(config, out=config.required_folder() / "none", only=None, voice=None)
    with redirect_stderr(StringIO()):
        with plan.file.at(*keys, default="data"):
            planned = plan_run(unstored, Shard())
        for name in ("voice", "only"):
            if value := getattr(config, name):
                with plan.file.at(*keys, default=name):
                    planned = plan_run(unstored := replace(unstored, **{name: value}), Shard())
    with plan.file.at(*keys, default="user"):
        for party, settings in planned.cost_limit.parties.items():
            if party != "model":
                _check_exists(settings)
        return replace(planned.cost_limit, speech=speech_models(planned.benchmark.settings))


def _check_exists(settings: ModelSettings, unchecked: str | None = None) -> None:
    """Raise if local weights or code are absent. Nothing is imported or downloaded."""
    from avdialog.models.hf.sources import find_sources

    for stage in settings.turn_models:
        if isinstance(stage, HFSettings) and stage.target != unchecked:
            try:
                find_sources(stage, download=False)
            except UnavailableError:
                continue
        module = stage.target.rpartition(":")[0]
        if type(stage) is PythonSettings and not (code_hash(stage) or module in sys.modules):
            raise InputError(
                f"{stage.model}: {module} is not found.", "check that it imports from here."
            )


def _check_prices(plan: Plan, parties: _ByTables) -> None:
    for (model, benchmark), limit in parties.items():
        own = CostLimit(None, {"model": limit.parties["model"]})
        for keys, key, some in (
            (("models", model), "model", own),
            (("benchmarks", benchmark), "judge", limit),
        ):
            if some.has_paid:
                with plan.file.at(*keys, default=key):
                    replace(some, max_cost=plan.max_cost)
    if not any(limit.has_paid for limit in parties.values()):
        with plan.file.at(default="max_cost"):
            raise InputError("the cost limit has no API model to count.", "leave it out.")
