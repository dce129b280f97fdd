"""An opened dataset: its schema, source and index, and the paths of its media files."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import InputError, MediaError
from avdialog.base.paths import find_path, to_nfc
from avdialog.base.validation import read_stored
from avdialog.data.items import Item
from avdialog.media.files import MediaFile

#: An item's media, by the name of the input that holds it.
ItemFiles = Mapping[str, tuple[MediaFile, ...]]

INDEX_FORMAT = 2
INDEX_FILE = "avdialog.json"

#: The columns with what a run makes for itself: a video's sound, and a dialogue's lines.
SOUNDTRACK, RECORDINGS = "soundtrack", "recordings"
#: The column with the recorded lines of a dialogue whose `recordings` are empty.
SPARE_RECORDINGS = "spare_recordings"
#: The `skip` of a dialogue that the voice cannot say, and the key of its `reference` that marks it.
UNSPOKEN_REASON, UNSPOKEN_MARK = "the voice cannot say its language", "unspoken"

ALLOW_OUTSIDE = "AVDIALOG_ALLOW_OUTSIDE_MEDIA"
_KINDS = {
    "audio": "wav wave flac mp3 m4a aac ogg oga opus aif aiff au caf wma",
    "video": "mp4 m4v mov mkv webm avi mpg mpeg wmv flv ogv 3gp",
    "image": "jpg jpeg png webp gif bmp tif tiff avif heic heif",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, some in _KINDS.items() for suffix in some.split()}
_ESCAPED = re.compile("[\b\f\n\r\t]")


@dataclass(frozen=True)
class CutFile(MediaFile):
    """An excerpt of the file `whole`, encoded when read. Its bytes vary with FFmpeg's version."""

    whole: MediaFile = field(kw_only=True)


@dataclass(frozen=True)
class GeneratedFile(MediaFile):
    """A file of a default suite, which is rendered when it is first read."""

    #: The file of the cache that holds it from then on.
    kept_in: Path = field(kw_only=True, repr=False)


@dataclass(frozen=True, slots=True)
class EmbeddedFile:
    """A media file inside a table."""

    file: MediaFile
    #: "audio", "video" or "image", if the table says.
    kind: str | None
    #: The path that it was stored from, if any. Rows that share a file share it.
    origin: str | None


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
class DatasetSchema:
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
class DataProblem:
    """A problem that `avdialog data check` found in one item."""

    item: Item
    problem: str
    fix: str = ""
    #: False for a warning, which does not make a run fail.
    serious: bool = True


@dataclass(frozen=True)
class MediaInfo:
    """The properties of a media file that decoded without error."""

    #: An image's width and height.
    size: tuple[int, int] = (0, 0)
    has_sound: bool = False
    #: In seconds. For a video, the length of its picture.
    duration: float = 0.0


class RequestsRecord(BaseModel):
    """What made the requests in a built dataset's rows, as a run would sign it."""

    prompts_name: str
    prompts_digest: str
    #: The voice of the dialogues' lines, if any is not a recording.
    user_voice: str | None = None
    #: Those of the dialogues' languages that it says.
    languages: list[str] = []


@dataclass(frozen=True)
class StoredRequests:
    """The part of a built dataset that lets a loop over its rows ask what a run does."""

    record: RequestsRecord
    #: By key, why a run with the default settings would get no reply to a row.
    skipped: Mapping[str, str]
    #: Reads the files of a row's `soundtrack` or `recordings`, given its key and that column.
    read: Callable[[str, str], list[bytes | None]]


class MediaMaker(Protocol):
    """What renders a default suite's media, and its dialogues' lines, as they are read."""

    #: Where they are kept.
    folder: Path

    def lacks(self, item: Item) -> bool:
        """Return whether some of an item's files have not been rendered."""

    def check(self, items: Sequence[Item]) -> None:
        """Raise `InputError` if it is known that what `items` lack cannot be rendered or kept."""

    def make(self, items: Sequence[Item]) -> None:
        """Render now what `items` lack."""

    def use_processes(self) -> None:
        """Render from now on in other processes, at a low priority."""


@dataclass(frozen=True)
class Dataset:
    """The items of an opened dataset by task, with access to their media."""

    source: Source
    tasks: Mapping[str, list[Item]]
    fingerprints: Mapping[str, str]
    files: Callable[[Item], ItemFiles]
    #: The file and row that an item came from, for messages.
    where: Callable[[Item], str] = _default_location
    #: The errors of the files and rows that could not be read into `tasks`.
    problems: Sequence[InputError] = ()
    #: Whether the items lack their `hidden` part, so that they can be run but not scored.
    withheld: bool = False
    #: By task, the files that hold its media. Only a built dataset or a default suite has them.
    stores: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    #: By key, an item's options in their original order, if the item reorders them.
    row_options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Reads the data as avdialog 0.1.0 did, if that differs. Runs made by 0.1.0 hold those items.
    legacy_reader: Callable[[], "Dataset"] | None = None
    #: Only a built dataset of format 2 or later, or a default suite, has them.
    requests: StoredRequests | None = None
    #: By key, the language of each dialogue that the dataset's voice cannot say.
    unspoken: Mapping[str, str] = field(default_factory=dict)
    #: Takes the items whose media will be read, in order. No other is unpacked or rendered ahead.
    expect: Callable[[Iterable[Item]], None] = lambda items: None
    #: Whether its media is on the Hub, and is downloaded as it is read.
    is_remote: bool = False
    #: Only a default suite has one, unless the cache holds it as a built dataset.
    maker: MediaMaker | None = None

    @property
    def items(self) -> list[Item]:
        return [item for items in self.tasks.values() for item in items]

    def as_stored(self, stored: Mapping[str, str]) -> "Dataset":
        """Switch to 0.1.0's items in each task where they match the `stored` fingerprint."""
        other = [task for task, now in self.fingerprints.items() if stored.get(task, now) != now]
        if not other or self.legacy_reader is None:
            return self
        first = self.legacy_reader()
        kept = [task for task in other if first.fingerprints[task] == stored[task]]
        keys = {item.key for task in kept for item in first.tasks[task]}
        return replace(
            self,
            tasks={**self.tasks, **{task: first.tasks[task] for task in kept}},
            fingerprints={**self.fingerprints, **{task: stored[task] for task in kept}},
            row_options={key: row for key, row in self.row_options.items() if key not in keys},
        )

    def require_valid(self) -> "Dataset":
        """Return this dataset, or raise if any of it could not be read."""
        if not self.problems:
            return self
        first, more = self.problems[0], len(self.problems) - 1
        others = f" `avdialog data check` lists this and {more} more." if more else ""
        raise InputError(first.problem, f"{first.fix}{others}")


class TaskIndex(BaseModel):
    """One task's entry in a built dataset's index."""

    items: int
    fingerprint: str
    #: The fingerprint of the rows as they are stored. It differs where answers are withheld.
    checksum: str
    #: The Parquet file of each subset, relative to the folder. Most tasks have one subset.
    files: dict[str, str]


class DatasetIndex(BaseModel):
    """The contents of a built dataset's `avdialog.json`."""

    format: int = INDEX_FORMAT
    benchmark: str
    source: Source
    #: Stored as text, since some JSON readers lose precision on 128-bit integers.
    seed: str | None = None
    withheld: bool = False
    #: None in format 1, whose rows hold only a part of each request.
    requests: RequestsRecord | None = None
    tasks: dict[str, TaskIndex]


def read_index(folder: Path) -> DatasetIndex:
    return read_stored(DatasetIndex, folder / INDEX_FILE, INDEX_FORMAT)


def media_name(folder: str, written: str) -> str:
    """Normalise a path that is relative to `folder` into one relative to the dataset's root.

    >>> media_name("a/b", ".\\\\input\\\\x.wav")
    'a/b/input/x.wav'
    """
    written = to_nfc(written.strip())
    if _ESCAPED.search(written):
        raise InputError(
            f"the path {written[:200]!r} has a control character, as a single backslash makes.",
            "write paths with /.",
        )
    written = written.replace("\\", "/")
    if written[1:3] == ":/":
        return written
    return posixpath.normpath(posixpath.join(folder, written))


def kind_of_name(name: str) -> str | None:
    """Return "audio", "video" or "image" by a file's suffix, or None.

    >>> kind_of_name("a/b.MP4"), kind_of_name("mp4")
    ('video', None)
    """
    return _KIND_OF_SUFFIX.get(posixpath.splitext(name)[1][1:].lower())


def media_folder(path: Path) -> Path:
    """Return the folder that media paths start from: `path`, or the folder of that file."""
    return path if path.is_dir() else path.parent


def find_item_files(
    find: Callable[[str], MediaFile], schema: DatasetSchema, item: Item
) -> ItemFiles:
    """Return an item's media files by column, each looked up by its name."""
    return {column.name: tuple(map(find, column.names(item))) for column in schema.media}


def resolve_item_files(root: Path, schema: DatasetSchema, item: Item) -> ItemFiles:
    """Return an item's media files under `root`, by column."""
    return find_item_files(partial(resolve_media_file, root), schema, item)


def resolve_media_file(root: Path, name: str) -> MediaFile:
    """Return the media file `name` under `root`, refusing a path or link that leaves it.

    A downloaded dataset must not be able to send the user's other files to a server.
    """
    if os.environ.get(ALLOW_OUTSIDE) == "1":
        return MediaFile(name, find_path(root, name))
    inside = relative_name(root, name)
    path = None if inside is None else _path_if_inside(root, inside)
    if path is None:
        how = "lies" if inside is None else "a link leads"
        raise MediaError(
            f"{name}: {how} outside the dataset's folder. Move it in, or set {ALLOW_OUTSIDE}=1."
        )
    return MediaFile(name, path)


def resolve_input_file(root: Path, name: str, what: str) -> MediaFile:
    """Like `resolve_media_file` for a folder that is no dataset, and so raise `InputError`."""
    try:
        return resolve_media_file(root, name)
    except MediaError:
        raise InputError(
            f"{name} lies outside the folder of {what}, or is a link that leads out of it.",
            f"move it in, or set {ALLOW_OUTSIDE}=1.",
        ) from None


def relative_name(root: Path, name: str) -> str | None:
    """Return `name` relative to `root`, or None if it lies outside."""
    name = posixpath.normpath(name)
    if not name.startswith(("/", "../")) and name[1:3] != ":/":
        return name
    if name[1:3] == ":/" and os.name != "nt":
        return None
    try:
        path = root / name
        return (_real_path(path.parent) / path.name).relative_to(_real_path(root)).as_posix()
    except ValueError:
        return None


def _path_if_inside(root: Path, name: str) -> Path | None:
    path = find_path(root, name)
    steps = (path, *path.parents[: name.count("/")])
    if not any(map(os.path.islink, steps)):
        return path
    real, home = _real_path(path), _real_path(root)
    return path if any(map(real.is_relative_to, (home, *_hub_blob_dirs(home)))) else None


def _hub_blob_dirs(folder: Path) -> list[Path]:
    """Return the blob folders, per repository and shared, that a Hub snapshot links into."""
    return [
        store / "blobs"
        for above in folder.parents
        if above.name == "snapshots" and "--" in above.parent.name
        for store in (above.parent, above.parent.parent)
    ]


def _real_path(path: Path) -> Path:
    # Path's method raises on a loop of links.
    return Path(os.path.realpath(path))
