"""The shape of saved Partner-Bench predictions, and the real next turns that go beside them."""

from collections.abc import Iterable
from dataclasses import replace

from avdialog.benchmarks.partner.protocol import HUMAN, human_record
from avdialog.benchmarks.partner.tasks import TASKS
from avdialog.benchmarks.predictions import Predictions, Recordings, RowShape
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.runs.journal import Job

SHAPE = RowShape(
    TASKS,
    ("id", "key", "task", "reply", "reply_audio"),
    'write {"id", "reply"}, with "reply_audio" if it was spoken.',
)


def with_real_turns(replies: Predictions, dataset: Dataset, items: Iterable[Item]) -> Predictions:
    """Add the real next turns of `items`, as replies in an arm of their own."""
    recordings, records = Recordings(None), list(replies.records)
    for item in items:
        files = dataset.files(item)["reference_audio"]
        names = (recordings.take(Job(item, HUMAN), "reply", file) for file in files)
        records.append(human_record(item, *names))
    return replace(replies, records=records, audio={**replies.audio, **recordings.audio})
