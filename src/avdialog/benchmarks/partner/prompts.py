"""Partner-Bench's prompts for the model under test."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from avdialog.benchmarks.prompts import Phrases
from avdialog.data.items import Item
from avdialog.models.client import quote_for_prompt


class PartnerPrompts(Phrases):
    """The prompts in `prompts.toml`, with the overrides in `file`."""

    def __init__(self, file: str | None = None) -> None:
        super().__init__(Path(__file__).with_suffix(".toml"), file)

    def system(self, item: Item) -> str:
        """Return the system message in the item's language."""
        return self.words(item.inputs["lang"])["system"]

    def text(self, item: Item, transcript: Sequence[Mapping[str, Any]] = ()) -> str:
        """Return the user message's text, with the history's `transcript` if one is given."""
        inputs = item.inputs
        words = self.words(inputs["lang"])
        # A label such as "B" means nothing to a model that only sees and hears.
        place = "continuing" if inputs["history"][-1]["speaker"] == inputs["role"] else "answering"
        lines = [words["transcript"]] if transcript else []
        for turn in transcript:
            lines.append(f"{quote_for_prompt(turn['speaker'])}: {quote_for_prompt(turn['text'])}")
        lines.append(f"{words['role']} {quote_for_prompt(inputs['role'])}. {words[place]}")
        if inputs["persona"]:
            lines.append(f"{words['persona']} {quote_for_prompt(inputs['persona'])}")
        lines.append(words["ask"])
        return "\n".join(filter(None, lines))
