"""Taking single files out of ZIP and tar archives, which may be nested or split into parts."""

import io
import lzma
import re
import shutil
import tarfile
import threading
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from posixpath import basename
from typing import IO, Any

from avdialog.base.errors import InputError, MediaError, first_line
from avdialog.base.paths import cache_dir, to_nfc
from avdialog.base.progress import print_status
from avdialog.base.writers import atomic_file, digest
from avdialog.media.files import MAX_LONG_FILE_BYTES

#: An archive's name, and then perhaps the ending of one of its parts, as in `videos.tar.partaa`.
ARCHIVE_NAME = re.compile(
    r"(.+\.(?:zip|tgz|tar(?:\.gz|\.bz2|\.xz)?))(\.(?:part[-_]?)?(?:[a-z]{2}|\d+))?", re.IGNORECASE
)
#: How much is read at a time of a file that is read through.
CHUNK_BYTES = 8 * 1024**2
#: Enough for the headers of one file in a tar archive.
HEADER_BYTES = 2048
_MAX_DEPTH = 16
_ERRORS = (
    *(InputError, OSError, EOFError, RuntimeError, KeyError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)

Opener = Callable[[], IO[bytes] | None]


class JoinedFile(io.RawIOBase):
    """A seekable file made of parts, each a size and a function of an offset and a count."""

    def __init__(self, parts: Sequence[tuple[int, Callable[[int, int], bytes]]]) -> None:
        self._parts, self._position = parts, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = (0, self._position, sum(size for size, _ in self._parts))[whence]
        if origin + offset < 0:
            raise OSError("the file is too short")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        start = self._position
        for size, read in self._parts:
            if start < size and len(buffer):
                data = read(start, min(len(buffer), size - start))
                buffer[: len(data)] = data
                self._position += len(data)
                return len(data)
            start -= size
        return 0


@dataclass(frozen=True)
class Archive:
    """An archive, which is opened only when a file is looked for in it."""

    name: str
    open: Opener
    is_inner: bool = False


@dataclass(frozen=True)
class _Member:
    archive: str
    path: str
    size: int
    open: Opener


class Archives:
    """The files in some archives. Each is unpacked into the cache when it is first asked for."""

    def __init__(
        self,
        archives: Sequence[Archive],
        identity: str,
        searches: Callable[[str], bool],
        anywhere: bool,
    ) -> None:
        """`searches` says by name which inner archives are searched too.

        A file is found at its path from its archive's top or, with `anywhere`, from any folder.
        """
        self._folder = cache_dir() / "unpacked" / digest([identity, anywhere])
        self._searches, self._anywhere, self._only_one = searches, anywhere, len(archives) == 1
        self._compressed = [archive for archive in archives if is_compressed_tar(archive.name)]
        self._listing = self._guarded([a for a in archives if not is_compressed_tar(a.name)])
        self._reading: Iterator[_Member] | None = None
        #: By the names that they answer to: the members that were listed, and those read past.
        self._listed: defaultdict[str, list[_Member]] = defaultdict(list)
        self._passed: set[str] = set()
        self._wanted: set[str] = set()
        self._faults: dict[str, str] = {}
        self._lock = threading.Lock()

    def expect(self, names: Iterable[str]) -> None:
        """Say which files will be asked for, so that a compressed archive is read through once."""
        with self._lock:
            self._wanted = set(names)

    def unpack(self, name: str) -> Path | None:
        """Return the file, or None if no archive has it."""
        target = self._target(name)
        if not target.is_file():
            with self._lock:
                if not (target.is_file() or self._unpack_listed(name) or self._read_up_to(name)):
                    if self._faults:
                        raise MediaError(f"{name}: {next(iter(self._faults.values()))}")
                    return None
        return target

    def _target(self, name: str) -> Path:
        # No path that an archive or a dataset gives decides where a file is written.
        return self._folder / digest(name) / re.sub(r"[^\w.-]|^\.", "_", basename(name)[-60:])

    def _names(self, member: _Member) -> set[str]:
        """Return the names under which a member is found."""
        stem, ends = basename(member.archive).partition(".")[0], path_endings(member.path)
        return {f"{stem}/{member.path}", *(ends if self._anywhere else ends[: 1 + self._only_one])}

    def _unpack_listed(self, name: str) -> bool:
        fitting = self._listed[name]
        # A tar file is listed by a request for each member, so the only one is listed as needed.
        while not (self._only_one and any(self._anywhere or m.path == name for m in fitting)):
            if (member := next(self._listing, None)) is None:
                break
            for each in self._names(member):
                self._listed[each].append(member)
        found = [member for member in fitting if member.path == name] or fitting
        if len({(member.archive, member.path) for member in found}) > 1:
            first, second = (f"{member.path} in {member.archive}" for member in found[:2])
            raise MediaError(f"{name}: could be {first} or {second}. Name one in `archives`.")
        if found:
            self._save(found[-1], [name])
        return bool(found)

    def _read_up_to(self, name: str) -> bool:
        """Read on in the compressed archives, saving the expected files on the way."""
        self._wanted.add(name)
        if self._reading is None or name in self._passed:
            self._passed.clear()
            self._reading = self._guarded(self._compressed)
        for member in self._reading:
            self._passed |= (own := self._names(member))
            if names := [each for each in own & self._wanted if not self._target(each).is_file()]:
                self._save(member, names)
            if name in names:
                return True
        return False

    def _save(self, member: _Member, names: Sequence[str]) -> None:
        if member.size > MAX_LONG_FILE_BYTES:
            raise MediaError(f"{names[0]}: {member.size:,} bytes is past the limit of 64 GiB.")
        first, *others = map(self._target, names)
        try:
            with member.open() or io.BytesIO() as source, atomic_file(first, "wb") as file:
                shutil.copyfileobj(source, file, CHUNK_BYTES)
            for other in others:
                with first.open("rb") as source, atomic_file(other, "wb") as file:
                    shutil.copyfileobj(source, file)
        except _ERRORS as error:
            raise MediaError(f"{names[0]}: {_fault(member.archive, error)}") from error

    def _guarded(self, archives: Iterable[Archive]) -> Iterator[_Member]:
        """Yield the archives' members. A damaged archive does not hide the files of the others."""
        for archive in archives:
            try:
                yield from self._members(archive)
            except _ERRORS as error:
                self._faults[archive.name] = _fault(archive.name, error)

    def _members(self, archive: Archive, *, in_stream: bool = False) -> Iterator[_Member]:
        streamed = in_stream or is_compressed_tar(archive.name)
        if not in_stream and streamed:
            print_status(f"Reading through {archive.name}, which has no index.")
        for member in _entries(archive, streamed):
            inner = Archive(f"{archive.name}/{member.path}", member.open, is_inner=True)
            parts = ARCHIVE_NAME.fullmatch(member.path)
            # One level only, since an archive can be made to hold itself.
            if not parts or parts[2] or archive.is_inner or not self._searches(member.path):
                yield member
            elif is_compressed_tar(inner.name) and not streamed:
                self._compressed.append(inner)
            else:
                yield from self._members(inner, in_stream=streamed)


def _entries(archive: Archive, streamed: bool) -> Iterator[_Member]:
    """Yield an archive's regular files. It stays open, since they are read later."""
    file = archive.open()
    assert file is not None

    def member(path: str, size: int, opener: Opener) -> _Member:
        name = PurePosixPath(to_nfc(path).replace("\\", "/")).as_posix()
        return _Member(archive.name, name, size, opener)

    if archive.name.lower().endswith(".zip"):
        zipped = zipfile.ZipFile(file)
        for info in (info for info in zipped.infolist() if not info.is_dir()):
            yield member(info.filename, info.file_size, partial(zipped.open, info))
    else:
        tar = tarfile.open(fileobj=file, mode="r|*" if streamed else "r:*")  # noqa: SIM115
        for entry in (entry for entry in tar if entry.isfile() or (entry.islnk() and not streamed)):
            yield member(entry.name, entry.size, partial(tar.extractfile, entry))


def path_endings(path: str) -> list[str]:
    """Return a path from each of its folders on.

    >>> path_endings("a/b/c.wav")
    ['a/b/c.wav', 'b/c.wav', 'c.wav']
    """
    parts = path.split("/")[-_MAX_DEPTH:]
    return list(dict.fromkeys([path, *("/".join(parts[n:]) for n in range(len(parts)))]))


def is_compressed_tar(name: str) -> bool:
    """Return whether the archive of this name can only be read through from its start."""
    return not name.lower().endswith((".zip", ".tar"))


def _fault(archive: str, error: BaseException) -> str:
    if isinstance(error, InputError):
        return " ".join(str(error).split())
    return f"{archive} cannot be read ({first_line(error)}). Check that it is whole, in all parts."
