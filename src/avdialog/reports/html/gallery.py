"""The page of `data show`, which plays a dataset's items beside their answers."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avdialog.base.errors import MediaError
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.views import ReferenceView, transcript_spans
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.reports.html.media import CopiedMediaStore, Json, LinkedMediaStore, PageMediaStore
from avdialog.reports.html.pages import render
from avdialog.reports.legend import describe
from avdialog.scoring.cues import Timeline


@dataclass(frozen=True)
class _Card:
    item: Item
    prompt: str
    reference: ReferenceView | None
    #: A script, history or transcript: each line's heading and text.
    context: Sequence[tuple[str, str]]
    media: list[Json]
    error: str | None


def write_gallery(
    benchmark: Benchmark, dataset: Dataset, shown: Mapping[str, Sequence[Item]], page: Path
) -> None:
    """Write `page`, with its media in a folder beside it if that may be redistributed."""
    beside = CopiedMediaStore(page)
    store = beside if dataset.source.redistributable else LinkedMediaStore()
    cards = {
        task: [_card(benchmark, dataset, item, store) for item in items]
        for task, items in shown.items()
    }
    media_missing = any(card.error for some in cards.values() for card in some)
    tasks = {task: describe(benchmark, task) for task in cards}
    text = render(
        "gallery.html", dataset=dataset, cards=cards, tasks=tasks, nonce=secrets.token_hex(16)
    )
    beside.write_page(text, media_missing=media_missing)


def _card(benchmark: Benchmark, dataset: Dataset, item: Item, store: PageMediaStore) -> _Card:
    task = benchmark.get_task(item.task)
    reference = task.reference_view(item) if item.hidden else None
    highlights = reference.marks if reference else ()
    context = list(reference.context) if reference else []
    if task.protocol_name == "stream":
        spans = transcript_spans(item, Timeline())
        context += [(f"Heard at {span.start:.1f} s", span.label) for span in spans]
    media, error = [], None
    try:
        files = dataset.files(item)
        for column in benchmark.schema.media:
            for position, file in enumerate(files[column.name]):
                here = column.name, position
                marks = [m for m in highlights if (m.column, m.position) == here]
                media.append(
                    {
                        "kind": column.kind,
                        "hidden": column.hidden,
                        **store.add(column.kind, file),
                        "number": position if len(files[column.name]) > 1 else None,
                        "chosen": any(mark.box is None for mark in marks),
                        "boxes": [mark for mark in marks if mark.box],
                    }
                )
    except MediaError as caught:
        error = str(caught)
    return _Card(item, task.prompt(item), reference, context, media, error)
