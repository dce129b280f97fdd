"""A handle on one media file, wherever its bytes are kept."""

import os
import stat
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from avdialog.base.errors import MediaError

MAX_FILE_BYTES = 2 * 1024**3
MAX_LONG_FILE_BYTES = 64 * 1024**3
# Each system call releases the GIL, which costs more than reading this much.
_SMALL_BYTES = 2 * 1024**2
_NO_WAIT = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


@dataclass(frozen=True)
class MediaFile:
    """A handle on one media file.

    `name` is used in errors. `source` is a path, the bytes, or a function that returns either.
    """

    name: str
    source: Path | bytes | Callable[[], bytes | Path] = field(repr=False)
    max_bytes: int = field(default=MAX_FILE_BYTES, repr=False)

    def long(self) -> "MediaFile":
        """Return this file with a higher size limit, for code that streams it."""
        return replace(self, max_bytes=MAX_LONG_FILE_BYTES)

    def resolved(self) -> "MediaFile":
        """Return this file with a lazy source evaluated, for code that opens it repeatedly."""
        if isinstance(self.source, Path | bytes):
            return self
        try:
            return replace(self, source=self.source())
        except OSError as error:
            raise self._read_error(error) from error

    def check(self) -> None:
        """Raise `MediaError` if a file on disk is absent, empty or past the size limit."""
        if isinstance(self.source, Path):
            with self._open_descriptor(self.source):
                pass

    def identity(self) -> Hashable:
        """Return a cache key that holds during a run, without reading a file on disk."""
        if isinstance(self.source, bytes):
            return self.content_hash()
        if not isinstance(self.source, Path):
            return self.resolved().identity()
        with self._open_descriptor(self.source) as (_, status):
            return self.source, status.st_size, status.st_mtime_ns

    def content_hash(self) -> str:
        """Return the SHA-256 of the file's bytes, in hex."""
        with self.open() as stream:
            digest = sha256()
            while piece := stream.read(_SMALL_BYTES):
                digest.update(piece)
            return digest.hexdigest()

    def in_memory(self) -> "MediaFile":
        """Return this file, loaded if it is small, for code that reads it repeatedly."""
        with self.open() as stream:
            return MediaFile(self.name, stream.getvalue()) if isinstance(stream, BytesIO) else self

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def open(self) -> BinaryIO:
        """Open a seekable stream. A small file is read at once, in four system calls."""
        if isinstance(self.source, bytes):
            return BytesIO(self.source)
        if not isinstance(self.source, Path):
            return self.resolved().open()
        with self._open_descriptor(self.source) as (file, status):
            if status.st_size <= _SMALL_BYTES:
                data = os.read(file, status.st_size)
                if len(data) == status.st_size:
                    return BytesIO(data)
            return self.source.open("rb")

    @contextmanager
    def _open_descriptor(self, path: Path) -> Iterator[tuple[int, os.stat_result]]:
        absent = MediaError(f"{self.name}: no such file. Restore it, or correct its path.")
        try:
            # Without the flag, opening a pipe would block for ever.
            file = os.open(path, os.O_RDONLY | _NO_WAIT)
            try:
                status = os.fstat(file)
                if not stat.S_ISREG(status.st_mode):
                    raise absent
                self._check_size(status.st_size)
                yield file, status
            finally:
                os.close(file)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise absent from None
        except OSError as error:
            raise self._read_error(error) from error

    def _read_error(self, error: OSError) -> MediaError:
        cause = error.strerror or error
        return MediaError(f"{self.name}: cannot be read ({cause}). Check its path and permissions.")

    def _check_size(self, size: int) -> None:
        if size == 0:
            raise MediaError(f"{self.name}: the file is empty. Copy or download it again.")
        if size > self.max_bytes:
            limit = f"{self.max_bytes >> 30} GiB"
            raise MediaError(f"{self.name}: {size:,} bytes is past the limit of {limit}. Trim it.")
