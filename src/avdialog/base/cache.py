"""Small JSON entries in the cache folder, such as responses and the hashes of files."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

from avdialog.base.paths import cache_dir
from avdialog.base.progress import print_status

CACHE_FORMAT = 1
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
#: The cache folders for which a warning has been printed.
_UNWRITABLE: set[Path] = set()


class ResponseCache:
    """A JSON cache in the subfolder `name` of the cache folder.

    Each entry is one file, written atomically, so no lock is needed.
    """

    def __init__(self, name: str = "responses") -> None:
        self._folder = cache_dir() / name
        self._draft = f".{secrets.token_hex(8)}.tmp"

    def get(self, key: str) -> dict[str, Any] | None:
        """Return an entry, or None if it is absent, damaged or in another format."""
        try:
            entry = json.loads(self._path(key).read_bytes())
            return dict(entry["response"]) if entry["format"] == CACHE_FORMAT else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def put(self, key: str, response: dict[str, Any]) -> None:
        """Store an entry, and only warn if that fails. Call it from one thread only."""
        path = self._path(key)
        draft = path.with_name(self._draft)
        try:
            try:
                file = os.open(draft, _CREATE, 0o666)
            except FileNotFoundError:
                draft.parent.mkdir(parents=True, exist_ok=True)
                file = os.open(draft, _CREATE, 0o666)
            try:
                os.write(file, json.dumps({"format": CACHE_FORMAT, "response": response}).encode())
            finally:
                os.close(file)
            draft.replace(path)
        except OSError as error:
            # The reply is paid for, and must still reach the journal.
            warn_unwritable(self._folder, error)

    def _path(self, key: str) -> Path:
        return self._folder.joinpath(key[:2], f"{key}.json")


def warn_unwritable(folder: Path, error: OSError) -> None:
    """Warn, once for a cache, that one of its folders cannot be written."""
    if folder.parent not in _UNWRITABLE:
        _UNWRITABLE.add(folder.parent)
        print_status(f"warning: cannot write the cache {folder}: {error.strerror}.")
