"""Reading saved Partner-Bench predictions as journal records."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.partner.protocol import HUMAN, human_record
from avdialog.benchmarks.partner.tasks import TASKS
from avdialog.benchmarks.predictions import (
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
    reader = _PartnerPredictionReader(Recordings(path.parent))
    read_rows(path, dataset, _SHAPE, reader.add)
    lines = reader.lines()
    if not lines:
        return Predictions(lines, reader.recordings.audio)
    for item in humans:
        files = dataset.files(item)["reference_audio"]
        names = (reader.recordings.take(Job(item, HUMAN), "reply", file) for file in files)
        lines.append(human_record(item, *names))
    return Predictions(lines, reader.recordings.audio)


def read_metric_predictions(replies: Iterable[tuple[Item, Any]]) -> Predictions:
    """Read a metric's predictions: each a reply, or a row as in a predictions file."""
    reader = _PartnerPredictionReader(Recordings(None))
    read_given(replies, _SHAPE, _as_row, reader.add)
    return Predictions(reader.lines(), reader.recordings.audio)


def _as_row(item: Item, reply: Any) -> Mapping[str, Any]:
    return reply if isinstance(reply, dict) else {"reply": reply}


class _PartnerPredictionReader:
    """A collector of prediction rows, which turns them into journal records."""

    def __init__(self, recordings: Recordings) -> None:
        self.recordings = recordings
        self._lines: list[tuple[str, JournalRecord]] = []

    def add(self, item: Item, row: Mapping[str, Any]) -> None:
        audio = self.recordings.named(item, "reply", row.get("reply_audio"))
        reply = row.get("reply")
        if "reply" not in row or (audio and is_null(reply)):
            raise InputError('it has no "reply" text.', "transcribe a spoken reply, if need be.")
        if not is_null(reply):
            output = imported_output(reply) | ({"audio": audio} if audio else {})
            self._lines.append((item.task, JournalRecord(item.key, output=output)))

    def lines(self) -> list[JournalRecord]:
        spoken = {task for task, line in self._lines if "audio" in line.output}
        return [
            replace(line, output={**line.output, "spoken": task in spoken})
            for task, line in self._lines
        ]
