"""Responses that runs share. Each is one file, which appears whole, so no lock is needed."""

import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from avdialog.base.paths import cache_dir
from avdialog.base.progress import say

FORMAT = 1


class ResponseCache:
    def __init__(self) -> None:
        self._folder = cache_dir() / "responses"
        self._warned = False

    def get(self, key: str) -> dict[str, Any] | None:
        """None for what is absent, damaged or of another format, which is then asked again."""
        try:
            entry = json.loads(self._path(key).read_bytes())
            return dict(entry["response"]) if entry["format"] == FORMAT else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def put(self, key: str, response: dict[str, Any]) -> None:
        path = self._path(key)
        draft = path.with_suffix(f".{secrets.token_hex(4)}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps({"format": FORMAT, "response": response}))
            draft.replace(path)
        except OSError as error:
            # The reply is paid for, and must still reach the journal.
            with suppress(OSError):
                draft.unlink()
            if not self._warned:
                self._warned = True
                say(f"warning: cannot write the cache {self._folder}: {error.strerror}.")

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"
