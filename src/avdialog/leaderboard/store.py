"""Where a leaderboard keeps its files: the interface, and a local folder."""

import json
import os
import re
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Literal

from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from avdialog.base.writers import digest, write_error, write_text
from avdialog.leaderboard.submission_file import content_id, quote

JUDGED = "judged/"
#: The owner's conditions for the main tables.
MAIN_FILE = "main.toml"
_USER = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,95}"
_ENTRY = re.compile(rf"(?:users/({_USER})/)?(?!scores\.json$)[^/.][^/]*\.(?:json|zip)")
_JUDGED = re.compile(rf"{JUDGED}[^/.][^/]*\.json")
_STAMP = "%Y%m%dT%H%M%SZ"
Origin = Literal["judge", "pull request"] | None


def entry_path(name: str, entry_id: str, suffix: str, user: str | None) -> str:
    """Return a submission's store path. It holds the content's hash, so it is never reused."""
    words = re.sub(r"[^A-Za-z0-9]+", "-", name)[:60].strip("-") or "entry"
    if user is None:
        return f"{words}-{entry_id}{suffix}"
    if not re.fullmatch(_USER, user):
        raise InputError(f"{quote(user)} is not a Hub user's name.", "sign in again.")
    return f"users/{user}/{datetime.now(UTC):{_STAMP}}-{words}-{entry_id}{suffix}"


def judged_path(entry_id: str) -> str:
    return f"{JUDGED}{entry_id}.json"


def is_judged(path: str) -> bool:
    return bool(_JUDGED.fullmatch(path))


def is_entry(path: str) -> bool:
    return bool(_ENTRY.fullmatch(path))


def user_of(path: str) -> str | None:
    match = _ENTRY.fullmatch(path)
    return match[1] if match else None


def time_of(path: str) -> datetime | None:
    """Return when a signed-in user's entry was submitted, from its path."""
    try:
        stamp = path.rpartition("/")[2].partition("-")[0]
        return datetime.strptime(stamp, _STAMP).replace(tzinfo=UTC)
    except ValueError:
        return None


class BoardStore(ABC):
    """A leaderboard's files. Every method is thread-safe, and fails with an `InputError`."""

    #: The Hub dataset that takes entries as pull requests, if it is one.
    repo: str | None = None

    @property
    @abstractmethod
    def private(self) -> bool:
        """Whether the store is hidden from the public."""

    @abstractmethod
    def listing(self) -> dict[str, str]:
        """Return each file's path, with an id that changes with its content."""

    @abstractmethod
    def fetch(self, path: str) -> Path:
        """Return the path of a local copy of a stored file."""

    @abstractmethod
    def add(self, path: str, file: Path) -> None:
        """Store a file atomically. Only verdict files may be replaced, and they are sealed."""

    @abstractmethod
    def is_sealed(self, path: str) -> bool:
        """Return whether the verdicts listed at `path` are the owner's."""

    @abstractmethod
    def seal_id(self, path: str) -> object:
        """Return a value that changes whenever a file's seal may have, without a download."""

    @abstractmethod
    def seal(self, paths: Sequence[str]) -> None:
        """Mark the verdicts listed at `paths` as the owner's."""

    def origin(self, path: str) -> Origin:
        """Return what last wrote a file, if that is known."""
        return None

    def after_sealing(self) -> str | None:
        """Return what the owner must still do before the board accepts their seals, if anything."""
        return None

    @abstractmethod
    def recall(self) -> bytes | None:
        """Return the cached scores, unless someone but the owner could have written them."""

    @abstractmethod
    def remember(self, scores: bytes) -> None: ...


class FolderStore(BoardStore):
    """A store in a local folder.

    Submitters may write to the folder, so scores and seals are kept in the owner's cache. The
    verdicts that it holds when the owner first opens it count as the owner's.
    """

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file.", "give a folder of submissions.")
        self.folder = folder.resolve()
        self._cache = cache_dir() / "boards" / digest(str(self.folder))
        #: By path: the file's status and id, so that gigabytes of speech are hashed once.
        self._ids: dict[str, list[str]] = {}
        with suppress(OSError, ValueError):
            self._ids = json.loads((self._cache / "ids.json").read_bytes())
        self._seals = self._cache / "seals"
        #: The seals of the verdicts found on first opening, in case the cache is read-only.
        self._adopted: set[str] | None = None

    @property
    def private(self) -> bool:
        return True

    def listing(self) -> dict[str, str]:
        known, current = self._ids, {}
        for file in chain.from_iterable(map(self.folder.glob, ("*", "users/*/*", f"{JUDGED}*"))):
            path = file.relative_to(self.folder).as_posix()
            is_ours = is_entry(path) or path.startswith(JUDGED) or path == MAIN_FILE
            if file.name.startswith(".") or not is_ours:
                continue
            try:
                stat = file.stat()
                status = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
                if file.is_file():
                    same = known.get(path, [""])[0] == status
                    current[path] = known[path] if same else [status, content_id(file)]
            except OSError:
                current[path] = ["", "unreadable"]  # so that the board says why it is skipped
        self._ids = current
        if current != known:
            self._save("ids.json", json.dumps(current))
        if self._adopted is None:
            first = () if self._seals.exists() else filter(is_judged, current)
            self._adopted = {self._seal_name(path) for path in first}
            for name in (*self._adopted, "opened"):
                self._save(f"seals/{name}", "")
        return {path: content for path, (_, content) in current.items()}

    def fetch(self, path: str) -> Path:
        return self.folder / path

    def add(self, path: str, file: Path) -> None:
        target = self.folder / path
        draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                shutil.copyfile(file, draft)
                with draft.open("rb+") as written:
                    os.fsync(written.fileno())
                if is_judged(path):
                    write_text(self._seals / self._seal_name(path, content_id(draft)), "")
                if is_judged(path) or not target.exists():
                    draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise write_error(Path(path), error) from error

    def is_sealed(self, path: str) -> bool:
        try:  # hashed again, since the file may have been replaced since it was listed
            return self._has_seal(self._seal_name(path, content_id(self.fetch(path))))
        except OSError:
            return False

    def seal_id(self, path: str) -> object:
        return self._has_seal(self._seal_name(path))

    def seal(self, paths: Sequence[str]) -> None:
        for path in paths:
            write_text(self._seals / self._seal_name(path), "")

    def recall(self) -> bytes | None:
        try:
            return (self._cache / "scores.json").read_bytes()
        except OSError:
            return None

    def remember(self, scores: bytes) -> None:
        self._save("scores.json", scores.decode())

    def _has_seal(self, name: str) -> bool:
        return name in (self._adopted or ()) or (self._seals / name).exists()

    def _seal_name(self, path: str, content: str | None = None) -> str:
        return digest([path, content or self._ids[path][1]])

    def _save(self, name: str, text: str) -> None:
        with suppress(InputError):  # a missing cache costs only time
            write_text(self._cache / name, text)
