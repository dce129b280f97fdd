"""The words that the model under test is given."""

from functools import cache
from pathlib import Path
from string import ascii_uppercase

from avdialog.base.errors import InputError, unknown
from avdialog.base.reading import read_toml
from avdialog.base.writing import digest
from avdialog.benchmarks.multi.tasks import SPOKEN
from avdialog.data.items import Item
from avdialog.judging.judge import quoted
from avdialog.runs.manifest import PromptRecord

_OURS = Path(__file__).with_suffix(".toml")


class Prompts:
    """Ours, with whatever a user's file of the same shape replaces or adds."""

    def __init__(self, file: str | None = None) -> None:
        self._name = Path(file).stem if file else "avdialog"
        self._words: dict[str, dict[str, str]] = read_toml(_OURS)
        for lang, table in (read_toml(Path(file).expanduser()) if file else {}).items():
            if not isinstance(table, dict) or not all(isinstance(t, str) for t in table.values()):
                raise InputError(
                    f'{file}: "{lang}" is not a table of texts.',
                    'write, say, [en] and under it dialogue = "...".',
                )
            for name in table.keys() - self._words["en"].keys():
                raise unknown("prompt", name, self._words["en"]).at(f"{file}, [{lang}]")
            self._words[lang] = {**self._words.get(lang, self._words["en"]), **table}

    def text(self, item: Item, *, transcript: bool = False) -> str:
        """A question with its options, or the system message of a dialogue."""
        inputs = item.inputs
        words = self._words.get(inputs["lang"], self._words["en"])
        if item.task in SPOKEN:
            return words["dialogue"]
        options = zip(ascii_uppercase, inputs["options"], strict=False)
        lines = [
            f"{words['transcript']} {quoted(inputs['transcript'])}" if transcript else "",
            inputs["context"],
            inputs["question"],
            *(f"{letter}. {option}" for letter, option in options),
            words["choose_many" if inputs["multiple"] else "choose_one"],
        ]
        return "\n".join(filter(None, lines))

    def record(self) -> PromptRecord:
        return PromptRecord(name=self._name, digest=digest(self._words))


_ours = cache(Prompts)


def prompt_of(item: Item) -> str:
    """For a dataset's `prompt` column."""
    return _ours().text(item)
