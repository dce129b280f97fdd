"""MULTI-Bench's prompts for the model under test."""

from pathlib import Path
from string import ascii_uppercase

from avdialog.benchmarks.multi.tasks import SPOKEN
from avdialog.benchmarks.prompts import Phrases
from avdialog.data.items import Item
from avdialog.models.client import quote_for_prompt


class MultiPrompts(Phrases):
    """The prompts in `prompts.toml`, with the overrides in `file`."""

    def __init__(self, file: str | None = None) -> None:
        super().__init__(Path(__file__).with_suffix(".toml"), file)

    def text(self, item: Item, *, transcript: bool = False) -> str:
        """Return a question with its options, or the system message of a dialogue."""
        inputs = item.inputs
        words = self.words(inputs["lang"])
        if item.task in SPOKEN:
            return words["dialogue"]
        options = zip(ascii_uppercase, inputs["options"], strict=False)
        lines = [
            f"{words['transcript']} {quote_for_prompt(inputs['transcript'])}" if transcript else "",
            inputs["context"],
            inputs["question"],
            *(f"{letter}. {option}" for letter, option in options),
            words["choose_many" if inputs["multiple"] else "choose_one"],
        ]
        return "\n".join(filter(None, lines))
