"""Recordings in tar archives. Nothing is ever written under a member's own name."""

import tarfile
import tempfile
import weakref
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from avdialog.base.errors import InputError, first_line
from avdialog.base.progress import say
from avdialog.base.reading import read_text
from avdialog.base.writing import cannot_write
from avdialog.data.folder import file_beside

MAX_MEMBER_BYTES = 256 * 1024**2
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
_TAR_ERRORS = (tarfile.TarError, EOFError, OSError, zlib.error)


def find_archives(source: Path) -> list[Path]:
    """Return the tar archives in a folder, or `source` itself if it is one."""
    paths = [source] if source.is_file() else sorted(source.rglob("[!.]*"))
    found = [path for path in paths if path.name.lower().endswith(_TAR_SUFFIXES) and path.is_file()]
    for path in (path for path in found if path != source):
        file_beside(source, path.relative_to(source).as_posix(), "--source")
    return found


def members(archive: Path) -> Iterator[tuple[PurePosixPath, Callable[[], bytes]]]:
    """Yield each regular file's path and a reader that is valid until the next. Skip links."""
    say(f"Reading {archive.name}")
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                path = PurePosixPath(member.name)
                # macOS adds a ._ twin of every file.
                if member.isfile() and not path.name.startswith("."):
                    yield path, partial(_read_member, archive, tar, member)
    except _TAR_ERRORS as error:
        if archive.stat().st_size < 1024 and archive.read_bytes().startswith(b"version "):
            read_text(archive)  # which explains a Git LFS pointer
        raise _archive_error(archive, error) from error


class Archives:
    """The wanted members of tar archives, in one temporary file, since gzip is read only in order.

    Nothing is ever written under a member's own name.
    """

    def __init__(self) -> None:
        self._offered: dict[str, tuple[Path, PurePosixPath]] = {}
        self._places: dict[str, tuple[int, int]] = {}
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this does
        weakref.finalize(self, self._spool.close)

    def __contains__(self, name: str) -> bool:
        return name in self._offered

    def offer(self, name: str, archive: Path, member: PurePosixPath) -> None:
        """Register an archive member under a media name, without reading it."""
        self._offered[name] = archive, member

    def fetch(self, names: Collection[str]) -> None:
        """Copy the named members to the temporary file, in one pass over each archive."""
        wanted = {self._offered[name]: name for name in names if name in self}
        for archive in sorted({archive for archive, _ in wanted}):
            for member, read in members(archive):
                if name := wanted.get((archive, member)):
                    try:
                        self._places[name] = self._spool.seek(0, 2), self._spool.write(read())
                    except OSError as error:
                        raise cannot_write(Path(tempfile.gettempdir()), error) from error

    def read(self, name: str) -> bytes:
        """Return the bytes of a member that was fetched."""
        start, size = self._places[name]
        self._spool.seek(start)
        return self._spool.read(size)


def _read_member(archive: Path, tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    if member.size > MAX_MEMBER_BYTES:
        raise InputError(f"{archive}: {member.name} is past the limit of 256 MiB.", "remove it.")
    try:
        stream = tar.extractfile(member)
        return stream.read() if stream else b""
    except _TAR_ERRORS as error:
        raise _archive_error(archive, error) from error


def _archive_error(archive: Path, error: BaseException) -> InputError:
    return InputError(f"{archive} cannot be read ({first_line(error)}).", "download it again.")
