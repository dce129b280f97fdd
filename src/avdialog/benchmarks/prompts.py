"""A benchmark's prompts by language: its own file, with whatever a user's replaces or adds."""

from pathlib import Path

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.labels import parse_language
from avdialog.base.readers import read_toml
from avdialog.base.writers import digest
from avdialog.data.row_reader import normalise_fields
from avdialog.runs.manifest import PromptRecord


class Phrases:
    """The texts in the TOML file `ours` by language, with the overrides in `file`."""

    def __init__(self, ours: Path, file: str | None = None) -> None:
        self._name = Path(file).stem if file else "avdialog"
        self._words: dict[str, dict[str, str]] = read_toml(ours)
        seen: dict[str, str] = {}
        for written, table in (read_toml(Path(file).expanduser()) if file else {}).items():
            if not isinstance(table, dict) or not all(isinstance(t, str) for t in table.values()):
                raise InputError(
                    f'{file}: "{written}" is not a table of texts.',
                    f'write, say, [en] and under it {next(iter(self._words["en"]))} = "...".',
                )
            try:
                lang, table = parse_language(written), normalise_fields(table)
                if seen.setdefault(lang, written) != written:
                    raise InputError(f"[{seen[lang]}] is the same language.", "keep one.")
                for name in table.keys() - self._words["en"].keys():
                    raise unknown_name_error("prompt", name, self._words["en"])
            except InputError as error:
                raise error.at(f"{file}, [{written}]") from None
            self._words[lang] = {**self.words(lang), **table}

    def words(self, lang: str) -> dict[str, str]:
        """Return a language's texts by name, or the English ones if it has none."""
        return self._words.get(lang, self._words["en"])

    def record(self) -> PromptRecord:
        return PromptRecord(name=self._name, digest=digest(self._words))
