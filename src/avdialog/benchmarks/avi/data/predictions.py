"""Reading saved AVI-Bench predictions: official `tasks/<FOLDER>.json` files, or key-reply rows."""

from collections import Counter
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.paths import json_stem
from avdialog.base.progress import print_status
from avdialog.base.readers import read_records
from avdialog.benchmarks.avi.tasks import TASK_OF, folder_of
from avdialog.benchmarks.predictions import is_null, predictions_file, reply_row
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord, imported_output

_FIELDS = ("id", "predict", "key", "reply")
_SHAPES = 'a folder of <TASK>.json files, or a JSON Lines file of {"key", "reply"}'


def read_predictions(path: Path, dataset: Dataset) -> list[JournalRecord]:
    """Read a predictions file or folder as journal records for the dataset's items."""
    items = {item.key: item for item in dataset.items}
    if path.is_dir():
        folder = path / "tasks" if (path / "tasks").is_dir() else path
        json_files = [file for file in sorted(folder.iterdir()) if json_stem(file.name)]
        files = [file for file in json_files if _task_folder(file)]
        if not files and (keyed := predictions_file(path)).is_file():
            return _read_by_key(keyed, _read_rows(keyed, "row"), items)
        if not files:
            raise InputError(f"{path} holds no file such as AVM.json.", f"give {_SHAPES}.")
        if others := [file.name for file in json_files if file not in files]:
            print_status(f"Not read, since no task has the name: {', '.join(others[:10])}.")
    elif _task_folder(path):
        files = [path]
    else:
        return _read_by_key(path, _read_rows(path, "row"), items)
    return _read_by_position(files, items)


def _task_folder(file: Path) -> str:
    """Return the task folder that a file is named after, or ""."""
    name = (json_stem(file.name) or "").upper()
    return name if name in TASK_OF else ""


def _read_rows(path: Path, unit: str) -> list[Any]:
    rows = read_records(path)
    for at, row in enumerate(rows):
        try:
            rows[at] = reply_row(row, _FIELDS) if isinstance(row, dict) else row
        except InputError as error:
            raise error.at(f"{path}, {unit} {at + 1}") from None
    return rows


def _read_by_position(files: list[Path], items: dict[str, Item]) -> list[JournalRecord]:
    """Read official files, whose entries are paired with rows by position."""
    sizes = Counter(map(folder_of, items))
    slots: dict[str, list[Any]] = {}
    records = []
    for file in files:
        folder = _task_folder(file)
        if folder in slots:
            raise InputError(f"{file}: a second file for {folder}.", "remove one of the two.")
        if folder not in sizes:
            continue
        slots[folder] = rows = _read_rows(file, "slot")
        if any(isinstance(row, dict) and "key" in row for row in rows):
            records += _read_by_key(file, rows, items)
            continue
        # The official scorer joins VSQA's two files end to end, whatever their lengths.
        start = len(slots.get("VSQA_I", range(sizes["VSQA_I"]))) if folder == "VSQA_V" else 0
        for position, slot in enumerate(rows):
            key = f"{folder}/{position}"
            if slot is not None:
                output = _slot_output(slot, items.get(key), f"{file}, slot {position + 1}")
                if TASK_OF[folder] == "VSQA":
                    output["slot"] = start + position
                records.append(JournalRecord(key, output=output))
    return records


def _slot_output(slot: Any, item: Item | None, where: str) -> dict[str, Any]:
    if not isinstance(slot, dict) or "predict" not in slot:
        raise InputError(f'{where}: it has no "predict".', 'make it null or {"id", "predict"}.')
    output = imported_output(slot["predict"])
    if item and item.hidden and slot.get("id") is not None:
        ours, theirs = item.hidden["id"], str(slot["id"]).strip()
        # A spreadsheet drops leading zeros, and a data frame adds a decimal.
        if ours.lstrip("0") not in (theirs.lstrip("0"), theirs.removesuffix(".0").lstrip("0")):
            output["notes"] = ["the prediction's id is not its row's; they are paired by position"]
    return output


def _read_by_key(path: Path, rows: list[Any], items: dict[str, Item]) -> list[JournalRecord]:
    """Read rows of `key` and `reply`, skipping tasks that the data does not have."""
    tasks = {item.task for item in items.values()}
    records: dict[str, JournalRecord] = {}
    for number, row in enumerate(rows, 1):
        where = f"{path}, row {number}"
        if not isinstance(row, dict) or "key" not in row or "reply" not in row:
            raise InputError(f'{where}: it needs "key" and "reply".', f"give {_SHAPES}.")
        key = str(row["key"]).strip()
        task = TASK_OF.get(folder_of(key))
        if task and task not in tasks:
            continue
        if key not in items:
            raise InputError(
                f'{where}: the data has no key "{key}".',
                'use the dataset\'s "key" column, such as "AVM/0".',
            )
        if key in records:
            raise InputError(f'{where}: a second reply for "{key}".', "keep one of the two.")
        reply = None if is_null(row["reply"]) else row["reply"]
        records[key] = JournalRecord(key, output=imported_output(reply))
    return list(records.values())
