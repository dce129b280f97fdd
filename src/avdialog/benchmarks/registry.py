"""Benchmarks by name. Ours plug in through the same entry points as anyone's."""

import inspect
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from avdialog.base.errors import InputError, first_line, unknown_name_error
from avdialog.base.progress import print_status
from avdialog.base.validation import validate
from avdialog.benchmarks.base import Benchmark

GROUP = "avdialog.benchmarks"
PLUG_IN = f'Another package\'s benchmark must be installed, with an entry point in "{GROUP}".'
#: Those that this process has defined, which a notebook can name without an entry point.
DEFINED: dict[str, type[Benchmark]] = {}


def benchmark_names() -> list[str]:
    """Those that load. Another package's fault must not stop work on ours."""
    path = tuple(sys.path)
    working = _working(path)
    defined = (name for name, kind in DEFINED.items() if not inspect.isabstract(kind))
    return sorted({*working, *(name for name in defined if name not in _entries(path).names)})


def benchmark_class(name: str) -> type[Benchmark]:
    entries = _entries(tuple(sys.path))
    if name not in entries.names:
        if name in DEFINED:
            return _whole(DEFINED[name])
        mistyped = unknown_name_error("benchmark", name, sorted(entries.names))
        raise InputError(mistyped.problem, f"{mistyped.fix} {PLUG_IN}")
    entry = entries[name]
    try:
        found = entry.load()
    except Exception as error:
        raise InputError(
            f"the benchmark {name} ({entry.value}) cannot be loaded: {first_line(error)}",
            "mend or uninstall its package.",
        ) from error
    is_benchmark = isinstance(found, type) and issubclass(found, Benchmark)
    if not is_benchmark or getattr(found, "name", None) != name:
        raise InputError(
            f'{entry.value} is not a benchmark whose `name` is "{name}".',
            "correct the class or its entry point.",
        )
    return _whole(found)


def open_suites() -> dict[str, str]:
    """By benchmark, for those that have one."""
    suites = {name: benchmark_class(name).open_suite for name in benchmark_names()}
    return {name: suite for name, suite in suites.items() if suite}


def make_benchmark(name: str, settings: Mapping[str, Any] | None = None, **flags: Any) -> Benchmark:
    """`flags` that are not None override `settings`."""
    kind = benchmark_class(name)
    given = {flag: value for flag, value in flags.items() if value is not None}
    return kind(validate(kind.Settings, {**(settings or {}), **given}, name))


def _whole(kind: type[Benchmark]) -> type[Benchmark]:
    for method in sorted(kind.__abstractmethods__):
        raise InputError(f"the benchmark {kind.name} has no `{method}` method.", "write it.")
    return kind


@cache
def _entries(path: tuple[str, ...]) -> EntryPoints:
    """Once for each `sys.path`, since it reads every installed package's metadata."""
    return entry_points(group=GROUP)


@cache
def _working(path: tuple[str, ...]) -> tuple[str, ...]:
    names = []
    for name in sorted(_entries(path).names):
        try:
            names.append(benchmark_class(name).name)
        except InputError as error:
            print_status(f"warning: {error.problem}")
    return tuple(names)
