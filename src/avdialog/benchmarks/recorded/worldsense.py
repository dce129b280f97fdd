"""WorldSense's layout, and its reading of a reply in VLMEvalKit, to which its owner points."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from avdialog.benchmarks.recorded.base import RecordedBenchmark
from avdialog.data.items import Item


class WorldSense(RecordedBenchmark):
    official_note = "A reply with no letter is no answer. VLMEvalKit can have a model match it."

    def questions(self, task: str, record: Mapping[str, Any]) -> Iterable[Mapping[str, Any]]:
        if "question" in record:  # a flat copy
            return [record]
        return [
            {**video, **video[key], "video": name}
            for name, video in record.items()
            for key in video
            if "task" in key
        ]

    def read_official(self, item: Item, reply: str) -> str | None:
        # Of the lead-ins that it deletes, only this one has such a capital.
        return next(iter(re.findall("[A-D]", reply.replace("Answer:", ""))), None)
