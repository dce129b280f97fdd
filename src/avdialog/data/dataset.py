"""An opened dataset, wherever it is kept."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from avdialog.data.items import Item
from avdialog.media.files import MediaFile

#: An item's media, by the name of the input that holds it.
Files = Mapping[str, tuple[MediaFile, ...]]


@dataclass(frozen=True)
class MediaColumn:
    """An input that names one media file or, if `many`, a list of them."""

    name: str
    kind: Literal["image", "audio", "video"]
    many: bool

    def names(self, item: Item) -> list[str]:
        value = item.inputs.get(self.name)
        return [] if not value else value if self.many else [value]


@dataclass(frozen=True)
class Schema:
    """What the data layer must know of a benchmark's items."""

    benchmark: str
    media: tuple[MediaColumn, ...]


class Source(BaseModel):
    """Where items come from. Every score names its source."""

    #: One word for the signature, such as `avi_open@1`.
    name: str
    description: str
    #: Whether these are the rows of the paper's benchmark.
    official: bool = False
    #: The voice that speaks in a generated suite. The fingerprint does not depend on it.
    voice: str | None = None


@dataclass(frozen=True)
class Dataset:
    source: Source
    tasks: Mapping[str, list[Item]]
    fingerprints: Mapping[str, str]
    files: Callable[[Item], Files]
