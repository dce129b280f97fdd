"""The runs of a plan: each of its models, checkpoints included, against each of its benchmarks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.mappings import merge_nested
from avdialog.base.paths import to_nfc
from avdialog.base.writers import digest
from avdialog.benchmarks.registry import named_benchmark
from avdialog.engine.plan import RunConfig
from avdialog.models.registry import model_settings, model_table
from avdialog.models.settings import ModelSettings
from avdialog.sweeps.checkpoints import Checkpoint, find_checkpoints, is_pattern
from avdialog.sweeps.plan import HERE, ModelTable, Plan

PLACEHOLDER = "{checkpoint}"
_LOCAL = "hf:"
_FOLDER_BYTES = 120
_HUB_ID = re.compile(r"\w[\w.-]*(/(?!checkpoint-[0-9]+$)\w[\w.-]*)?")


@dataclass(frozen=True)
class SweepModel:
    """A model of a plan, or one checkpoint of it."""

    #: The place of its table among the plan's models.
    index: int
    name: str
    #: The curve that it is a point of, if it has a step.
    series: str
    step: int | None
    checkpoint: Checkpoint | None = None

    @property
    def is_gone(self) -> bool:
        """Whether its weights are no longer there, as a Trainer's earlier checkpoints are not."""
        return bool(self.checkpoint and self.checkpoint.is_gone)


@dataclass(frozen=True)
class SweepRun:
    """One model on one benchmark."""

    model: SweepModel
    #: The benchmark's place in the plan, and its name there.
    index: int
    benchmark: str

    def __str__(self) -> str:
        return f"{self.model.name} on {self.benchmark}"

    def folder(self, out: Path) -> Path:
        return out / folder_name(self.model.name) / folder_name(self.benchmark)

    def config(self, plan: Plan, out: Path, **more: Any) -> RunConfig:
        """Return the options of the `run` command that this is."""
        table = plan.benchmarks[self.index]
        options = table.model_dump(exclude={"name", "set"}) | more
        options["concurrency"] = plan.models[self.model.index].concurrency or table.concurrency
        model = settings_of(plan, self.model)
        return RunConfig(model=model, out=self.folder(out), settings=table.set, **options)


def folder_name(name: str) -> str:
    """Return the one folder that stands for a name, whatever characters that has.

    >>> folder_name("../out/checkpoint-500"), folder_name("openai:gpt-4.1")
    ('out-checkpoint-500', 'openai-gpt-4.1')
    """
    words = re.sub(r"[^\w.+=@-]+", "-", to_nfc(name)).strip(".-")
    # The sweep's own files have these endings.
    plain = re.sub(r"(?i)\.(html|json)$", r"-\1", words).encode()
    if 0 < len(plain) <= _FOLDER_BYTES:
        return plain.decode()
    return f"{plain[-_FOLDER_BYTES:].decode(errors='ignore')}-{digest(name)}".lstrip(".-")


def runs_of(plan: Plan, known: Sequence[Checkpoint]) -> list[SweepRun]:
    """Return a plan's runs in order, model by model."""
    models: list[SweepModel] = []
    names = []
    for index in range(len(plan.models)):
        with plan.file.at("models", index, default="model"):
            models += _models_of(plan, index, known)
    for index, table in enumerate(plan.benchmarks):
        with plan.file.at("benchmarks", index, default="benchmark"):
            kind = named_benchmark(table.benchmark)
            names.append(table.name or kind.name)
    _refuse_shared_folders(plan, "models", [(model.index, model.name) for model in models])
    _refuse_shared_folders(plan, "benchmarks", list(enumerate(names)))
    return [SweepRun(model, *named) for model in models for named in enumerate(names)]


def settings_of(plan: Plan, model: SweepModel) -> ModelSettings:
    """Return a model's settings, under its name in the sweep."""
    values, where, _ = _template(
        plan.models[model.index], [model.checkpoint] if model.checkpoint else []
    )
    if model.checkpoint is not None:
        values = _filled(values, model.checkpoint.path)
    return model_settings({**values, "name": model.name}, where)


def _models_of(plan: Plan, index: int, known: Sequence[Checkpoint]) -> Iterator[SweepModel]:
    table = plan.models[index]
    values, where, pattern = _template(table, known)
    settings = model_settings(values, where)
    at_step = "" if table.step is None else f"@{table.step}"
    if pattern is None:
        yield SweepModel(index, settings.label + at_step, settings.label, table.step)
        return
    if at_step and is_pattern(pattern):
        raise InputError('"step" cannot be that of several checkpoints.', "remove it.")
    found = find_checkpoints(pattern, known, folders=not table.checkpoints)
    if not found:
        key = '"checkpoints": ' if table.checkpoints else ""
        raise InputError(
            f"{key}{pattern} matches no checkpoint.",
            "correct it. A relative path starts at the current folder.",
        )
    if at_step:
        found = [min(found, key=lambda each: each.is_gone)]
    families = {each.family for each in found if each.step is not None}
    for each in found:
        name, series, step = each.name, each.family, each.step
        if at_step:
            series, step = settings.name or each.path, table.step
            name = series + at_step
        elif settings.name:
            name = f"{settings.name}/{each.short_name}"
            series = settings.name if len(families) < 2 else f"{settings.name}: {each.family}"
        yield SweepModel(index, name, series, step, each)


def _template(
    table: ModelTable, known: Sequence[Checkpoint]
) -> tuple[dict[str, Any], str, str | None]:
    """Return a model's table with `PLACEHOLDER`, its name in errors, and its checkpoints."""
    values, where = model_table(table.model)
    own = {**(table.model_extra or {}), **({"name": table.name} if table.name else {})}
    if values.get("model") != table.model:
        where += " with this table's keys" * bool(table.model_extra)
    else:
        where = HERE
    values, pattern = merge_nested(values, own), table.checkpoints
    has_placeholder = _filled(values, "") != values
    spec = str(values.get("model"))
    if pattern and not has_placeholder:
        if not spec.startswith(_LOCAL):
            raise InputError(
                'no setting of this model says where its "checkpoints" go.',
                f'write {PLACEHOLDER} in one, as in model = "hf:{PLACEHOLDER}".',
            )
        # Checkpoints take the settings of the model that they were trained from.
        values = {name: each for name, each in values.items() if name != "revision"}
        return {**values, "model": _LOCAL + PLACEHOLDER}, where, pattern
    if has_placeholder and not pattern:
        raise InputError(f"{PLACEHOLDER} stands for nothing.", 'add checkpoints = "PATTERN".')
    path = spec.removeprefix(_LOCAL)
    if not pattern and spec.startswith(_LOCAL) and path.strip() and _is_local(path, known):
        return {**values, "model": _LOCAL + PLACEHOLDER}, where, path
    return values, where, pattern


def _is_local(path: str, known: Sequence[Checkpoint]) -> bool:
    """Return whether a text is a path, and no Hub id."""
    is_known = any(each.path == path for each in known)
    return is_known or Path(path).expanduser().exists() or not _HUB_ID.fullmatch(path)


def _filled(value: Any, path: str) -> Any:
    if isinstance(value, dict):
        return {name: _filled(each, path) for name, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, path) for each in value]
    return value.replace(PLACEHOLDER, path) if isinstance(value, str) else value


def _refuse_shared_folders(plan: Plan, key: str, names: Sequence[tuple[int, str]]) -> None:
    seen: dict[str, tuple[int, str]] = {}
    for index, name in names:
        # Some file systems ignore case.
        if (folder := folder_name(name).casefold()) in seen:
            first, other = seen[folder]
            line = plan.file.line(key, first)
            with plan.file.at(key, index, default="name"):
                raise InputError(
                    f"{name} would share a folder with {other}, of line {line}.",
                    'give one of them another "name".',
                )
        seen[folder] = index, name
