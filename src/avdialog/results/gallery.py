"""A page on which a person can play a dataset's items beside their answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.base.errors import MediaError
from avdialog.benchmarks.interface import Benchmark
from avdialog.benchmarks.shown import Exhibit
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.results.playable import Beside, Linked, Store
from avdialog.results.templating import render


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
    """Write `page`, with its media in a folder beside it if that may be redistributed."""
    beside = Beside(page)
    store = beside if dataset.source.redistributable else Linked()
    cards = {
        task: [_card(benchmark, dataset, item, store) for item in items]
        for task, items in shown.items()
    }
    lacks_media = any(card.error for some in cards.values() for card in some)
    beside.write_page(render("gallery.html", dataset=dataset, cards=cards), lacks_media=lacks_media)


def _card(benchmark: Benchmark, dataset: Dataset, item: Item, store: Store) -> _Card:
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
                        "url": store.address(column.kind, file),
                        "number": position if len(files[column.name]) > 1 else None,
                        "chosen": any(mark.box is None for mark in marks),
                        "boxes": [mark for mark in marks if mark.box],
                    }
                )
    except MediaError as caught:
        error = str(caught)
    return _Card(item, benchmark.prompt(item), exhibit, media, error)
