"""The folders and Hub commits that make up a model. Does not import torch."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from avdialog.base.errors import InputError, UnavailableError, first_line
from avdialog.models.hf.digest import folder_digest
from avdialog.models.hf.errors import explained
from avdialog.models.settings import HFSettings

ADAPTER_CONFIG = "adapter_config.json"
_FULL_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


@dataclass(frozen=True)
class Source:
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
        return self.commit or folder_digest(Path(self.name), weights=weights)


@dataclass(frozen=True)
class Sources:
    """The source that a model spec names, and that of its base model."""

    #: What the spec names.
    target: Source
    #: An adapter's base model, or where a fine-tuned model's missing processor is.
    base: Source | None

    @property
    def weights(self) -> Source:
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


def find_sources(settings: HFSettings, *, download: bool = True) -> Sources:
    """Resolve a model and, if it has one, its base model."""
    target = find_source(settings.target, settings.revision, download=download)
    name, pinned = settings.base, None
    if target.adapter_config and name is None:
        name, pinned = _adapter_base(target, target.adapter_config)
    if name is None:
        return Sources(target, None)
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
    return Sources(target, base)


def find_source(name: str, revision: str | None, *, download: bool = True) -> Source:
    """Resolve a folder or a Hub id. At most one configuration file is downloaded."""
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        if revision:
            raise InputError(f"{name} is a folder, so it has no revisions.", 'remove "revision".')
        if (folder / ADAPTER_CONFIG).is_file():
            return Source(str(folder), None, folder / ADAPTER_CONFIG)
        if not (folder / "config.json").is_file():
            saved = sorted(folder.glob("checkpoint-*"), key=lambda at: (len(at.name), at.name))
            raise InputError(
                f"{name} has no config.json or {ADAPTER_CONFIG}.",
                f"name one checkpoint, such as {saved[-1]}."
                if saved
                else "name a folder from `save_pretrained`.",
            )
        return Source(str(folder), None, None)
    if folder.exists() or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(
            f'"{name}" is neither a folder nor a Hub id.',
            "write hf:OWNER/NAME, or hf:PATH with the folder that holds config.json.",
        )
    if path := _from_hub(name, ADAPTER_CONFIG, revision, download=download):
        return Source(name, path.parent.name, path)
    if path := _from_hub(name, "config.json", revision, download=download, required=True):
        return Source(name, path.parent.name, None)
    raise UnavailableError(f"{name} is not in the cache.", "download it.")


def _from_hub(
    name: str, filename: str, revision: str | None, *, download: bool, required: bool = False
) -> Path | None:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    with explained(name):
        if not download:
            cached = try_to_load_from_cache(name, filename, revision=revision)
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(hf_hub_download(name, filename, revision=revision))
        except errors.EntryNotFoundError:
            if required:
                raise
            return None


def _adapter_base(adapter: Source, path: Path) -> tuple[str, str | None]:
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
