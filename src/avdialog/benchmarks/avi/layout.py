"""Reading `levels/<stage>/<FOLDER>/data.json` in place."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from avdialog.base.errors import InputError, together
from avdialog.base.reading import read_records
from avdialog.benchmarks.avi.rows import grouped, to_item
from avdialog.benchmarks.avi.tasks import SCHEMA, TASK_OF, TASKS
from avdialog.data.dataset import Dataset, Source
from avdialog.data.folder import files_in
from avdialog.data.items import Fingerprint, Item

HUB_ID = "FudanCVL/AVIBench"
OFFICIAL = Source(name="avi_bench", description="AVI-Bench", official=True)
UNOFFICIAL = Source(
    name="avi_layout", description="rows in AVI-Bench's layout, not the official set"
)


def read_levels(folder: Path, tasks: Collection[str]) -> Dataset:
    """Those of `tasks` that are in `folder`, or in a `levels/` up to two folders below it."""
    root, found = _find(folder)
    rows = {name: read_records(path) for name, path in found.items()}
    problems: list[InputError] = []
    items: dict[str, list[Item]] = {}
    for name, path in found.items():
        if TASK_OF[name] in tasks and rows[name]:
            items.setdefault(TASK_OF[name], []).extend(_items(rows[name], name, path, problems))
    if problems:
        raise together(problems)
    # The data carries no checksum, so the release is known by its row counts.
    official = all(
        len(rows.get(name, ())) == size
        for task in {TASK_OF[name] for name in found}
        for name, size in TASKS[task].folders.items()
    )
    fingerprints = {task: str(Fingerprint(some)) for task, some in items.items()}
    source = OFFICIAL if official else UNOFFICIAL
    return Dataset(source, items, fingerprints, partial(files_in, root, SCHEMA))


def _find(folder: Path) -> tuple[Path, dict[str, Path]]:
    below = (path for depth in range(3) for path in sorted(folder.glob("*/" * depth + "levels")))
    for root in (each for roots in ([folder], below) for each in roots):
        paths = {path.parent.name: path for path in sorted(root.glob("*/*/data.json"))}
        if found := {name: paths[name] for name in TASK_OF if name in paths}:
            return root, found
    raise InputError(
        f"{folder} is neither a built dataset nor AVI-Bench's layout.",
        "give the folder that holds <stage>/<TASK>/data.json, such as perception/AMIC/data.json.",
    )


def _items(rows: list[object], name: str, path: Path, problems: list[InputError]) -> list[Item]:
    base = f"{path.parent.parent.name}/{name}"
    items = []
    for position, row in enumerate(rows):
        try:
            items.append(to_item(row, name, position, base))
        except InputError as error:
            named = f' (id "{row["id"]}")' if isinstance(row, dict) and "id" in row else ""
            problems.append(error.at(f"{path}, row {position + 1}{named}"))
    return grouped(items)
