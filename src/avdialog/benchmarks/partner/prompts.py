"""The words that the model under test is given."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from avdialog.benchmarks.phrases import Phrases
from avdialog.data.items import Item
from avdialog.judging.judge import quoted


class Prompts(Phrases):
    def __init__(self, file: str | None = None) -> None:
        super().__init__(Path(__file__).with_suffix(".toml"), file)

    def system(self, item: Item) -> str:
        return self.words(item.inputs["lang"])["system"]

    def text(self, item: Item, transcript: Sequence[Mapping[str, Any]] = ()) -> str:
        inputs = item.inputs
        words = self.words(inputs["lang"])
        # A label such as "B" means nothing to a model that only sees and hears.
        place = "continuing" if inputs["history"][-1]["speaker"] == inputs["role"] else "answering"
        lines = [
            words["transcript"] if transcript else "",
            *(f"{quoted(turn['speaker'])}: {quoted(turn['text'])}" for turn in transcript),
            f"{words['role']} {quoted(inputs['role'])}. {words[place]}",
            f"{words['persona']} {quoted(inputs['persona'])}" if inputs["persona"] else "",
            words["ask"],
        ]
        return "\n".join(filter(None, lines))


_ours = cache(Prompts)


def prompt_of(item: Item) -> str:
    """For a dataset's `prompt` column, which stands alone."""
    return f"{_ours().system(item)}\n{_ours().text(item)}"
