"""Reading `items.jsonl` in place."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from avdialog.benchmarks.partner.rows import source_video, to_item
from avdialog.benchmarks.partner.tasks import SCHEMA, TASKS
from avdialog.data.dataset import CutFile, Dataset, Files, Source
from avdialog.data.folder import file_in
from avdialog.data.items import Item
from avdialog.data.layout import has_items, read_items, with_row_terms
from avdialog.media.excerpt import excerpt
from avdialog.media.files import MediaFile

UNOFFICIAL = Source(
    name="partner_layout",
    description="rows for Partner-Bench's task, not the official set",
    card="partner_bench.md",
)


def is_layout(folder: Path) -> bool:
    """Return whether the folder has an `items.jsonl` of Partner-Bench rows."""
    return has_items(folder, TASKS, telltales=("cut_s", "history"))


def read_layout(folder: Path, tasks: Collection[str]) -> Dataset:
    """Read the rows of `tasks` from the folder's `items.jsonl`."""
    dataset = with_row_terms(read_items(folder, SCHEMA, to_item, UNOFFICIAL, TASKS, tasks))
    return replace(dataset, files=partial(files_of, partial(file_in, folder)))


def files_of(find: Callable[[str], MediaFile], item: Item, *, cut: bool = True) -> Files:
    """Return an item's media, unread, with the video cut before the next turn.

    Cutting here, and not in a run, keeps the next turn from everything that reads a dataset.
    """
    video = find(source_video(item))
    if cut:
        part = excerpt(video, [(0.0, item.inputs["cut_s"])])
        video = CutFile(part.name, part.source, whole=video)
    spoken = item.hidden.get("reference_audio")
    return {
        "video": (replace(video, name=item.inputs["video"]),),
        "reference_audio": (find(spoken),) if spoken else (),
    }
