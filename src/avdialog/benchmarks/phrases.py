"""A benchmark's prompts by language: its own file, with whatever a user's replaces or adds."""

from pathlib import Path

from avdialog.base.errors import InputError, unknown
from avdialog.base.reading import read_toml
from avdialog.base.writing import digest
from avdialog.runs.manifest import PromptRecord


class Phrases:
    def __init__(self, ours: Path, file: str | None = None) -> None:
        self._name = Path(file).stem if file else "avdialog"
        self._words: dict[str, dict[str, str]] = read_toml(ours)
        for lang, table in (read_toml(Path(file).expanduser()) if file else {}).items():
            if not isinstance(table, dict) or not all(isinstance(t, str) for t in table.values()):
                raise InputError(
                    f'{file}: "{lang}" is not a table of texts.',
                    f'write, say, [en] and under it {next(iter(self._words["en"]))} = "...".',
                )
            for name in table.keys() - self._words["en"].keys():
                raise unknown("prompt", name, self._words["en"]).at(f"{file}, [{lang}]")
            self._words[lang] = {**self._words.get(lang, self._words["en"]), **table}

    def words(self, lang: str) -> dict[str, str]:
        return self._words.get(lang, self._words["en"])

    def record(self) -> PromptRecord:
        return PromptRecord(name=self._name, digest=digest(self._words))
