"""The folders and Hub commits that hold a model, and their revisions. Does not import torch."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from avdialog.base.concurrency import available_cores
from avdialog.base.errors import InputError, UnavailableError, first_line
from avdialog.base.paths import cache_dir
from avdialog.base.writers import digest, write_text
from avdialog.models.settings import HFSettings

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

_ADAPTER_CONFIG = "adapter_config.json"
_FULL_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


@contextmanager
def explain_load_errors(name: str) -> Iterator[None]:
    """Convert errors from loading the model `name` to an `InputError` that says what to do."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise _load_error(name, error) from error


def _load_error(name: str, error: Exception) -> InputError:
    from huggingface_hub import errors, is_offline_mode

    # transformers wraps the Hub's errors in a plain OSError.
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__) is not None:
        chain.append(cause)

    def caused_by(kind: type[BaseException]) -> bool:
        return any(isinstance(link, kind) for link in chain)

    if caused_by(errors.GatedRepoError):
        return UnavailableError(
            f"{name} is gated.", "accept its terms on its Hub page, then run `hf auth login`."
        )
    if caused_by(errors.RevisionNotFoundError):
        return InputError(f"{name} has no such revision.", 'correct or remove "revision".')
    if caused_by(errors.RepositoryNotFoundError):
        return UnavailableError(
            f"{name} is neither a folder nor a model on the Hub.",
            "check the spelling; for a private model, run `hf auth login`.",
        )
    if caused_by(errors.RemoteEntryNotFoundError):
        return InputError(
            f"{name} lacks a file that a transformers model has ({first_line(error)}).",
            "name a repository that holds config.json and the weights.",
        )
    if caused_by(errors.LocalEntryNotFoundError) or caused_by(errors.HfHubHTTPError):
        if is_offline_mode():
            return UnavailableError(
                f"{name} is not in the cache, and HF_HUB_OFFLINE is set.",
                "unset it for one run, or name a folder that holds the model.",
            )
        return UnavailableError(
            f"{name} is not in the cache and cannot be downloaded ({first_line(chain[-1])}).",
            "check the name and the connection, or name a folder that holds the model.",
        )
    if "trust_remote_code" in str(error):
        return InputError(
            f"{name} needs code from its own repository, which avdialog does not run.",
            "load it in a `python:` model, or serve it and use `openai:`.",
        )
    if isinstance(error, ImportError):
        return UnavailableError(
            f"{name} needs another package ({first_line(error)}).", "install that package."
        )
    return InputError(
        f"{name} cannot be loaded ({first_line(error)}).",
        "check that the checkpoint is complete, fits in memory, and is one that this version "
        "of transformers supports.",
    )


def _folder_digest(folder: Path, *, weights: bool = True) -> str:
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
    pool = ThreadPoolExecutor(min(available_cores() + 2, 16))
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


@dataclass(frozen=True)
class ModelSource:
    """A Hub repository at one commit, or a local folder."""

    name: str
    #: None for a folder.
    commit: str | None
    #: Its adapter_config.json, if it is an adapter.
    adapter_config: Path | None

    def file(self, filename: str) -> Path | None:
        """Return a file's path, downloading it if needed, or None if there is no such file."""
        if self.commit is not None:
            return _from_hub(self.name, filename, self.commit, download=True)
        path = Path(self.name, filename)
        return path if path.is_file() else None

    def revision(self, *, weights: bool = True) -> str:
        """Return the Hub commit, or the digest of a local folder."""
        return self.commit or _folder_digest(Path(self.name), weights=weights)


@dataclass(frozen=True)
class ModelSources:
    """The source that a model spec names, and that of its base model."""

    #: What the spec names.
    target: ModelSource
    #: An adapter's base model, or where a fine-tuned model's missing processor is.
    base: ModelSource | None

    @property
    def weights(self) -> ModelSource:
        """Return the source of the full weights, which for an adapter is its base model."""
        return self.base if self.base and self.target.adapter_config else self.target

    def revision(self) -> str:
        own = self.target.revision()
        if self.base is None:
            return own
        return f"{own}+{self.base.revision(weights=self.base is self.weights)}"


def revision(settings: HFSettings) -> str:
    """Return `HFModel(settings).facts()["revision"]` offline, or "" if that needs the Hub.

    A branch stands for the commit that the Hub cache last saw on it.
    """
    try:
        return find_sources(settings, download=False).revision()
    except UnavailableError:
        return ""


def find_sources(settings: HFSettings, *, download: bool = True) -> ModelSources:
    """Resolve a model and, if it has one, its base model."""
    target = find_source(settings.target, settings.revision, download=download)
    name, pinned = settings.base, None
    if target.adapter_config and name is None:
        name, pinned = _adapter_base(target, target.adapter_config)
    if name is None:
        return ModelSources(target, None)
    try:
        base = find_source(name, None if Path(name).is_dir() else pinned, download=download)
    except InputError as error:
        raise type(error)(
            f"the base model of {target.name}: {error.problem}",
            f'set "base" to its folder or Hub id. Otherwise, {error.fix}'
            if isinstance(error, UnavailableError)
            else 'set "base" to its folder or Hub id.',
        ) from error
    if base.adapter_config:
        raise InputError(
            f"the base model of {target.name}, {name}, is itself an adapter.",
            'set "base" to a complete model.',
        )
    return ModelSources(target, base)


def find_source(name: str, revision: str | None, *, download: bool = True) -> ModelSource:
    """Resolve a folder or a Hub id. At most one configuration file is downloaded."""
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        if revision:
            raise InputError(f"{name} is a folder, so it has no revisions.", 'remove "revision".')
        if (folder / _ADAPTER_CONFIG).is_file():
            return ModelSource(str(folder), None, folder / _ADAPTER_CONFIG)
        if not (folder / "config.json").is_file():
            saved = sorted(folder.glob("checkpoint-*"), key=lambda at: (len(at.name), at.name))
            raise InputError(
                f"{name} has no config.json or {_ADAPTER_CONFIG}.",
                f"name one checkpoint, such as {saved[-1]}."
                if saved
                else "name a folder from `save_pretrained`.",
            )
        return ModelSource(str(folder), None, None)
    if folder.exists() or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(
            f'"{name}" is neither a folder nor a Hub id.',
            "write hf:OWNER/NAME, or hf:PATH with the folder that holds config.json.",
        )
    if path := _from_hub(name, _ADAPTER_CONFIG, revision, download=download):
        return ModelSource(name, path.parent.name, path)
    if path := _from_hub(name, "config.json", revision, download=download, required=True):
        return ModelSource(name, path.parent.name, None)
    raise UnavailableError(f"{name} is not in the cache.", "download it.")


def _from_hub(
    name: str, filename: str, revision: str | None, *, download: bool, required: bool = False
) -> Path | None:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    with explain_load_errors(name):
        if not download:
            cached = try_to_load_from_cache(name, filename, revision=revision)
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(hf_hub_download(name, filename, revision=revision))
        except errors.EntryNotFoundError:
            if required:
                raise
            return None


def _adapter_base(adapter: ModelSource, path: Path) -> tuple[str, str | None]:
    """Return the name and revision of the base model in an adapter's configuration."""
    if adapter.commit is None and any(adapter.file(name) for name in _FULL_WEIGHTS):
        raise InputError(
            f"{adapter.name} holds both an adapter and a whole model, which may include it.",
            "move one of them to another folder.",
        )
    try:
        config = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} cannot be read ({first_line(error)}).", "save the adapter again."
        ) from error
    if not (name := config.get("base_model_name_or_path")):
        raise InputError(f"{path} names no base model.", 'set "base" to its folder or Hub id.')
    return str(name), config.get("revision")
