"""The benchmarks of a callback, and their options."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.mappings import merge_nested
from avdialog.engine.plan import RunConfig
from avdialog.reports.scalars import scalar_name

_MODEL_SETTINGS = "model_settings"
_OPTIONS = [
    *(each.name for each in fields(RunConfig) if each.name not in ("model", "out", "dry_run")),
    _MODEL_SETTINGS,
]


@dataclass(frozen=True)
class ScheduledBenchmark:
    """One benchmark that is run at each evaluation."""

    #: That of its folder, and the start of its scores' names.
    name: str
    #: Without a model or a folder.
    config: RunConfig
    model_settings: Mapping[str, Any] | None


def read_benchmarks(given: Any, shared: Mapping[str, Any]) -> list[ScheduledBenchmark]:
    """Check the callback's arguments, as far as that needs no model and no data."""
    if isinstance(given, str | os.PathLike):
        given = [given]
    if not (given and isinstance(given, Mapping | Sequence)):
        raise InputError(
            f"the benchmarks are {given!r:.80}.",
            'give a name, a list of names, or a dict such as {"avi": {"limit": 20}}.',
        )
    entries: Iterable[tuple[Any, Any]] = (
        given.items() if isinstance(given, Mapping) else ((each, {}) for each in given)
    )
    found: dict[str, ScheduledBenchmark] = {}
    for key, own in entries:
        if not (isinstance(key, str | os.PathLike) and isinstance(own, Mapping)):
            raise InputError(
                f"{key!r:.80} is no benchmark's name with a dict of options.",
                'write it as in {"avi": {"limit": 20}}.',
            )
        path = Path(key)
        is_file = path.suffix.lower() in (".toml", ".py")
        name = scalar_name(path.stem if is_file else os.fspath(key))
        # Some file systems ignore case.
        if not name or name.lower() in found:
            raise InputError(
                f'"{name}" cannot name a benchmark, or names two.',
                'give each a name of its own, as in {"short": {"benchmark": "avi", "limit": 5}}.',
            )
        try:
            options = merge_nested(shared, own, depth=1)
            found[name.lower()] = _scheduled(name, {"benchmark": key, **options})
        except InputError as error:
            raise error.at(name) from None
    return list(found.values())


def _scheduled(name: str, options: dict[str, Any]) -> ScheduledBenchmark:
    for key in options:
        if key not in _OPTIONS:
            raise unknown_name_error("option", str(key), _OPTIONS)
    model_settings = options.pop(_MODEL_SETTINGS, None)
    config = RunConfig(**options)
    config.make_benchmark()
    config.make_judge()
    return ScheduledBenchmark(name, config, model_settings)
