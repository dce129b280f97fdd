"""`avdialog.items`: the rows of `report --items` as a dataset."""

import os
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Any, cast

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.engine.report import result_of
from avdialog.reports.report import Report
from avdialog.reports.result import EvalResult

if TYPE_CHECKING:
    from datasets import Dataset


def items(
    run: Location | Report | Iterable[Location | Report],
    *more: Location | Report,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
    benchmark: Location | None = None,
) -> "Dataset":
    """Return a row for each item and trial of one run, or of several.

    Each is a run's folder, or what `run`, `score` or `report` returned. The other arguments are
    those of `report`, for the runs that are given as folders.
    """
    import pyarrow as pa
    from datasets import Dataset

    from avdialog.reports.item_table import ItemTable

    is_several = isinstance(run, Iterable) and not isinstance(run, str | dict)
    given: list[Any] = [*cast(Iterable[Any], run)] if is_several else [run]
    results: dict[str, EvalResult] = {}
    for each in (*given, *more):
        if not isinstance(each, str | os.PathLike | dict):
            raise InputError(f"{each!r:.80} is no run.", "give a run's folder, or its report.")
        result = result_of(cast(Location | Report, each), rules, judge, failed_as_wrong, benchmark)
        name = str(result.run.folder or result.model) if isinstance(each, dict) else str(each)
        results[_unused(name, results)] = result
    table = ItemTable(results)
    return Dataset(pa.Table.from_batches(table.batches(), table.schema))


def _unused(name: str, taken: Container[str]) -> str:
    """Number a name that comes again, as that of one run under two sets of rules does."""
    unique, number = name, 1
    while unique in taken:
        number += 1
        unique = f"{name} ({number})"
    return unique
