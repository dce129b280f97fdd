"""MMAU's official rule, which compares sets of words."""

import re

from avdialog.benchmarks.recorded.base import RecordedBenchmark
from avdialog.data.items import Item


def has_only_its_words(item: Item, reply: str) -> bool | None:
    """Return whether a reply has the answer's words, and none that only other options have."""
    said, answer, *options = (
        set(re.findall(r"\w+", text.lower()))
        for text in (reply, item.hidden["answer"], *item.hidden["options"])
    )
    return answer <= said and not said & set().union(*options) - answer if said else None


class Mmau(RecordedBenchmark):
    skips_missing = True
    read_official = staticmethod(has_only_its_words)
