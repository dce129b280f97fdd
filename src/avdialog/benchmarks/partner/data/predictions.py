"""Reading saved Partner-Bench predictions as journal records."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.partner.protocol import HUMAN, human_record
from avdialog.benchmarks.partner.tasks import TASKS
from avdialog.benchmarks.predictions import (
    AddRow,
    Predictions,
    Recordings,
    RowShape,
    is_null,
    predictions_file,
    read_given,
    read_rows,
)
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.runs.journal import Job, JournalRecord, imported_output

_SHAPE = RowShape(
    TASKS,
    ("id", "key", "task", "reply", "reply_audio"),
    'write {"id", "reply"}, with "reply_audio" if it was spoken.',
)


def read_predictions(path: Path, dataset: Dataset, humans: Iterable[Item]) -> Predictions:
    """Read a predictions file, and add the real next turns of the items in `humans`."""
    path = predictions_file(path)
    recordings = Recordings(path.parent)
    records = _read_rows(recordings, partial(read_rows, path, dataset, _SHAPE))
    if records:
        for item in humans:
            files = dataset.files(item)["reference_audio"]
            names = (recordings.take(Job(item, HUMAN), "reply", file) for file in files)
            records.append(human_record(item, *names))
    return Predictions(records, recordings.audio)


def read_metric_predictions(replies: Iterable[tuple[Item, Any]]) -> Predictions:
    """Read a metric's predictions: each a reply, or a row as in a predictions file."""
    recordings = Recordings(None)
    records = _read_rows(recordings, partial(read_given, replies, _SHAPE, _as_row))
    return Predictions(records, recordings.audio)


def _as_row(item: Item, reply: Any) -> Mapping[str, Any]:
    return reply if isinstance(reply, dict) else {"reply": reply}


def _read_rows(recordings: Recordings, read: Callable[[AddRow], None]) -> list[JournalRecord]:
    outputs = []

    def add(item: Item, row: Mapping[str, Any]) -> None:
        audio, reply = recordings.named(item, "reply", row.get("reply_audio")), row.get("reply")
        if "reply" not in row or (audio and is_null(reply)):
            raise InputError('it has no "reply" text.', "transcribe a spoken reply, if need be.")
        if not is_null(reply):
            outputs.append((item, imported_output(reply) | ({"audio": audio} if audio else {})))

    read(add)
    spoken = {item.task for item, output in outputs if "audio" in output}
    return [
        JournalRecord(item.key, output=output | {"spoken": item.task in spoken})
        for item, output in outputs
    ]
