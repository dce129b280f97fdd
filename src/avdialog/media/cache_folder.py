"""The media cache's files on disk: their locks, and the size limit that they share."""

import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import ByteSize, TypeAdapter, ValidationError

from avdialog.base.cache import ResponseCache
from avdialog.base.errors import InputError, MediaError
from avdialog.base.paths import cache_dir
from avdialog.base.writers import digest
from avdialog.media.files import MediaFile

SIZE_VARIABLE, DEFAULT_SIZE = "AVDIALOG_MEDIA_CACHE_SIZE", "10GiB"
#: The subfolders of the cache for entries, and for excerpts that others open by their path.
ENTRIES, EXCERPTS = "media", "excerpts"

#: An excerpt that was asked for this recently may be about to be opened, so it is not removed.
_IN_USE_SECONDS = 60
#: The share of the limit that is left in use when room is made, so that it is seldom made.
_FILLED = 0.9
_BLOCK_BYTES = 4096
_SIZE = TypeAdapter(ByteSize)
_STARTED = time.time()
#: The caches whose size this process has counted, since an older version keeps no count.
_COUNTED: set[Path] = set()
# A file lock is polled, so the threads of one process take turns here.
_COUNTING = threading.Lock()


def size_limit() -> int:
    """Return the bytes that prepared media and excerpts may take together."""
    stated = os.environ.get(SIZE_VARIABLE, "").strip() or DEFAULT_SIZE
    try:
        return int(_SIZE.validate_python(stated))
    except ValidationError:
        raise InputError(
            f'{SIZE_VARIABLE} is "{stated}".', "give a size such as 50GB, or 0 to keep nothing."
        ) from None


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Hold a lock among processes. Raise `OSError` if the cache cannot be written."""
    from filelock import FileLock

    folder = cache_dir() / ENTRIES / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / name, poll_interval=0.01):
        yield


@contextmanager
def new_file(path: Path, size: int) -> Iterator[BinaryIO]:
    """Make room for a file of `size` bytes, and yield it. It gets its name if the block succeeds.

    It is not synced, since every file here carries a checksum.
    """
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            with _COUNTING, locked("size"):
                _make_room(_on_disk(size))
                file = stack.enter_context(draft.open("xb"))
                file.truncate(size)  # so that a count which is made meanwhile includes it
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def mark_used(path: Path) -> None:
    """Update a file's access time, by which room is made."""
    with suppress(OSError):  # It may be gone, or another user's.
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


def hash_of_excerpt(name: str) -> str | None:
    """Return the hash of an encoded excerpt that is stored, or was until room was made."""
    hashes, key = ResponseCache("hashes"), digest([EXCERPTS, name])
    if isinstance(known := (hashes.get(key) or {}).get("sha256"), str):
        return known
    try:
        sha256 = MediaFile(name, cache_dir() / EXCERPTS / name).long().content_hash()
    except MediaError:
        return None
    hashes.put(key, {"sha256": sha256})
    return sha256


def _make_room(needed: int) -> None:
    """Add `needed` bytes to the count of the cache's size, removing files to keep the limit."""
    root, limit = cache_dir(), size_limit()
    count = root / ENTRIES / "locks" / "size.txt"
    used = None
    if root in _COUNTED:
        with suppress(FileNotFoundError, ValueError):
            used = int(count.read_text())
    if used is None or used + needed > limit:
        files = sorted(_stored_files(root), key=lambda each: _removal_order(each[1].st_atime))
        used = sum(_on_disk(status.st_size) for _, status in files)
        target = limit * _FILLED - needed if used + needed > limit else limit
        for path, status in files:
            if used <= target:
                break
            used -= _on_disk(status.st_size) if _remove(path, status) else 0
        _COUNTED.add(root)
    # In place, since a file system may flush a file that is truncated and written again.
    with count.open("r+" if count.exists() else "w") as file:
        file.write(f"{used + needed:20}")


def _stored_files(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for folder in (root / ENTRIES, root / EXCERPTS):
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.is_file():
                        yield Path(entry.path), entry.stat()


def _removal_order(used_at: float) -> tuple[int, float]:
    """Put first the files that this process has not used, oldest first; then its newest.

    Of a benchmark that is larger than the cache, the start then stays for the next model. Taking
    the oldest would remove each file before the next model came to it.
    """
    if used_at > time.time() - _IN_USE_SECONDS:
        return 2, used_at
    return (0, used_at) if used_at < _STARTED else (1, -used_at)


def _remove(path: Path, status: os.stat_result) -> bool:
    """Remove a file, unless it is being written or about to be opened."""
    is_excerpt = path.parent.name == EXCERPTS and not path.name.startswith(".")
    is_recent = max(status.st_atime, status.st_mtime) > time.time() - _IN_USE_SECONDS
    if is_recent and (is_excerpt or path.name.startswith(".")):
        return False
    if is_excerpt:
        hash_of_excerpt(path.name)  # by which replies that 0.1.0 cached are still found
    try:
        path.unlink(missing_ok=True)
    except OSError:
        return False
    return True


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES
