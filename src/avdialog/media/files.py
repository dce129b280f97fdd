"""A handle on one media file, wherever its bytes are kept."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from avdialog.base.errors import MediaError

MAX_FILE_BYTES = 2 * 1024**3


@dataclass(frozen=True)
class MediaFile:
    """`name` is what errors call the file. `source` is a path, the bytes, or their reader."""

    name: str
    source: Path | bytes | Callable[[], bytes] = field(repr=False)

    def check(self) -> None:
        """Raise `MediaError` if a file on disk is absent, empty or past the size limit."""
        if not isinstance(self.source, Path):
            return
        try:
            # A pipe or device would block its reader for ever.
            size = self.source.stat().st_size if self.source.is_file() else None
        except OSError as error:
            raise MediaError(f"{self.name}: cannot be read ({error.strerror}).") from error
        if size is None:
            raise MediaError(f"{self.name}: no such file. Restore it, or correct its path.")
        if size == 0:
            raise MediaError(f"{self.name}: the file is empty. Copy or download it again.")
        if size > MAX_FILE_BYTES:
            raise MediaError(f"{self.name}: {size:,} bytes is past the limit of 2 GiB. Trim it.")

    def identity(self) -> Hashable:
        """Equal for the same bytes while a run lasts, and cheap for a large file on disk."""
        if not isinstance(self.source, Path):
            return self.content_hash()
        self.check()
        status = self.source.stat()
        return self.source, status.st_size, status.st_mtime_ns

    def content_hash(self) -> str:
        return sha256(self.read()).hexdigest()

    def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        if not isinstance(self.source, Path):
            return self.source()
        self.check()
        try:
            return self.source.read_bytes()
        except OSError as error:
            raise MediaError(f"{self.name}: cannot be read ({error.strerror}).") from error
