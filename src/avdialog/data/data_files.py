"""The files of a dataset that is not built: in a folder or on the Hub, loose or in archives."""

import io
import os
import posixpath
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from avdialog.base.errors import InputError, MediaError
from avdialog.base.mappings import grouped
from avdialog.base.paths import to_nfc
from avdialog.base.writers import digest
from avdialog.data.archives import (
    ARCHIVE_NAME,
    CHUNK_BYTES,
    HEADER_BYTES,
    Archive,
    Archives,
    JoinedFile,
    is_compressed_tar,
    path_endings,
)
from avdialog.data.dataset import media_folder, resolve_input_file, resolve_media_file
from avdialog.data.remote import RemoteDataset
from avdialog.media.files import MediaFile

_Part = tuple[int, Callable[[int, int], bytes]]


class DataFiles:
    """Finds a dataset's files by name. Nothing is downloaded or unpacked until it is read."""

    def __init__(
        self,
        path: Path,
        *,
        archives: Sequence[str] = ("*",),
        anywhere: bool = False,
        split: str = "test",
    ) -> None:
        """`path` is a folder, a file in it, or an archive that holds everything.

        `archives` are globs of the archives' names, and those with `split` in theirs come first.
        With `anywhere`, a name may start from any folder within the dataset.
        """
        self.path, self.root, self.remote = path, media_folder(path), RemoteDataset.holding(path)
        self._whole = path if ARCHIVE_NAME.fullmatch(path.name) and path.is_file() else None
        self._patterns, self._anywhere, self._split = archives, anywhere, split
        self._expected: list[str] | None = None
        self._packed_folders: dict[Path | None, str] = {}
        self._lock = threading.Lock()

    def content(self, path: Path) -> Path:
        """Return a file of the folder, downloading it if it is only listed there."""
        return self.remote.download(path) if self._is_listed(path) and self.remote else path

    def open(self, path: Path) -> IO[bytes]:
        """Open a listed file so that only the ranges which are read are downloaded."""
        return io.BufferedReader(JoinedFile([self._part(path, keep=True)]), 1)

    def loose(self, name: str, within: Path | None = None) -> Path | None:
        """Return the file that is in no archive, from `within` or else from the root."""
        if self._whole:
            return None
        start = within.relative_to(self.root).as_posix() if within else "."
        for each in dict.fromkeys((posixpath.normpath(posixpath.join(start, name)), name)):
            path = resolve_media_file(self.root, each).source
            if isinstance(path, Path) and path.is_file():
                return path
        found = self._by_ending.get(name, []) if self._anywhere else []
        if len(found) > 1:
            raise MediaError(f"{name}: could be {found[0]} or {found[1]}. Move one away.")
        only = resolve_media_file(self.root, found[0]).source if found else None
        return only if isinstance(only, Path) else None

    def packed(self, name: str) -> Path | None:
        """Return the file from an archive, unpacking it, or None if there is none."""
        return self._archives().unpack(name) if self._archive_parts else None

    def packed_table(self, name: str) -> Path | None:
        """Unpack a table. Paths in the archives then start from its folder, if they can."""
        if (table := self.packed(name)) and (folder := posixpath.dirname(name)):
            self._packed_folders[table] = folder
        return table

    def media(self, name: str, within: Path | None = None, table: Path | None = None) -> MediaFile:
        """Return a file that `table` names, which is downloaded or unpacked when it is read."""
        path = self.loose(name, within)
        if path and not self._is_listed(path):
            return MediaFile(name, path)
        return MediaFile(name, partial(self._fetch, name, path, table))

    def expect(self, names: Iterable[str]) -> None:
        """Say which media will be read, so that no other is unpacked."""
        starts = {"", *self._packed_folders.values()}
        self._expected = [posixpath.join(start, name) for name in names for start in starts]

    def _fetch(self, name: str, listed: Path | None, table: Path | None) -> Path:
        try:
            if listed and self.remote:
                return self.remote.download(listed, quiet=True)
            beside = posixpath.join(self._packed_folders.get(table, ""), name)
            if path := self.packed(posixpath.normpath(beside)) or self.packed(name):
                return path
        except InputError as error:
            raise MediaError(f"{name}: {' '.join(str(error).split())}") from error
        raise MediaError(f"{name}: no such file. Restore it, or correct its path.")

    def _is_listed(self, path: Path) -> bool:
        return bool(self.remote and path.resolve().is_relative_to(self.remote.root))

    @cached_property
    def _paths(self) -> list[str]:
        """The paths of all the loose files, from the root."""
        paths = []
        for folder, inner, files in os.walk(self.root):
            inner[:] = [name for name in inner if not name.startswith((".", "__"))]
            start = Path(folder).relative_to(self.root).as_posix()
            paths += [f"{start}/{file}".removeprefix("./") for file in files if file[0] != "."]
        return sorted(map(to_nfc, paths))

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        return grouped((ending, path) for path in self._paths for ending in path_endings(path))

    @cached_property
    def _archive_parts(self) -> dict[str, list[str]]:
        """By archive, its own path or those of its parts."""
        parts = defaultdict(list)
        own = self._whole and ARCHIVE_NAME.fullmatch(self._whole.name)
        if not own and (self.remote or self._anywhere or "*" not in self._patterns):
            paths = self._paths
        else:  # A table may lie in a folder that holds much else, such as a home folder.
            near = (path for glob in ("*", "data/*") for path in self.root.glob(glob))
            paths = sorted(p.relative_to(self.root).as_posix() for p in near if p.is_file())
        for match in filter(None, map(ARCHIVE_NAME.fullmatch, paths)):
            if match[1] == own[1] if own else self._searches(match[1]):
                parts[match[1]].append(match[0])
        # Parts that were joined lie beside the whole.
        return {n: [n] if n in some else sorted(some, key=len) for n, some in parts.items()}

    def _searches(self, archive: str) -> bool:
        return any(fnmatch(posixpath.basename(archive), pattern) for pattern in self._patterns)

    def _archives(self) -> Archives:
        with self._lock:
            if self._expected is not None:
                self._opened_archives.expect(self._expected)
                self._expected = None
            return self._opened_archives

    @cached_property
    def _opened_archives(self) -> Archives:
        of_split = re.compile(rf"(?<![a-z]){re.escape(self._split)}(?![a-z])", re.IGNORECASE)
        archives, states = [], []
        for name in sorted(self._archive_parts, key=lambda name: not of_split.search(name)):
            files = (
                resolve_input_file(self.root, p, "the data") for p in self._archive_parts[name]
            )
            paths = [file.source for file in files if isinstance(file.source, Path)]
            states += [[str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns] for p in paths]
            archives.append(Archive(name, partial(self._open_archive, name, paths)))
        identity = digest([states, list(self._patterns)])
        return Archives(archives, identity, self._searches, self._anywhere)

    def _open_archive(self, name: str, paths: Sequence[Path]) -> IO[bytes]:
        joined = JoinedFile([self._part(path, keep=False) for path in paths])
        return io.BufferedReader(joined, CHUNK_BYTES if is_compressed_tar(name) else HEADER_BYTES)

    def _part(self, path: Path, *, keep: bool) -> _Part:
        remote = self.remote if self._is_listed(path) else None
        if remote and (size := remote.size(path)) is not None:
            # An archive's headers are always kept, and its files once they are unpacked.
            return size, lambda at, n: remote.read(path, at, n, keep=keep or n <= HEADER_BYTES)
        file = self.content(path)
        return file.stat().st_size, partial(_read_range, file)


def _read_range(path: Path, start: int, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(count)
