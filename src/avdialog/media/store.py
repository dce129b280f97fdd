"""Excerpts on disk, so that each is encoded once for all models, processes and runs."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from avdialog.base.paths import cache_dir
from avdialog.base.writing import cannot_write

MAX_BYTES = 10 * 1024**3
# A file that was requested this recently may be about to be opened, so it is not pruned.
_IN_USE_SECONDS = 60


def stored(name: str, make: Callable[[], bytes]) -> Path:
    """Return the cached file `name`, which begins with a hash, calling `make` if it is absent.

    A lock ensures that each excerpt is encoded once for all models, processes and runs.
    """
    from filelock import FileLock

    path = cache_dir() / "excerpts" / name
    try:
        if not _touch_if_present(path):
            (path.parent / "locks").mkdir(parents=True, exist_ok=True)
            # Locks are shared between names, since none can safely be removed.
            with FileLock(path.parent / "locks" / name[:3]):
                if not _touch_if_present(path):
                    _write_atomically(path, make())
                    _prune(path.parent)
    except OSError as error:
        raise cannot_write(path, error) from error
    return path


def _touch_if_present(path: Path) -> bool:
    """Return whether the file exists, and update its access time, which no cache key includes."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    with suppress(OSError):  # It may be another user's.
        os.utime(path, ns=(time.time_ns(), status.st_mtime_ns))
    return status.st_size > 0


def _write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    """Remove the least recently used files, down to the size limit."""
    files = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.is_file():
                    files.append((entry.stat().st_atime, entry.stat().st_size, entry.name))
    excess = sum(size for _, size, _ in files) - MAX_BYTES
    for used, size, name in sorted(files):
        if excess <= 0 or used > time.time() - _IN_USE_SECONDS:
            return
        with suppress(OSError):
            (folder / name).unlink()
        excess -= size
