"""Benchmarks by name. Ours plug in through the same entry points as anyone's."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from avdialog.base.errors import unknown
from avdialog.base.validation import validate
from avdialog.benchmarks.interface import Benchmark

GROUP = "avdialog.benchmarks"


def benchmark_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def benchmark_class(name: str) -> type[Benchmark]:
    for entry in entry_points(group=GROUP, name=name):
        found: type[Benchmark] = entry.load()
        return found
    raise unknown("benchmark", name, benchmark_names())


def make_benchmark(name: str, settings: Mapping[str, Any] | None = None, **flags: Any) -> Benchmark:
    """`flags` that are not None override `settings`."""
    kind = benchmark_class(name)
    given = {flag: value for flag, value in flags.items() if value is not None}
    return kind(validate(kind.Settings, {**(settings or {}), **given}, name))
