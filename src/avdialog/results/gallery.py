"""A page on which a person can play a dataset's items beside their answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from avdialog.base.errors import MediaError
from avdialog.base.writing import digest, write_text
from avdialog.benchmarks.interface import Benchmark, Exhibit
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaFile
from avdialog.media.images import image_payload
from avdialog.results.templating import render

_MAX_SIDE = 1280
_VIDEO_SUFFIXES = (".mp4", ".webm", ".mkv", ".mov")


@dataclass(frozen=True)
class _Card:
    item: Item
    prompt: str
    exhibit: Exhibit | None
    media: list[dict[str, Any]]
    error: str | None


def write_gallery(
    benchmark: Benchmark, dataset: Dataset, shown: Mapping[str, Sequence[Item]], page: Path
) -> None:
    """Write `page`, and the media that it plays into a folder beside it."""
    folder = page.with_name(f"{page.stem}_files")
    folder.mkdir(parents=True, exist_ok=True)
    cards = {
        task: [_card(benchmark, dataset, item, folder) for item in items]
        for task, items in shown.items()
    }
    write_text(page, render("gallery.html", dataset=dataset, cards=cards))


def _card(benchmark: Benchmark, dataset: Dataset, item: Item, folder: Path) -> _Card:
    exhibit = benchmark.exhibit(item) if item.hidden else None
    media, error = [], None
    try:
        files = dataset.files(item)
        for column in benchmark.schema.media:
            for position, file in enumerate(files[column.name]):
                here = column.name, position
                marks = [
                    m for m in (exhibit.marks if exhibit else ()) if (m.column, m.position) == here
                ]
                media.append(
                    {
                        "kind": column.kind,
                        "hidden": column.hidden,
                        "url": playable(column.kind, file, folder),
                        "number": position if len(files[column.name]) > 1 else None,
                        "chosen": any(mark.box is None for mark in marks),
                        "boxes": [mark for mark in marks if mark.box],
                    }
                )
    except MediaError as caught:
        error = str(caught)
    return _Card(item, benchmark.prompt(item), exhibit, media, error)


def playable(kind: str, file: MediaFile, folder: Path) -> str:
    """Write a copy that a browser opens, under a name of our own, and return its address."""
    if kind == "image":
        mime, data = image_payload(file, _MAX_SIDE)
        suffix = f".{mime.partition('/')[2]}"
    elif kind == "audio":
        suffix, data = ".wav", plain_wav(file) or load_sound(file).wav()
    else:
        suffix, data = PurePosixPath(file.name).suffix.lower(), file.read()
    known = kind != "video" or suffix in _VIDEO_SUFFIXES
    path = folder / f"{digest(file.name)}{suffix if known else '.mp4'}"
    path.write_bytes(data)
    return quote(f"{folder.name}/{path.name}")
