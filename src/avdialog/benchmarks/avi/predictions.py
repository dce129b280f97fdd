"""Replies made elsewhere: the official `tasks/<FOLDER>.json` files, or lines of key and reply."""

from collections import Counter
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.reading import read_records
from avdialog.benchmarks.avi.tasks import TASK_OF, folder_of
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.runs.journal import Line, imported_output

_SHAPES = 'a folder of <TASK>.json files, or a JSON Lines file of {"key", "reply"}'


def read_predictions(path: Path, dataset: Dataset) -> list[Line]:
    items = {item.key: item for item in dataset.items}
    if path.is_dir():
        folder = path / "tasks" if (path / "tasks").is_dir() else path
        files = [file for file in sorted(folder.iterdir()) if _folder_named(file)]
        if not files:
            raise InputError(f"{path} holds no file such as AVM.json.", f"give {_SHAPES}.")
    elif _folder_named(path):
        files = [path]
    else:
        return _keyed(path, items)
    return _positional(files, items)


def _folder_named(file: Path) -> str | None:
    name = file.stem.upper()
    return name if name in TASK_OF and file.suffix.lower() in (".json", ".jsonl") else None


def _positional(files: list[Path], items: dict[str, Item]) -> list[Line]:
    sizes = Counter(map(folder_of, items))
    slots: dict[str, list[Any]] = {}
    lines = []
    for file in files:
        folder = file.stem.upper()
        if folder in slots:
            raise InputError(f"{file}: a second file for {folder}.", "remove one of the two.")
        if folder not in sizes:
            continue
        slots[folder] = records = read_records(file)
        if any(isinstance(record, dict) and "key" in record for record in records):
            lines += _keyed(file, items)
            continue
        # The official scorer joins VSQA's two files end to end, whatever their lengths.
        start = len(slots.get("VSQA_I", range(sizes["VSQA_I"]))) if folder == "VSQA_V" else 0
        for position, slot in enumerate(records):
            key = f"{folder}/{position}"
            if slot is not None:
                output = _slot(slot, items.get(key), f"{file}, slot {position + 1}")
                if TASK_OF[folder] == "VSQA":
                    output["slot"] = start + position
                lines.append(Line(key, output=output))
    return lines


def _slot(slot: Any, item: Item | None, where: str) -> dict[str, Any]:
    if not isinstance(slot, dict) or "predict" not in slot:
        raise InputError(f'{where}: it has no "predict".', 'make it null or {"id", "predict"}.')
    output = imported_output(slot["predict"])
    if item and slot.get("id") is not None:
        ours, theirs = item.hidden["id"], str(slot["id"])
        # Leading zeros go when ids pass through a spreadsheet.
        if ours.lstrip("0") != theirs.lstrip("0"):
            output["notes"] = ["the prediction's id is not its row's; they are paired by position"]
    return output


def _keyed(path: Path, items: dict[str, Item]) -> list[Line]:
    tasks = {item.task for item in items.values()}
    lines: dict[str, Line] = {}
    for number, record in enumerate(read_records(path), 1):
        where = f"{path}, row {number}"
        if not isinstance(record, dict) or "key" not in record or "reply" not in record:
            raise InputError(f'{where}: it needs "key" and "reply".', f"give {_SHAPES}.")
        key = str(record["key"])
        task = TASK_OF.get(folder_of(key))
        if task and task not in tasks:
            continue
        if key not in items:
            raise InputError(
                f'{where}: the data has no key "{key}".',
                'use the dataset\'s "key" column, such as "AVM/0".',
            )
        if key in lines:
            raise InputError(f'{where}: a second reply for "{key}".', "keep one of the two.")
        lines[key] = Line(key, output=imported_output(record["reply"]))
    return list(lines.values())
