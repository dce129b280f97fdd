"""The media of every item that a mining folder has exported, kept for the runs that need it."""

import re
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from avdialog.base.errors import InputError, MediaError, WithdrawnError
from avdialog.base.writers import write_bytes
from avdialog.benchmarks.partner.tasks import NEXT_TURN, SCHEMA
from avdialog.data.dataset import INDEX_FILE, Dataset, ItemFiles
from avdialog.data.items import Item
from avdialog.media.files import MediaFile
from avdialog.mining.decisions import DecisionLog, Rejections
from avdialog.mining.folder import WORK_DIR, Candidate, MiningFolder

#: Holds `ID.MAX_SIDE.mp4` and `.wav` for each item that has left the dataset.
KEPT_CLIPS_DIR = Path(WORK_DIR, "clips")
_SUFFIXES = {"video": "mp4", "reference_audio": "wav"}
_ID = re.compile(r"[\w-]+")
T = TypeVar("T")


def mined_id(item: Item) -> str:
    return item.key.removeprefix(f"{NEXT_TURN}/")


def media_version(identifier: str, row: Mapping[str, Any]) -> str:
    """Return the key of an item's media: its id, which covers video and cut, and its size."""
    side = (row.get("provenance") or {}).get("max_side")
    return f"{identifier}.{side if isinstance(side, int) else ''}"


def open_export(folder: Path) -> Dataset | None:
    """Open the folder's exported dataset. Return None if it is absent or damaged."""
    if not (folder / INDEX_FILE).is_file():
        return None
    from avdialog.data.parquet import open_built_dataset

    try:
        return open_built_dataset(folder, SCHEMA, [NEXT_TURN])
    except InputError:
        return None


def media_by_version(dataset: Dataset | None) -> dict[str, ItemFiles]:
    """Return each item's media files, keyed by `media_version`."""
    if dataset is None:
        return {}
    return {
        media_version(mined_id(item), item.hidden): dataset.files(item) for item in dataset.items
    }


def kept_media(folder: Path, version: str) -> ItemFiles | None:
    """Return the media kept for an item that has left the dataset, or None."""
    paths = _kept_paths(folder, version)
    if not paths or not all(path.is_file() for path in paths.values()):
        return None
    return {column: (MediaFile(path.name, path),) for column, path in paths.items()}


def keep_media(folder: Path, version: str, files: ItemFiles) -> None:
    """Copy an item's media out of a dataset that is about to lose it."""
    for column, path in _kept_paths(folder, version).items():
        with suppress(MediaError):  # The dataset is damaged, and must still be replaced.
            write_bytes(path, files[column][0].read())


def discard_media(folder: Path, rejections: Rejections, exported: Collection[str] = ()) -> None:
    """Delete kept media that was rejected for privacy, or whose version is `exported` again."""
    for path in (folder / KEPT_CLIPS_DIR).glob("*.*.*"):
        if path.stem in exported or rejections.is_private(path.name.partition(".")[0]):
            path.unlink(missing_ok=True)


def _kept_paths(folder: Path, version: str) -> dict[str, Path]:
    # The id may come from someone else's run, and must not lead out of the folder.
    if not _ID.fullmatch(version.rpartition(".")[0]):
        return {}
    return {
        column: folder / KEPT_CLIPS_DIR / f"{version}.{end}" for column, end in _SUFFIXES.items()
    }


class _FileCache(Generic[T]):
    """A cached value that is reloaded whenever its file changes."""

    def __init__(self, path: Path, load: Callable[[], T]) -> None:
        self._path, self._load, self._lock = path, load, threading.Lock()
        self._loaded: tuple[object, T] | None = None

    def get(self) -> T:
        with self._lock:
            try:
                status = self._path.stat()
                stamp = [status.st_ino, status.st_size, status.st_mtime_ns]
            except FileNotFoundError:
                stamp = []
            if self._loaded is None or self._loaded[0] != stamp:
                self._loaded = stamp, self._load()
            return self._loaded[1]


class ClipStore:
    """Access to mined items' media that stays valid during exports and reviews.

    It is in the dataset or among the kept clips, or else is cut from its video again.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, log = folder, DecisionLog(folder)
        self._rejections = _FileCache(log.path, lambda: Rejections(log.read()))
        self._exported = _FileCache(
            folder / INDEX_FILE, lambda: media_by_version(open_export(folder))
        )

    def to_run(self, item: Item, version: str) -> ItemFiles:
        """Return the media to send to a model. Raise if a reviewer has rejected the item."""
        if rejection := self._rejections.get().of(mined_id(item)):
            raise WithdrawnError(f"{item.key}: a reviewer has rejected it ({rejection.reason}).")
        return self._files(item, version)

    def of_run(self, item: Item) -> ItemFiles:
        """Return the media for showing or judging a run's reply. Raise if rejected for privacy."""
        if self.is_private(item):
            raise WithdrawnError(f"{item.key}: a reviewer has rejected it (privacy).")
        version = media_version(mined_id(item), item.hidden)
        if not self._stored_files(version) and not self._has_video(mined_id(item)):
            raise InputError(
                f"{self._folder} does not hold the run's item {item.key}.",
                "give the data that it was run on with --data.",
            )
        return self._files(item, version)

    def is_private(self, item: Item) -> bool:
        return self._rejections.get().is_private(mined_id(item))

    def _files(self, item: Item, version: str) -> ItemFiles:
        return {
            column.name: tuple(
                MediaFile(name, partial(self._read, version, column.name, name))
                for name in column.names(item)
            )
            for column in SCHEMA.media
        }

    def _read(self, version: str, column: str, name: str) -> bytes:
        # An export may move it between finding and reading.
        with suppress(MediaError):
            if files := self._stored_files(version):
                return files[column][0].read()
        if files := self._stored_files(version):
            return files[column][0].read()
        if candidate := self._candidates.get(version):
            return (candidate.clip if column == "video" else candidate.reference_audio).read()
        raise MediaError(
            f"{name}: no longer in {self._folder}. Mine its video with the settings of that time."
        )

    def _stored_files(self, version: str) -> ItemFiles | None:
        return self._exported.get().get(version) or kept_media(self._folder, version)

    def _has_video(self, identifier: str) -> bool:
        video = identifier.partition("-")[0]
        return any(version.partition("-")[0] == video for version in self._candidates)

    @cached_property
    def _candidates(self) -> dict[str, Candidate]:
        mine = MiningFolder.open(self._folder)
        sized = {"provenance": {"max_side": mine.manifest.pipeline.max_side}}
        return {media_version(each.row["id"], sized): each for each in mine.candidates()}
