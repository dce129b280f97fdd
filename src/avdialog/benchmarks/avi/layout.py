"""Reading `levels/<stage>/<FOLDER>/data.json` in place."""

from collections.abc import Collection
from difflib import get_close_matches
from functools import partial
from itertools import chain
from pathlib import Path

from avdialog.base.errors import InputError, unknown
from avdialog.base.reading import stream_records
from avdialog.benchmarks.avi.rows import grouped, to_item
from avdialog.benchmarks.avi.tasks import SCHEMA, TASK_OF, TASKS
from avdialog.data.dataset import Dataset, Source
from avdialog.data.folder import files_in
from avdialog.data.items import Fingerprint, Item, ItemShelf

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
    """Those of `tasks` that are in `folder`, or in a `levels/` up to two folders below it."""
    root, found = find_levels(folder)
    if not found:
        raise InputError(
            f"{folder} is neither a built dataset nor AVI-Bench's layout.",
            "give the folder that holds <stage>/<TASK>/data.json, as in perception/AMIC/data.json.",
        )
    problems: list[InputError] = []
    items: dict[str, list[Item]] = {}
    sizes, shelf = {}, ItemShelf()
    for name, path in found.items():
        wanted = name not in TASK_OF or TASK_OF[name] in tasks
        try:
            if name not in TASK_OF:
                raise unknown("task folder", name, TASK_OF).at(str(path))
            sizes[name], some = _items(name, path, shelf if wanted else None, problems)
        except InputError as error:
            problems += [error] * wanted
            continue
        if some:
            items.setdefault(TASK_OF[name], []).extend(some)
    # The data carries no checksum, so the release is known by its row counts.
    official = all(
        sizes.get(name) == size
        for task in {TASK_OF[name] for name in found if name in TASK_OF}
        for name, size in TASKS[task].folders.items()
    )

    def where(item: Item) -> str:
        name, _, position = item.key.partition("/")
        return _place(found[name], int(position), item.hidden["id"])

    return Dataset(
        OFFICIAL if official else UNOFFICIAL,
        items,
        {task: str(Fingerprint(some)) for task, some in items.items()},
        partial(files_in, root, SCHEMA),
        where,
        problems,
    )


def find_levels(folder: Path) -> tuple[Path, dict[str, Path]]:
    """The root of the layout, and each folder's `data.json`; none if there is no layout."""
    below = (path for depth in range(3) for path in sorted(folder.glob("*/" * depth + "levels")))
    for root in chain([folder], below):
        paths = {path.parent.name: path for path in sorted(root.glob("*/*/data.json"))}
        if known := {name: paths[name] for name in TASK_OF if name in paths}:
            # A misspelt folder would otherwise leave its task out unnoticed.
            near = {
                n: p for n, p in paths.items() if get_close_matches(n.upper(), TASK_OF, 1, 0.75)
            }
            return root, known | near
    return folder, {}


def _items(
    name: str, path: Path, shelf: ItemShelf | None, problems: list[InputError]
) -> tuple[int, list[Item]]:
    """How many rows a folder has and, given a shelf to keep them on, its items."""
    base = f"{path.parent.parent.name}/{name}"
    items, count = [], 0
    for count, row in enumerate(stream_records(path), 1):
        try:
            if shelf:
                items.append(shelf.keep(to_item(row, name, count - 1, base)))
        except InputError as error:
            identifier = row.get("id") if isinstance(row, dict) else None
            problems.append(error.at(_place(path, count - 1, identifier)))
    return count, grouped(items)


def _place(path: Path, position: int, identifier: object) -> str:
    return f"{path}, row {position + 1}" + (f' (id "{identifier}")' if identifier else "")
