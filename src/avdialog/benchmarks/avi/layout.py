"""Reading `levels/<stage>/<FOLDER>/data.json` in place."""

from collections.abc import Collection
from difflib import get_close_matches
from functools import partial
from itertools import chain
from pathlib import Path

from avdialog.base.errors import InputError, unknown
from avdialog.base.names import json_file
from avdialog.base.reading import stream_records
from avdialog.benchmarks.avi.rows import grouped, to_item
from avdialog.benchmarks.avi.tasks import SCHEMA, TASK_OF, TASKS
from avdialog.data.dataset import Dataset, Source
from avdialog.data.folder import files_in
from avdialog.data.items import Fingerprint, Item, ItemShelf
from avdialog.data.layout import row_place

HUB_ID = "FudanCVL/AVIBench"
OFFICIAL = Source(
    name="avi_bench",
    description="AVI-Bench",
    licence="AVI-Bench Data Use Policy v1.0",
    card="avi_bench.md",
    official=True,
)
UNOFFICIAL = Source(
    name="avi_layout",
    description="rows in AVI-Bench's layout, not the official set",
    card="avi_bench.md",
)


def read_levels(folder: Path, tasks: Collection[str]) -> Dataset:
    """Read `tasks` from `folder`, or from a `levels/` up to two folders below it."""
    root, found = find_levels(folder)
    if not found:
        raise InputError(
            f"{folder} is neither a built dataset nor AVI-Bench's layout.",
            "give the folder that holds <stage>/<TASK>/data.json, as in perception/AMIC/data.json.",
        )
    problems: list[InputError] = []
    items: dict[str, list[Item]] = {}
    sizes, store = {}, ItemShelf()
    for name, path in found.items():
        wanted = name not in TASK_OF or TASK_OF[name] in tasks
        try:
            if name not in TASK_OF:
                raise unknown("task folder", name, TASK_OF).at(str(path))
            sizes[name], folder_items = _read_folder(
                name, path, store if wanted else None, problems
            )
        except InputError as error:
            if wanted:
                problems.append(error)
            continue
        if folder_items:
            items.setdefault(TASK_OF[name], []).extend(folder_items)
    # The data carries no checksum, so the release is known by its row counts.
    official = all(
        sizes.get(name) == size
        for task in {TASK_OF[name] for name in found if name in TASK_OF}
        for name, size in TASKS[task].folders.items()
    )

    def where(item: Item) -> str:
        name, _, position = item.key.partition("/")
        return row_place(found[name], int(position) + 1, item.hidden["id"])

    return Dataset(
        OFFICIAL if official else UNOFFICIAL,
        items,
        {task: str(Fingerprint(folder_items)) for task, folder_items in items.items()},
        partial(files_in, root, SCHEMA),
        where,
        problems,
    )


def find_levels(folder: Path) -> tuple[Path, dict[str, Path]]:
    """Return the layout's root and each task folder's `data.json`; none if there is no layout."""
    below = (path for depth in range(3) for path in sorted(folder.glob("*/" * depth + "levels")))
    for root in chain([folder], below):
        paths = _data_files(root)
        if known := {name: paths[name] for name in TASK_OF if name in paths}:
            return root, known | paths
    return folder, {}


def _data_files(root: Path) -> dict[str, Path]:
    """Find each `data.json`, in misspelt folders too, so that no task is left out unnoticed."""
    paths: dict[str, Path] = {}
    for folder in sorted(root.glob("[!.]*/[!.]*/")):
        if not get_close_matches(folder.name.upper(), TASK_OF, 1, 0.75):
            continue
        path = json_file(folder, "data.json")
        if path.is_file() and (first := paths.setdefault(folder.name, path)) != path:
            raise InputError(f"{first} and {path} are the same task.", "move one away.")
    return paths


def _read_folder(
    name: str, path: Path, store: ItemShelf | None, problems: list[InputError]
) -> tuple[int, list[Item]]:
    """Return a folder's row count and, if there is a `store` to keep them in, its items."""
    base = f"{path.parent.parent.name}/{name}"
    items, count = [], 0
    for count, row in enumerate(stream_records(path), 1):
        try:
            if store:
                items.append(store.keep(to_item(row, name, count - 1, base)))
        except InputError as error:
            identifier = row.get("id") if isinstance(row, dict) else None
            problems.append(error.at(row_place(path, count, identifier)))
    return count, grouped(items)
