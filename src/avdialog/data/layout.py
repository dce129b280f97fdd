"""Reading a folder with `items.jsonl` in place, whichever benchmark its rows are for."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.base.names import json_file
from avdialog.base.reading import read_filled, read_json, read_records, stream_records
from avdialog.base.tables import fold
from avdialog.base.validation import validate
from avdialog.data.dataset import Dataset, Schema, Source
from avdialog.data.fields import folded
from avdialog.data.folder import files_in
from avdialog.data.items import Fingerprint, Item, ItemShelf

ITEMS = "items.jsonl"
SOURCE = "source.json"
#: The fields that `source.json` may set. It cannot claim to be a paper's official rows.
_SOURCE_FIELDS = ("name", "description", "licence", "redistributable", "credit", "limits", "notes")
_FIELD = r"""(?i)["'“”]\s*{}\s*["'“”]\s*[:：]"""
_TASK = re.compile(_FIELD.format("task") + r"""\s*["'“”]([^"'“”\n]{1,80})""")


def items_file(folder: Path) -> Path:
    """Return the path of a folder's `items.jsonl`, allowing another case or JSON suffix."""
    return json_file(folder, ITEMS)


def has_items(folder: Path, known: Collection[str], telltales: Collection[str] = ()) -> bool:
    """Return whether most rows of the folder's `items.jsonl` name one of the `known` tasks.

    For benchmarks whose rows need no task, a field named in `telltales` counts too. Rows are not
    parsed, so that a file with broken lines is still matched to its benchmark.
    """
    path = items_file(folder)
    if not path.is_file() or _is_run(folder):
        return False
    tasks = set(map(fold, known))
    text = read_filled(path)
    if "{" not in text:
        read_records(path)  # raises an error that says what the file is
    matches = [fold(task.rstrip(".。")) in tasks for task in _TASK.findall(text)]
    matches += [True for name in telltales for _ in re.finditer(_FIELD.format(name), text)]
    return any(matches) and 2 * sum(matches) >= len(matches)


def read_items(
    folder: Path,
    schema: Schema,
    to_item: Callable[[Any], Item],
    source: Source,
    known: Sequence[str],
    wanted: Collection[str],
) -> Dataset:
    """Read the `wanted` tasks, collecting each row's error. `source.json` overrides `source`."""
    path = items_file(folder)
    if _is_run(folder):
        raise InputError(f"{folder} is a run, not a dataset.", "give the data that it was run on.")
    if not path.is_file():
        raise InputError(
            f"{folder} is neither a built dataset nor a folder with {ITEMS}.",
            f"give the folder that holds {ITEMS}, or import the data with `avdialog data build`.",
        )
    unwanted = {fold(task) for task in known if task not in wanted}
    items: dict[str, list[Item]] = {task: [] for task in known if task in wanted}
    places: dict[str, tuple[int, Any]] = {}
    problems: list[InputError] = []
    compressor = ItemShelf()
    try:
        source = _read_source(json_file(folder, SOURCE), source)
    except InputError as error:
        problems.append(error)
    try:
        for number, row in enumerate(stream_records(path), 1):
            written = row if isinstance(row, dict) else {}
            if fold(str(written.get("task"))) in unwanted:
                continue
            try:
                item = to_item(row)
                if item.key in places:
                    first = places[item.key][0]
                    raise InputError(f"row {first} has the same id.", "give each row its own.")
            except InputError as error:
                problems.append(error.at(row_place(path, number, written.get("id"))))
                continue
            places[item.key] = number, written.get("id")
            if item.task in items:
                items[item.task].append(compressor.keep(item))
    except InputError as error:
        problems.append(error)
    found = {task: some for task, some in items.items() if some}
    return Dataset(
        source,
        found,
        {task: str(Fingerprint(some)) for task, some in found.items()},
        partial(files_in, folder, schema),
        lambda item: row_place(path, *places[item.key]),
        problems,
    )


def with_row_terms(dataset: Dataset) -> Dataset:
    """Set the source's languages from the rows, and a missing licence if all rows agree."""
    languages = tuple(sorted({item.hidden["lang"] for item in dataset.items}))
    licences = {item.hidden["licence"] for item in dataset.items}
    agreed = licences.pop() if len(licences) == 1 else None
    stated = {"languages": languages, "licence": dataset.source.licence or agreed}
    return replace(dataset, source=dataset.source.model_copy(update=stated))


def _is_run(folder: Path) -> bool:
    """Return whether the folder is a run, which has an `items.jsonl` in another format."""
    try:
        with (folder / ITEMS).open("rb") as file:
            return file.read(7) == b'{"key":' and (folder / "manifest.json").is_file()
    except OSError:
        return False


def _read_source(path: Path, default: Source) -> Source:
    if not path.exists():
        return default
    stated = read_json(path)
    if not isinstance(stated, dict):
        raise InputError(f"{path} is not an object.", 'write it as {"name": ..., "licence": ...}.')
    try:
        stated = folded({re.sub("(?i)license", "licence", n): v for n, v in stated.items()})
    except InputError as error:
        raise error.at(str(path)) from None
    for name in stated:
        if name not in _SOURCE_FIELDS:
            raise unknown("field", name, _SOURCE_FIELDS).at(str(path))
    if isinstance(stated.get("notes"), str):
        stated["notes"] = [stated["notes"]]
    if not re.fullmatch(r"[\w.@-]+", str(stated.get("name", default.name))):
        raise InputError(f'{path}: "name" is not one word.', "use letters, digits and _ . @ -.")
    return validate(Source, default.model_dump() | stated, str(path))


def row_place(path: Path, number: int, identifier: object) -> str:
    """Format a row's file, number and id for a message."""
    named = "" if identifier is None else f' (id "{str(identifier)[:80]}")'
    return f"{path}, row {number}{named}"
