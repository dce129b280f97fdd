"""A handle on one media file, its limits and errors, and a cache of what is decoded from it."""

import os
import re
import stat
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from avdialog.base.errors import InputError, MediaError, UnavailableError, first_line

# Each limit lies well above what benchmarks hold.
MAX_IMAGE_PIXELS = 150_000_000
MAX_FRAME_PIXELS = 8192 * 8192
# The frames of one clip together, after scaling. Pillow keeps four bytes a pixel.
MAX_CLIP_PIXELS = 600_000_000
# Over all channels: 2 GiB of float32, or 93 minutes of 48 kHz stereo.
MAX_SAMPLES = 2**29
MAX_CHANNELS = 64
MAX_SAMPLE_RATE = 768_000
MAX_HOURS = 12
MAX_PACKETS = 5_000_000
MAX_DECODE_SECONDS = 600

MAX_FILE_BYTES = 2 * 1024**3
MAX_LONG_FILE_BYTES = 64 * 1024**3
# Each system call releases the GIL, which costs more than reading this much.
_SMALL_BYTES = 2 * 1024**2
_NO_WAIT = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)

COPY_AGAIN_HINT = "Copy or download it again."
CONVERT_HINT = "Replace it, or convert it to a common format."

_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat|\[playlist\]|v=0\s|<MPD)")
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|svg)", re.IGNORECASE)

Cached = TypeVar("Cached")

MAX_CACHE_BYTES = 128 * 1024**2
#: A video's questions are asked together, so few entries are needed.
MAX_CACHE_ENTRIES = 64


@dataclass(frozen=True)
class MediaFile:
    """A handle on one media file.

    `name` is used in errors. `source` is a path, the bytes, or a function that returns either
    or another handle.
    """

    name: str
    source: Path | bytes | Callable[[], "bytes | Path | MediaFile"] = field(repr=False)
    max_bytes: int = field(default=MAX_FILE_BYTES, repr=False)

    def long(self) -> "MediaFile":
        """Return this file with a higher size limit, for code that streams it."""
        return replace(self, max_bytes=MAX_LONG_FILE_BYTES)

    def resolved(self) -> "MediaFile":
        """Return this file with a lazy source evaluated, for code that opens it repeatedly."""
        return self if isinstance(self.source, Path | bytes) else self.evaluated().resolved()

    def evaluated(self) -> "MediaFile":
        """Call a lazy source once. What it gives may be lazy too."""
        assert callable(self.source)
        try:
            source = self.source()
        except OSError as error:
            raise self._read_error(error) from error
        return replace(self, source=source.source if isinstance(source, MediaFile) else source)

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
            raise MediaError(f"{self.name}: the file is empty. {COPY_AGAIN_HINT}")
        if size > self.max_bytes:
            limit = f"{self.max_bytes >> 30} GiB"
            raise MediaError(f"{self.name}: {size:,} bytes is past the limit of {limit}. Trim it.")


class UnreadableError(Exception):
    """A decoding problem and its fix. `open_media` adds the file's name to the message."""


def truncated_error(evidence: str) -> UnreadableError:

    return UnreadableError(f"the file is cut short ({evidence}). {COPY_AGAIN_HINT}")


def damaged_error(evidence: str) -> UnreadableError:

    return UnreadableError(f"the file is damaged ({evidence}). {COPY_AGAIN_HINT}")


@contextmanager
def open_media(file: MediaFile) -> Iterator[BinaryIO]:
    """Open a media file as a seekable stream. Decoding errors in the block become `MediaError`."""
    try:
        with file.open() as stream:
            if isinstance(stream, BytesIO) and (size := len(stream.getvalue())) > MAX_FILE_BYTES:
                raise UnreadableError(f"{size:,} bytes is past the limit of 2 GiB. Trim it.")
            _refuse_stand_ins(stream.read(256))
            stream.seek(0)
            yield stream
    except MediaError:
        raise
    except UnavailableError as error:
        raise UnavailableError(f"{file.name}: {error.problem}", error.fix) from error
    except InputError:
        raise
    except UnreadableError as error:
        raise MediaError(f"{file.name}: {error}") from error
    except Exception as error:  # Decoders meet bad bytes with nearly every exception type.
        raise MediaError(
            f"{file.name}: cannot be decoded ({first_line(error)}). {CONVERT_HINT}"
        ) from error


def _refuse_stand_ins(head: bytes) -> None:
    """Raise for an empty file, a Git LFS pointer, a playlist or a web page."""
    if not head:
        raise UnreadableError(f"the file is empty. {COPY_AGAIN_HINT}")
    if head.startswith(b"version https://git-lfs"):
        raise UnreadableError("this is a Git LFS pointer, not the media. Run `git lfs pull`.")
    if _PLAYLIST.match(head):
        raise UnreadableError("this is a playlist, which names other files. Give the media itself.")
    if _MARKUP.match(head):
        raise UnreadableError(
            "this is a web page, SVG or other XML. Download the media itself, or convert it."
        )


class MediaCache:
    """A bounded, thread-safe LRU cache of results computed from media files, each computed once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, Future[Any]] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}

    def get(
        self,
        what: Hashable,
        file: MediaFile,
        make: Callable[[], Cached],
        size: Callable[[Cached], int] = lambda result: 0,
    ) -> Cached:
        """Return the result cached for `what` and `file`, or call `make`. Errors are cached."""
        # The name is in the key because cached errors quote it.
        return self.get_by_key((what, file.name, file.identity()), make, size)

    def get_by_key(
        self, key: Hashable, make: Callable[[], Cached], size: Callable[[Cached], int | None]
    ) -> Cached:
        """Like `get`. A result whose `size` is None goes only to those who are waiting for it."""
        with self._lock:
            is_new = key not in self._entries
            future: Future[Cached] = self._entries.setdefault(key, Future())
            self._entries.move_to_end(key)
        if is_new:
            try:
                future.set_result(make())
            except BaseException as error:
                future.set_exception(error)
                # Any other error, such as a full disk, is not the file's and may pass.
                self._record_size(key, 0 if isinstance(error, MediaError) else None)
            else:
                self._record_size(key, size(future.result()))
        return future.result()

    def _record_size(self, key: Hashable, size: int | None) -> None:
        with self._lock:
            if size is None:
                self._entries.pop(key, None)
            elif key in self._entries:
                self._sizes[key] = size
            while len(self._entries) > MAX_CACHE_ENTRIES or (
                # The two newest stay whatever their size: one video's frames and its sound.
                len(self._entries) > 2 and sum(self._sizes.values()) > MAX_CACHE_BYTES
            ):
                self._sizes.pop(self._entries.popitem(last=False)[0], None)
