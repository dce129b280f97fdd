"""Disk cache that runs share, for model responses and for the hashes of media files."""

import json
import os
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from avdialog.base.errors import MediaError
from avdialog.base.paths import cache_dir
from avdialog.base.progress import print_status
from avdialog.base.writers import digest
from avdialog.data.dataset import CutFile, ItemFiles
from avdialog.media.files import MediaFile

CACHE_FORMAT = 1
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
#: The cache folders for which a warning has been printed.
_UNWRITABLE: set[Path] = set()

#: By input name, a prefix of each file's hash, or None for a file that could not be read.
MediaHashes = Mapping[str, list[str | None]]

#: The suffix on an input's name when its hashes are of the files that it was cut from.
WHOLE_SUFFIX = ".whole"
#: The hashes of files of at least this size are cached on disk.
LARGE_BYTES = 2 * 1024**2
_SECOND = 10**9
_LOCKS = [Lock() for _ in range(64)]


class ResponseCache:
    """A JSON cache in the subfolder `name` of the cache folder.

    Each entry is one file, written atomically, so no lock is needed.
    """

    def __init__(self, name: str = "responses") -> None:
        self._folder = cache_dir() / name
        self._draft = f".{secrets.token_hex(8)}.tmp"

    def get(self, key: str) -> dict[str, Any] | None:
        """Return an entry, or None if it is absent, damaged or in another format."""
        try:
            entry = json.loads(self._path(key).read_bytes())
            return dict(entry["response"]) if entry["format"] == CACHE_FORMAT else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def put(self, key: str, response: dict[str, Any]) -> None:
        """Store an entry, and only warn if that fails. Call it from one thread only."""
        path = self._path(key)
        draft = path.with_name(self._draft)
        try:
            try:
                file = os.open(draft, _CREATE, 0o666)
            except FileNotFoundError:
                draft.parent.mkdir(parents=True, exist_ok=True)
                file = os.open(draft, _CREATE, 0o666)
            try:
                os.write(file, json.dumps({"format": CACHE_FORMAT, "response": response}).encode())
            finally:
                os.close(file)
            draft.replace(path)
        except OSError as error:
            # The reply is paid for, and must still reach the journal.
            if self._folder.parent not in _UNWRITABLE:
                _UNWRITABLE.add(self._folder.parent)
                print_status(f"warning: cannot write the cache {self._folder}: {error.strerror}.")

    def _path(self, key: str) -> Path:
        return self._folder.joinpath(key[:2], f"{key}.json")


def file_hash(file: MediaFile) -> str:
    """Return `file.content_hash()`, from the cache if the file is known to be unchanged."""
    file = file.resolved()
    state = _file_state(file.source) if isinstance(file.source, Path) else None
    if state is None:
        return file.content_hash()
    # A video's questions come together, and one of them reads it for all.
    with _LOCKS[hash(state) % len(_LOCKS)]:
        return _cached_hash(file, state)


def _file_state(path: Path) -> tuple[int, ...] | None:
    """Return a file's size, times and inode, which change whenever its bytes do.

    Return None if the file is absent, or too recently changed for its times to be trusted.
    """
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    # A copy can preserve mtime but not ctime. Two writes within one tick of the file system's
    # clock get the same ctime.
    changed = status.st_ctime_ns
    tick = _SECOND // 20 if changed % _SECOND else 2 * _SECOND
    if abs(time.time_ns() - changed) < tick:
        return None
    return status.st_size, status.st_mtime_ns, changed, status.st_ino


def files_state(paths: Iterable[Path]) -> str | None:
    """Return a digest of the states of several files, or None if any is unknown."""
    states = [_file_state(path) for path in paths]
    return digest(states) if states and all(states) else None


def media_hashes(files: ItemFiles) -> MediaHashes:
    """Return the hashes of an item's media, by input."""
    return {name: list(map(_short_hash, some)) for name, some in uncut_files(files).items()}


def uncut_files(files: ItemFiles) -> ItemFiles:
    """Replace excerpts with their source files, under another key, as the hashes never match."""
    uncut = {}
    for name, some in files.items():
        if wholes := tuple(file.whole for file in some if isinstance(file, CutFile)):
            uncut[name + WHOLE_SUFFIX] = wholes
        elif some:
            uncut[name] = some
    return uncut


def first_difference(ones: MediaHashes, others: MediaHashes) -> tuple[str, int] | None:
    """Return the input and position of the first file whose known hashes differ."""
    for name, some in ones.items():
        for position, (one, other) in enumerate(zip(some, others.get(name, ()), strict=False)):
            if one and other and one != other:
                return name, position
    return None


def _short_hash(file: MediaFile) -> str | None:
    # The code that reads the file reports the error.
    with suppress(MediaError):
        return file_hash(file.long())[:16]
    return None


@lru_cache(maxsize=1024)
def _cached_hash(file: MediaFile, state: tuple[int, ...]) -> str:
    if state[0] < LARGE_BYTES:
        return file.content_hash()
    cache, key = ResponseCache("hashes"), digest([str(Path(str(file.source)).resolve()), state])
    if isinstance(known := (cache.get(key) or {}).get("sha256"), str):
        return known
    sha256 = file.content_hash()
    cache.put(key, {"sha256": sha256})
    return sha256
