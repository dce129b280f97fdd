"""Where a board keeps its files."""

import json
import os
import re
import secrets
import shutil
from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from avdialog.base.writing import cannot_write, digest, write_text
from avdialog.results.submission_file import content_id, quote

JUDGED = "judged/"
_USER = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,95}"
_ENTRY = re.compile(rf"(?:users/({_USER})/)?(?!scores\.json$)[^/.][^/]*\.(?:json|zip)")
_STAMP = "%Y%m%dT%H%M%SZ"


def entry_path(name: str, entry_id: str, suffix: str, user: str | None) -> str:
    """It holds the content's hash, so that no other file can take its place."""
    words = re.sub(r"[^A-Za-z0-9]+", "-", name)[:60].strip("-") or "entry"
    if user is None:
        return f"{words}-{entry_id}{suffix}"
    if not re.fullmatch(_USER, user):
        raise InputError(f"{quote(user)} is not a Hub user's name.", "sign in again.")
    return f"users/{user}/{datetime.now(UTC):{_STAMP}}-{words}-{entry_id}{suffix}"


def judged_path(entry_id: str) -> str:
    return f"{JUDGED}{entry_id}.json"


def is_entry(path: str) -> bool:
    return bool(_ENTRY.fullmatch(path))


def user_of(path: str) -> str | None:
    found = _ENTRY.fullmatch(path)
    return found[1] if found else None


def time_of(path: str) -> datetime | None:
    """When a named user's entry was sent."""
    try:
        stamp = path.rpartition("/")[2].partition("-")[0]
        return datetime.strptime(stamp, _STAMP).replace(tzinfo=UTC)
    except ValueError:
        return None


class Store(ABC):
    """Every method may be called from many threads, and fails with an `InputError`."""

    @property
    @abstractmethod
    def private(self) -> bool:
        """Whether strangers cannot read it."""

    @abstractmethod
    def listing(self) -> dict[str, str]:
        """Each file's path, with an id that changes with its content."""

    @abstractmethod
    def fetch(self, path: str) -> Path:
        """A local copy."""

    @abstractmethod
    def add(self, path: str, file: Path) -> None:
        """In one step. Only the owner's verdicts are ever replaced."""

    @abstractmethod
    def recall(self) -> bytes | None:
        """The cached scores, unless someone other than the owner could have written them."""

    @abstractmethod
    def remember(self, scores: bytes) -> None: ...


class FolderStore(Store):
    """Submitters may write to the folder, so scores are cached in the owner's own cache."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file.", "give a folder of submissions.")
        self.folder = folder.resolve()
        self._cache = cache_dir() / "boards" / digest(str(self.folder))
        #: By path: the file's status and id, so that gigabytes of speech are hashed once.
        self._ids: dict[str, list[str]] = {}
        with suppress(OSError, ValueError):
            self._ids = json.loads((self._cache / "ids.json").read_bytes())

    @property
    def private(self) -> bool:
        return True

    def listing(self) -> dict[str, str]:
        known, found = self._ids, {}
        for file in (
            f for each in ("*", "users/*/*", f"{JUDGED}*") for f in self.folder.glob(each)
        ):
            path = file.relative_to(self.folder).as_posix()
            if file.name.startswith(".") or not (is_entry(path) or path.startswith(JUDGED)):
                continue
            try:
                about = file.stat()
                status = f"{about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"
                if file.is_file():
                    same = known.get(path, [""])[0] == status
                    found[path] = known[path] if same else [status, content_id(file)]
            except OSError:
                found[path] = ["", "unreadable"]  # so that the board says why it is skipped
        self._ids = found
        if found != known:
            self._save("ids.json", json.dumps(found))
        return {path: each[1] for path, each in found.items()}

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
                if path.startswith(JUDGED) or not target.exists():
                    draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise cannot_write(Path(path), error) from error

    def recall(self) -> bytes | None:
        try:
            return (self._cache / "scores.json").read_bytes()
        except OSError:
            return None

    def remember(self, scores: bytes) -> None:
        self._save("scores.json", scores.decode())

    def _save(self, name: str, text: str) -> None:
        with suppress(InputError):  # it costs only time to do without
            write_text(self._cache / name, text)
