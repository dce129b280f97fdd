"""The rows of a built dataset."""

import json
from dataclasses import dataclass
from typing import Any

import datasets

from avdialog.base.errors import InputError, MediaError
from avdialog.data.card import CANARY
from avdialog.data.dataset import Files, Schema
from avdialog.data.items import Item

_TEXT_COLUMNS = ("key", "task", "group", "prompt", "reference", "inputs", "canary")
_MEDIA_FEATURES = {"image": datasets.Image, "audio": datasets.Audio, "video": datasets.Video}


@dataclass(frozen=True)
class Example:
    """An item with its media and prompt, ready to be written as a row."""

    item: Item
    files: Files
    #: The item's prompt under the default templates.
    prompt: str


def features(schema: Schema) -> datasets.Features:
    """Return the columns of a built dataset with this schema."""
    columns = {name: datasets.Value("string") for name in _TEXT_COLUMNS}
    for column in schema.media:
        feature = _MEDIA_FEATURES[column.kind]()
        columns[column.name] = datasets.List(feature) if column.many else feature
    return datasets.Features(columns)


def to_row(example: Example, schema: Schema) -> dict[str, Any]:
    """Convert an example to a row with its media embedded."""
    item = example.item
    reference = item.reference() if item.hidden else None
    texts = (
        item.key,
        item.task,
        item.group,
        example.prompt,
        reference,
        json.dumps(dict(item.inputs)),
    )
    row: dict[str, Any] = dict(zip(_TEXT_COLUMNS, (*texts, CANARY), strict=True))
    for column in schema.media:
        try:
            files = example.files.get(column.name, ())
            cells = [{"bytes": file.read(), "path": file.name} for file in files]
        except MediaError as error:
            raise InputError(f"item {item.key}: {error}") from error
        row[column.name] = cells if column.many else next(iter(cells), None)
    return row
