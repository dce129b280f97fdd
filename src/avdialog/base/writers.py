"""Atomic writes, which a kill or a full disk never leaves partial, and stable digests."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from avdialog.base.errors import InputError


def write_error(path: Path, error: OSError) -> InputError:

    return InputError(
        f"cannot write {path}: {error.strerror}.",
        "free some space or choose another folder, then repeat the command.",
    )


def write_text(path: Path, text: str | Iterable[str]) -> None:
    """Write UTF-8 text to `path` atomically."""
    with atomic_file(path, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines([text] if isinstance(text, str) else text)


def write_bytes(path: Path, data: bytes) -> None:
    """Write bytes to `path` atomically."""
    with atomic_file(path, "wb") as file:
        file.write(data)


@contextmanager
def atomic_file(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    """Yield an open file that replaces `path` only if the block succeeds."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open(mode, **options) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise write_error(path, error) from error


def write_json(path: Path, value: Any) -> None:
    """Write indented JSON to `path` atomically."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that is renamed to `path` only if the block succeeds."""
    from filelock import FileLock, Timeout

    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not empty.", "choose a new folder, or remove it.")
    path = path.resolve()
    staging = path.with_name(f".{path.name}.tmp")
    draft = staging / "draft"
    try:
        staging.mkdir(parents=True, exist_ok=True)
        with FileLock(staging / "lock", timeout=0):
            try:
                shutil.rmtree(draft, ignore_errors=True)  # left by a process that was killed
                draft.mkdir()
                yield draft
                draft.replace(path)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except Timeout:
        raise InputError(f"another command is writing {path}.", "wait for it to end.") from None
    except OSError as error:
        raise write_error(path, error) from error


def digest(value: Any) -> str:
    """Return a short hash of a JSON value, the same on every machine. Key order matters."""
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()[:16]
