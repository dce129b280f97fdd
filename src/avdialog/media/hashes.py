"""Hashes of media files, each read once for as long as it is unchanged."""

import time
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from threading import Lock

from avdialog.base.cache import ResponseCache
from avdialog.base.writers import digest
from avdialog.media.files import MediaFile

#: The hashes of files of at least this size are cached on disk.
LARGE_BYTES = 2 * 1024**2
_SECOND = 10**9
_LOCKS = [Lock() for _ in range(64)]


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
