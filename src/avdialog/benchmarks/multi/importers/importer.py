"""The base of the importers: their source, their selection, and what they leave out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict

from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import say
from avdialog.benchmarks.multi.builder import MultiBuilder
from avdialog.benchmarks.multi.importers.archives import Archives
from avdialog.benchmarks.multi.option_order import is_summary
from avdialog.data.dataset import Source
from avdialog.data.folder import file_in, media_name, name_within
from avdialog.media.files import MediaFile
from avdialog.media.reading import opened
from avdialog.synth.dice import Dice

T = TypeVar("T")
#: Rows of `items.jsonl` without `id`, `source` or `licence`, by task.
Rows = dict[str, list[dict[str, Any]]]


class ScriptSettings(BaseModel):
    """The base of a script's `--set` settings."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Importer(MultiBuilder):
    """The base class of import scripts, which implement `read` and `about`.

    A row's `where` says where in the source it came from.
    """

    OPTIONS = frozenset({"source", "size", "seed"})
    #: What `--source` must be, for messages.
    WANTS: ClassVar[str]

    def read(self) -> Rows:
        """Read the source, and return its rows by task."""
        raise NotImplementedError("the script has no read()")

    def about(self) -> Source:
        """Describe the source. Called after `read`; languages and skipped rows are added later."""
        raise NotImplementedError("the script has no about()")

    @cached_property
    def source(self) -> Path:
        """The path given as `--source`, which must exist."""
        if not self.config.source:
            raise InputError("there is no --source.", f"give {self.WANTS}.")
        path = Path(self.config.source).expanduser()
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.", f"give {self.WANTS}.")
        return path

    @cached_property
    def archives(self) -> Archives:
        return Archives()

    @cached_property
    def skipped(self) -> Counter[str]:
        """Counts of what was left out, by a description such as "rows with no label"."""
        return Counter()

    def table(self, usual: str, endings: Sequence[str]) -> Path:
        """Return `--source` if it is a file, or else the one table in that folder."""
        if self.source.is_file():
            return self.source
        if (self.source / usual).is_file():
            return self.source / usual
        found = sorted(p for p in self.source.glob("[!.]*") if p.suffix.lower() in endings)
        if len(found) != 1:
            has = (
                f"several tables ({', '.join(p.name for p in found[:5])})" if found else "no table"
            )
            raise InputError(f"{self.source} has {has}.", f"give {self.WANTS}.")
        return found[0]

    def beside(self, table: Path, written: str) -> str:
        """Return the name of a media file that `table` gives by a relative or an absolute path."""
        name = media_name(table.parent.relative_to(self.root).as_posix(), written)
        return name_within(self.root, name) or name

    def select(
        self, entries: Iterable[T], kind: Callable[[T], Hashable], default: int | None = None
    ) -> list[T]:
        """Sample `--size` entries, balanced over `kind` as far as possible, in a shuffled order."""
        kinds = defaultdict(list)
        for entry in Dice(self.seed, "select").shuffled(entries):
            kinds[kind(entry)].append(entry)
        interleaved = (
            e for e in chain.from_iterable(zip_longest(*kinds.values())) if e is not None
        )
        return Dice(self.seed, "order").shuffled(list(interleaved)[: self.config.size or default])

    def origin(self) -> Source:
        languages = {row["lang"] for rows in self._rows.values() for row in rows}
        filled = {"languages": tuple(sorted(languages)), "limits": self._left_out()}
        return self.about().model_copy(update=filled)

    def subsets(self) -> dict[str, int]:
        return {task: len(rows) for task, rows in self._rows.items()}

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        source = self.origin()
        # Numbered, because ids outlast `data withhold` and a source's own often hold the label.
        for number, row in enumerate(self._rows[task], 1):
            row = {"id": number, "source": source.name, "licence": source.licence, **row}
            if "options" in row:
                options = sorted(row["options"])
                rng = Dice(self.seed, "options", row.get("group_id") or number, *options)
                # A source's labels have no order, so one such as "none of the above" goes last.
                options = sorted(rng.shuffled(options), key=is_summary)
                row |= {"options": options, "shuffle": False}
            if any(name in self.archives for name in _audio_names(row)):
                row["files"] = {name: self._file(name).read() for name in _audio_names(row)}
            yield row

    @cached_property
    def _rows(self) -> Rows:
        found = {task: rows for task, rows in self.read().items() if rows}
        if not found:
            why = f" {self._left_out()}" if self.skipped else ""
            raise InputError(f"{self.source} has no rows to import.{why}", f"give {self.WANTS}.")
        if self.skipped:
            say(self._left_out())
        uses = {
            name: row["where"]
            for rows in found.values()
            for row in rows
            for name in _audio_names(row)
        }
        self.archives.fetch(uses)
        bad = [
            f"{where}: {cause}"
            for name, where in uses.items()
            if (cause := self._file_problem(name))
        ]
        if bad:
            message = bad[0]
            if len(bad) > 1:
                message += f" {len(bad) - 1} more of {len(uses)} files cannot be read."
            raise InputError(message)
        return found

    def _left_out(self) -> str:
        counts = "; ".join(f"{what} ({count:,})" for what, count in self.skipped.items())
        return f"Left out: {counts}." if counts else "No row of the source was unusable."

    def _file(self, name: str) -> MediaFile:
        if name in self.archives:
            return MediaFile(name, self.archives.read(name))
        return file_in(self.root, name)

    def _file_problem(self, name: str) -> str | None:
        """Return why a file is unreadable (absent, empty, an LFS pointer, a web page), or None."""
        try:
            with opened(self._file(name)):
                return None
        except MediaError as error:
            return str(error)


def _audio_names(row: dict[str, Any]) -> list[str]:
    parts = (row, row.get("opening") or {}, *row.get("script", ()))
    return [part["audio"] for part in parts if part.get("audio")]
