"""Building a dataset by running a dataset script."""

import inspect
import os
import secrets
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avdialog.base.errors import InputError, first_line, unknown_name_error
from avdialog.base.imports import import_python_file
from avdialog.base.paths import Location, bundled_dir
from avdialog.benchmarks.registry import TOML, benchmark_class, benchmark_names, named_benchmark
from avdialog.data.dataset import DatasetIndex

if TYPE_CHECKING:
    from avdialog.benchmarks.builders.base import ItemBuilder

PRIVATE_SEED_BITS = 128


def dataset_scripts() -> dict[str, Path]:
    """Return the dataset scripts that ship with avdialog, by name."""
    found = sorted(bundled_dir("dataset_scripts").glob("*/*.py"))
    return {path.stem: path for path in found if path.stem == path.parent.name}


def build(
    script: Location,
    out: Location,
    *,
    source: Location | None = None,
    size: int | None = None,
    seed: int | str | None = None,
    voice: Location | None = None,
    model: Location | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, int]:
    """Write a dataset to the new folder `out`, and return how many items each task has.

    `script` is a dataset script's name or path. The arguments are those of `avdialog data build`.
    """
    from avdialog.benchmarks.builders.writer import write_dataset

    if size is not None and size < 1:
        raise InputError(f"--size is {size}.", "make it 1 or more.")
    named = {"source": source, "voice": voice, "model": model}
    paths = {name: path and os.fspath(path) for name, path in named.items()}
    options = {
        **paths,
        "size": size,
        "seed": _parse_seed(seed),
        "settings": dict(settings or {}) or None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    converter = _converter(os.fspath(script))
    path = Path(script) if converter else _find_script(os.fspath(script))
    try:
        kind = converter or _load_builder(path)
        if unused := sorted(given.keys() - _options(kind)):
            flag = "set" if unused[0] == "settings" else unused[0]
            raise InputError(f"{script} has no use for --{flag}.", "leave it out.")
        builder = kind(**given)
        index = DatasetIndex(
            benchmark=kind.SCHEMA.benchmark,
            source=builder.origin(),
            seed=str(builder.seed) if "seed" in kind.OPTIONS else None,
            tasks={},
        )
        write_dataset(
            Path(out).expanduser(),
            builder.row_format,
            index,
            builder.subsets(),
            builder.examples,
            builder.fingerprints(),
        )
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path.resolve())]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {first_line(error)}", "correct the script.") from error
    return {name: task.items for name, task in index.tasks.items()}


def _options(kind: type["ItemBuilder"]) -> frozenset[str]:
    """Return a script's options. Any script of dialogues takes the voice that says their lines."""
    tasks = benchmark_class(kind.SCHEMA.benchmark).declared_tasks.values()
    return kind.OPTIONS | {"voice" for task in tasks if task.protocol_name == "dialogue"}


def _parse_seed(seed: int | str | None) -> int | None:
    if seed == "private":
        return secrets.randbits(PRIVATE_SEED_BITS)
    try:
        return None if seed is None else int(seed)
    except ValueError:
        raise InputError("--seed is not a number.", "give a whole number, or `private`.") from None


def _converter(name: str) -> type["ItemBuilder"] | None:
    """Return a builder for a benchmark's own rows, which need no script, or None."""
    if name.lower().endswith(TOML):
        name = named_benchmark(name).name
    elif name in dataset_scripts() or Path(name).is_file() or name not in benchmark_names():
        return None
    if benchmark_class(name).open_suite:
        return None
    from avdialog.benchmarks.builders.base import LayoutBuilder
    from avdialog.benchmarks.qa.benchmark import TableBenchmark

    members: dict[str, Any] = {"BENCHMARK": name, "__module__": __name__}
    if issubclass(benchmark_class(name), TableBenchmark):  # whose `--set` says how rows are read
        members["OPTIONS"] = LayoutBuilder.OPTIONS | {"settings"}
    return type("Rows", (LayoutBuilder,), members)


def _find_script(script: str) -> Path:
    path = dataset_scripts().get(script, Path(script).expanduser())
    if path.is_dir():
        path = path / f"{path.resolve().name}.py"
    if not path.is_file():
        raise unknown_name_error("dataset script", script, dataset_scripts())
    return path


def _load_builder(path: Path) -> type["ItemBuilder"]:
    from avdialog.benchmarks.builders.base import ItemBuilder

    module = import_python_file(path)
    for _, found in inspect.getmembers(module, inspect.isclass):
        if issubclass(found, ItemBuilder) and found.__module__ == module.__name__:
            return found
    raise InputError(
        f"{path} defines no builder.",
        "see `Your own script` in docs/data.md. For the rows of a benchmark that it defines, give "
        f"that benchmark's name, and --benchmark {path}.",
    )
