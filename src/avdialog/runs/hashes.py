"""Hashes of media files' bytes. A large file is read once for as long as it is unchanged."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock

from avdialog.base.errors import MediaError
from avdialog.base.writing import digest
from avdialog.data.dataset import CutFile, Files
from avdialog.media.files import MediaFile
from avdialog.runs.cache import ResponseCache

#: By input name, a prefix of each file's hash, or None for a file that could not be read.
Hashes = Mapping[str, list[str | None]]

#: The suffix on an input's name when its hashes are of the files that it was cut from.
WHOLE = ".whole"
#: The hashes of files of at least this size are cached on disk.
LARGE_BYTES = 2 * 1024**2
_SECOND = 10**9
_LOCKS = [Lock() for _ in range(64)]


def file_hash(file: MediaFile) -> str:
    """Return `file.content_hash()`, from the cache if the file is known to be unchanged."""
    state = file_state(file.source) if isinstance(file.source, Path) else None
    if state is None:
        return file.content_hash()
    # A video's questions come together, and one of them reads it for all.
    with _LOCKS[hash(state) % len(_LOCKS)]:
        return _hash_in(file, state)


def file_state(path: Path) -> tuple[int, ...] | None:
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
    states = [file_state(path) for path in paths]
    return digest(states) if states and all(states) else None


def hashes_of(files: Files) -> Hashes:
    """Return the hashes of an item's media, by input."""
    return {name: list(map(_short_hash, some)) for name, some in originals(files).items()}


def originals(files: Files) -> Files:
    """Replace excerpts with their source files, under another key, as the hashes never match."""
    found = {}
    for name, some in files.items():
        if wholes := tuple(file.whole for file in some if isinstance(file, CutFile)):
            found[name + WHOLE] = wholes
        elif some:
            found[name] = some
    return found


def first_difference(ones: Hashes, others: Hashes) -> tuple[str, int] | None:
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
def _hash_in(file: MediaFile, state: tuple[int, ...]) -> str:
    if state[0] < LARGE_BYTES:
        return file.content_hash()
    cache, key = ResponseCache("hashes"), digest([str(Path(str(file.source)).resolve()), state])
    if isinstance(known := (cache.get(key) or {}).get("sha256"), str):
        return known
    found = file.content_hash()
    cache.put(key, {"sha256": found})
    return found
