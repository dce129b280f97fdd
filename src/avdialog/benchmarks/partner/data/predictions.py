"""Reading saved Partner-Bench predictions as journal records."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from avdialog.benchmarks.partner.protocol import HUMAN, human_record
from avdialog.benchmarks.partner.tasks import TASKS
from avdialog.benchmarks.predictions import (
    Given,
    Predictions,
    Recordings,
    RowShape,
    predictions_file,
    read_given,
    read_rows,
    read_spoken_replies,
)
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.runs.journal import Job

_SHAPE = RowShape(
    TASKS,
    ("id", "key", "task", "reply", "reply_audio"),
    'write {"id", "reply"}, with "reply_audio" if it was spoken.',
)


def read_predictions(path: Path, dataset: Dataset) -> Predictions:
    """Read a predictions file."""
    path = predictions_file(path)
    recordings = Recordings(path.parent)
    records = read_spoken_replies(recordings, partial(read_rows, path, dataset, _SHAPE))
    return Predictions(records, recordings.audio)


def read_metric_predictions(replies: Iterable[tuple[Item, Given]]) -> Predictions:
    """Read a metric's predictions."""
    recordings = Recordings(None)
    records = read_spoken_replies(recordings, partial(read_given, replies, _SHAPE))
    return Predictions(records, recordings.audio)


def with_real_turns(replies: Predictions, dataset: Dataset, items: Iterable[Item]) -> Predictions:
    """Add the real next turns of `items`, as replies in an arm of their own."""
    recordings, records = Recordings(None), list(replies.records)
    for item in items:
        files = dataset.files(item)["reference_audio"]
        names = (recordings.take(Job(item, HUMAN), "reply", file) for file in files)
        records.append(human_record(item, *names))
    return replace(replies, records=records, audio={**replies.audio, **recordings.audio})
