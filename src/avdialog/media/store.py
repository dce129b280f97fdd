"""The media cache: entries of what was prepared from a recording, each made once.

An entry is one file: a header, its facts as JSON, and its parts. It is checked whenever it is
opened, and its parts are then read in pieces, so that a request holds little of it in memory.
"""

import json
import struct
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from itertools import accumulate, chain
from pathlib import Path
from typing import IO, Any

from avdialog.base.cache import warn_unwritable
from avdialog.base.errors import MediaError
from avdialog.base.paths import cache_dir
from avdialog.base.writers import digest, write_error
from avdialog.media.cache_folder import ENTRIES, EXCERPTS, locked, mark_used, new_file, size_limit
from avdialog.media.files import MediaCache, MediaFile

#: Raise it whenever the same source and settings would give other frames, sound or facts.
_VERSION = 1
#: The checksum of the entry's name and of all that follows, and the size of the JSON.
_HEADER = struct.Struct(">II")
#: A multiple of 3, so that pieces can be encoded as base64 one by one.
PIECE_BYTES = 3 * 2**16

#: Failures, and entries that are not on disk.
_RECENT = MediaCache()
_MAKING = threading.local()


class SharedFile:
    """An open file from which threads read ranges. It stays readable if its name is removed."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._lock = stream, threading.Lock()
        weakref.finalize(self, stream.close)

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._stream.seek(start)
            return self._stream.read(size)


@dataclass(frozen=True)
class Part:
    """A range of bytes that is read only when it is needed."""

    file: SharedFile
    start: int
    size: int

    @classmethod
    def of(cls, data: "bytes | Part") -> "Part":
        return data if isinstance(data, Part) else cls(SharedFile(BytesIO(data)), 0, len(data))

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        """Return all its bytes, or up to `size` from `start`."""
        size = max(0, min(self.size - start, self.size if size is None else size))
        try:
            if len(data := self.file.read(self.start + start, size)) == size:
                return data
            cause = "it has become shorter"
        except OSError as error:
            cause = str(error.strerror)
        raise MediaError(f"a file that was being sent cannot be read ({cause}). Run it again.")

    def pieces(self) -> Iterator[bytes]:
        return (self.read(at, PIECE_BYTES) for at in range(0, self.size, PIECE_BYTES))


#: What is made for an entry: facts, as JSON values, and the bytes of its parts.
Made = tuple[Mapping[str, Any], Sequence[bytes | Part]]


@dataclass(frozen=True)
class Entry:
    """What was prepared from one recording with one setting."""

    facts: Mapping[str, Any]
    parts: Sequence[Part]
    on_disk: bool


def fetch(file: MediaFile, key: object, make: Callable[[], Made]) -> Entry:
    """Return the entry for `key`, a JSON value, calling `make` if it is absent or damaged."""
    return fetch_together(file, key, key, lambda: [(key, make())])


def fetch_together(
    file: MediaFile, group: object, key: object, make: Callable[[], Sequence[tuple[object, Made]]]
) -> Entry:
    """Like `fetch`, where `make` gives the entry for `key` and then any others, with their keys.

    One thread of one process at a time makes the entries of a `group`, a JSON value too.
    """
    path = _entry_path(key)

    def find_or_make() -> Entry:
        if entry := _read_entry(path):
            return entry
        with _making(digest(group)):
            if entry := _read_entry(path):
                return entry
            before = _state(file)
            made = make()
            # What was read from a file as it changed is not the content that was hashed.
            keep = before == _state(file)
            own, *_ = [_write_entry(_entry_path(each), *new, keep=keep) for each, new in made]
            return own

    if _holds_lock():  # and so must not wait for another thread, which may be waiting for it
        return find_or_make()
    # The name is in the key because remembered errors quote it.
    return _RECENT.get_by_key((path, file.name), find_or_make, _bytes_held)


def is_wanted(key: object) -> bool:
    """Return whether an entry that is made now, before it is asked for, would be of use."""
    return size_limit() > 0 and not _entry_path(key).exists()


def fetch_file(name: str, make: Callable[[], bytes], is_intact: Callable[[Path], bool]) -> Path:
    """Return the path of an encoded excerpt, whose name is a hash. It too is made once."""
    path = cache_dir() / EXCERPTS / name
    mark_used(path)
    if is_intact(path):
        return path
    with _making(name):
        if not is_intact(path):
            data = make()
            try:
                with new_file(path, len(data)) as file:
                    file.write(data)
            except OSError as error:
                raise write_error(path, error) from error
    return path


@contextmanager
def _making(group: str) -> Iterator[None]:
    """Hold a group's lock. A thread takes only one, so that two cannot wait for each other."""
    with ExitStack() as stack:
        if not _holds_lock():
            # Locks are shared between groups, since none can safely be removed.
            with suppress(OSError):  # Writing the entry will say why.
                stack.enter_context(locked(group[:3]))
            _MAKING.locked = True
            stack.callback(setattr, _MAKING, "locked", False)
        yield


def _holds_lock() -> bool:
    return getattr(_MAKING, "locked", False)


def _entry_path(key: object) -> Path:
    return cache_dir() / ENTRIES / sha256(json.dumps([_VERSION, key]).encode()).hexdigest()[:40]


def _read_entry(path: Path) -> Entry | None:
    """Open an entry, or return None if it is absent or damaged."""
    try:
        file = SharedFile(path.open("rb", buffering=0))
        stated, length = _HEADER.unpack(file.read(0, _HEADER.size))
        checksum, at = zlib.crc32(path.name.encode()), _HEADER.size
        while piece := file.read(at, PIECE_BYTES):
            checksum, at = zlib.crc32(piece, checksum), at + len(piece)
        if checksum != stated or length > at:
            return None
        facts, sizes = json.loads(file.read(_HEADER.size, length))
    except (OSError, ValueError, struct.error):
        return None
    mark_used(path)
    return _entry_in(file, length, facts, sizes)


def _write_entry(
    path: Path, facts: Mapping[str, Any], data: Sequence[bytes | Part], *, keep: bool
) -> Entry:
    """Store an entry. One that does not fit, or cannot be written, is used from memory."""
    parts = [Part.of(each) for each in data]
    sizes = [part.size for part in parts]
    text = json.dumps([facts, sizes]).encode()
    size = _HEADER.size + len(text) + sum(sizes)
    if keep and size <= size_limit() // 2:
        try:
            with new_file(path, size) as file:
                checksum = zlib.crc32(path.name.encode())
                file.seek(_HEADER.size)
                for piece in chain([text], *(part.pieces() for part in parts)):
                    checksum = zlib.crc32(piece, checksum)
                    file.write(piece)
                file.seek(0)
                file.write(_HEADER.pack(checksum, len(text)))
            with suppress(FileNotFoundError):  # Another process may have needed its room.
                stored = SharedFile(path.open("rb", buffering=0))
                return _entry_in(stored, len(text), json.loads(text)[0], sizes)
        except OSError as error:
            warn_unwritable(path.parent, error)
    return Entry(json.loads(text)[0], parts, on_disk=False)


def _entry_in(file: SharedFile, length: int, facts: Any, sizes: Sequence[int]) -> Entry:
    starts = accumulate(sizes, initial=_HEADER.size + length)
    parts = [Part(file, start, size) for start, size in zip(starts, sizes, strict=False)]
    return Entry(facts, parts, on_disk=True)


def _bytes_held(entry: Entry) -> int | None:
    return None if entry.on_disk else sum(part.size for part in entry.parts)


def _state(file: MediaFile) -> object:
    return file.identity() if isinstance(file.source, Path) else None
