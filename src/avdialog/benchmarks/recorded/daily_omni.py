"""Daily-Omni's official reading of a reply, in its later form, as vllm-omni ports it."""

import re

from avdialog.benchmarks.recorded.base import RecordedBenchmark
from avdialog.data.items import Item


class DailyOmni(RecordedBenchmark):
    skips_missing = True

    def read_official(self, item: Item, reply: str) -> str | None:
        text = re.split("(?i)assistant", reply, maxsplit=1)[-1].strip().upper()
        lone = re.findall(r"\b[A-D]\b", text)
        # Chinese puts no word boundary around a letter.
        loose = re.findall(r"(?:[^A-Z]|^)([A-D])(?:[^A-Z]|$)", text)
        return next(iter(lone or loose[-1:]), None)
