"""The content digest of a model's folder, independent of its path and file times."""

import hashlib
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from avdialog.base.threads import cores
from avdialog.base.writing import digest, write_text

_WEIGHTS = {".safetensors", ".bin"}
_CONFIG_FILES = re.compile(r".*\.(json|jinja|model|tiktoken|spm)|(merges|vocab)\.txt")
_TRAINING_FILES = re.compile(
    r"\.|optimizer|scheduler|rng_state|random_states|scaler|trainer_state|training_args"
    r"|\w+_results\.json"
)
_SUBFOLDERS = ("additional_chat_templates", "*_tokenizer", "*_processor")
# Pieces are hashed separately, so that one huge file uses every core. This size enters digests.
_PIECE = 256 << 20
_BLOCK = 4 << 20
#: A file that changed this recently could change again within one tick of its file system's clock.
SETTLED_SECONDS = 2.0


def folder_digest(folder: Path, *, weights: bool = True) -> str:
    """Return a digest of a model folder's content, independent of its path and file times.

    Only files that changed since the last call on this machine are read.
    """
    from filelock import FileLock

    folder = folder.resolve()
    cache = cache_dir() / "digests"
    try:
        paths = _model_files(folder, weights)
        with ExitStack() as stack:
            # One rank reads the weights while the others wait. The memo only saves time, so a
            # cache that cannot be written is no error.
            with suppress(OSError, NotImplementedError):
                cache.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(cache / f"{digest(str(folder))}.lock"))
            hashes = _hashes(paths, cache)
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or folder}: {error.strerror}.",
            "check that the checkpoint is complete and readable.",
        ) from error
    return "local-" + digest(sorted((p.relative_to(folder).as_posix(), hashes[p]) for p in paths))


def _model_files(folder: Path, weights: bool) -> list[Path]:
    inner = [path for name in _SUBFOLDERS for path in folder.glob(f"{name}/*")]
    return [
        path
        for path in [*folder.iterdir(), *inner]
        if (_CONFIG_FILES.fullmatch(path.name) or (weights and path.suffix in _WEIGHTS))
        and not _TRAINING_FILES.match(path.name)
        and path.is_file()
    ]


def _hashes(paths: list[Path], cache: Path) -> dict[Path, str]:
    settled = time.time() - SETTLED_SECONDS
    stats = {path: path.stat() for path in paths}
    hashes = {}
    for path, stat in stats.items():
        with suppress(OSError, ValueError):
            hashes[path] = _hash_cache_path(cache, path, stat).read_text()
    pool = ThreadPoolExecutor(min(cores() + 2, 16))
    try:
        pieces = {
            path: [pool.submit(_hash_piece, path, at) for at in range(0, stat.st_size, _PIECE)]
            for path, stat in stats.items()
            if path not in hashes
        }
        for path, futures in pieces.items():
            hashes[path] = hashlib.sha256(b"".join(each.result() for each in futures)).hexdigest()
            if stats[path].st_ctime < settled:
                with suppress(InputError):
                    write_text(_hash_cache_path(cache, path, stats[path]), hashes[path])
    finally:
        pool.shutdown(cancel_futures=True)
    return hashes


def _hash_cache_path(cache: Path, path: Path, stat: os.stat_result) -> Path:
    """Return the path that caches the hash of this version of a file."""
    # A program can restore the modification time, but not the change time.
    key = [str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return cache / digest(key)


def _hash_piece(path: Path, start: int) -> bytes:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        file.seek(start)
        for _ in range(_PIECE // _BLOCK):
            if not (block := file.read(_BLOCK)):
                break
            hashed.update(block)
    return hashed.digest()
