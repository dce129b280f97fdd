"""An opened dataset, wherever it is kept."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import InputError
from avdialog.data.items import Item
from avdialog.media.files import MediaFile

#: An item's media, by the name of the input that holds it.
Files = Mapping[str, tuple[MediaFile, ...]]


@dataclass(frozen=True)
class CutFile(MediaFile):
    """An excerpt of the file `whole`, encoded when read. Its bytes vary with FFmpeg's version."""

    whole: MediaFile = field(kw_only=True)


@dataclass(frozen=True)
class MediaColumn:
    """An input that names one media file or, if `many`, a list of them."""

    name: str
    kind: Literal["image", "audio", "video"]
    many: bool
    #: Whether it is part of the answer, and so named in the item's `hidden`.
    hidden: bool = False

    def names(self, item: Item) -> list[str]:
        """Return the names of an item's files in this column."""
        value = (item.hidden if self.hidden else item.inputs).get(self.name)
        return [] if not value else value if self.many else [value]


@dataclass(frozen=True)
class Schema:
    """A benchmark's name and the media columns of its items."""

    benchmark: str
    media: tuple[MediaColumn, ...]


class Source(BaseModel):
    """Where items come from, and on what terms. Every score names its source."""

    model_config = ConfigDict(frozen=True)

    #: One word for the signature, such as `avi_open@1`.
    name: str = Field(pattern=r"^[\w.@-]+$")
    description: str
    #: A Hub licence id such as `cc-by-4.0`, or the name of other terms. None is unknown.
    licence: str | None = None
    redistributable: bool = False
    #: For the card: who made the media and the labels, and what the data cannot test.
    credit: str = "Not stated."
    limits: str = "Not stated."
    #: The card's template in `cards/`.
    card: str = "custom.md"
    #: Whether these are the rows of the paper's benchmark.
    official: bool = False
    #: The voice that speaks in a generated suite. The fingerprint does not depend on it.
    voice: str | None = None
    #: Notes that every report on this data shows.
    notes: tuple[str, ...] = ()
    #: For the card: the codes of the items' languages.
    languages: tuple[str, ...] = ("en",)


def _default_location(item: Item) -> str:
    return f"item {item.key}"


@dataclass(frozen=True)
class Dataset:
    """The items of an opened dataset by task, with access to their media."""

    source: Source
    tasks: Mapping[str, list[Item]]
    fingerprints: Mapping[str, str]
    files: Callable[[Item], Files]
    #: The file and row that an item came from, for messages.
    where: Callable[[Item], str] = _default_location
    #: The errors of the files and rows that could not be read into `tasks`.
    problems: Sequence[InputError] = ()
    #: Whether the items lack their `hidden` part, so that they can be run but not scored.
    withheld: bool = False
    #: By task, the Parquet files that hold its media. Only a built dataset has them.
    stores: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    #: By key, an item's options in their original order, if the item reorders them.
    row_options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Reads the data as avdialog 0.1.0 did, if that differs. Runs made by 0.1.0 hold those items.
    first_reading: Callable[[], "Dataset"] | None = None

    @property
    def items(self) -> list[Item]:
        return [item for items in self.tasks.values() for item in items]

    def as_stored(self, stored: Mapping[str, str]) -> "Dataset":
        """Switch to 0.1.0's items in each task where they match the `stored` fingerprint."""
        other = [task for task, now in self.fingerprints.items() if stored.get(task, now) != now]
        if not other or self.first_reading is None:
            return self
        first = self.first_reading()
        kept = [task for task in other if first.fingerprints[task] == stored[task]]
        keys = {item.key for task in kept for item in first.tasks[task]}
        return replace(
            self,
            tasks={**self.tasks, **{task: first.tasks[task] for task in kept}},
            fingerprints={**self.fingerprints, **{task: stored[task] for task in kept}},
            row_options={key: row for key, row in self.row_options.items() if key not in keys},
        )

    def sound(self) -> "Dataset":
        """Return this dataset, or raise if any of it could not be read."""
        if not self.problems:
            return self
        first, more = self.problems[0], len(self.problems) - 1
        others = f" `avdialog data check` lists this and {more} more." if more else ""
        raise InputError(first.problem, f"{first.fix}{others}")
