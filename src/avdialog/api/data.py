"""Building datasets with their scripts, and opening whatever `--data` names."""

import inspect
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from avdialog.base.errors import InputError, unknown
from avdialog.base.loading import load_file
from avdialog.base.paths import bundled
from avdialog.base.progress import say
from avdialog.benchmarks.interface import Benchmark
from avdialog.data.dataset import Dataset
from avdialog.data.hub import locate
from avdialog.data.index import INDEX

if TYPE_CHECKING:
    from avdialog.data.builder import ItemBuilder

Location = str | os.PathLike[str]


def scripts() -> dict[str, Path]:
    """The dataset scripts that ship with avdialog, by name."""
    found = sorted(bundled("dataset_scripts").glob("*/*.py"))
    return {path.stem: path for path in found if path.stem == path.parent.name}


def build(
    script: Location,
    out: Location,
    *,
    source: Location | None = None,
    size: int | None = None,
    seed: int | None = None,
) -> dict[str, int]:
    """Write a dataset to the new folder `out`, and return how many items each task has.

    `script` is a dataset script's name or path. The arguments are those of `avdialog data build`.
    """
    from avdialog.data.writer import write_dataset

    kind = _builder(os.fspath(script))
    options = {"source": source and os.fspath(source), "size": size, "seed": seed}
    given = {name: value for name, value in options.items() if value is not None}
    for name in sorted(given.keys() - kind.OPTIONS):
        raise InputError(f"{script} has no use for --{name}.", "leave it out.")
    index = write_dataset(kind(**given), Path(out).expanduser())
    return {name: task.items for name, task in index.tasks.items()}


def open_data(
    benchmark: Benchmark, data: Location, tasks: str | Sequence[str] | None, *, media: bool = True
) -> Dataset:
    """The chosen tasks of a built dataset, a Hub dataset or the benchmark's own layout."""
    chosen = _task_names(benchmark, tasks)
    folder = locate(os.fspath(data), media=media)
    if (folder / INDEX).is_file():
        from avdialog.data.parquet import open_built

        dataset = open_built(folder, benchmark.schema, chosen or benchmark.tasks)
    else:
        dataset = benchmark.read_layout(folder, chosen or benchmark.tasks)
    if not dataset.tasks:
        wanted = ", ".join(chosen) or benchmark.name
        raise InputError(f"{data} has no items of {wanted}.", "choose other tasks or other data.")
    for task in (task for task in chosen if task not in dataset.tasks):
        say(f"{data} has no items of {task}, so it is left out.")
    return dataset


def _task_names(benchmark: Benchmark, tasks: str | Sequence[str] | None) -> list[str]:
    known = {task.lower(): task for task in benchmark.tasks}
    names = [name.strip() for name in (tasks.split(",") if isinstance(tasks, str) else tasks or ())]
    for name in names:
        if name and name.lower() not in known:
            raise unknown("task", name, benchmark.tasks)
    return [task for low, task in known.items() if low in map(str.lower, names)]


def _builder(script: str) -> type["ItemBuilder"]:
    from avdialog.data.builder import ItemBuilder

    path = scripts().get(script, Path(script).expanduser())
    if path.is_dir():
        path = path / f"{path.resolve().name}.py"
    if not path.is_file():
        raise unknown("dataset script", script, scripts())
    module = load_file(path)
    for _, found in inspect.getmembers(module, inspect.isclass):
        if issubclass(found, ItemBuilder) and found.__module__ == module.__name__:
            return found
    raise InputError(f"{path} defines no builder.", "subclass avdialog.data.builder.ItemBuilder.")
