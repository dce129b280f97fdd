"""Finds a checkpoint and loads its parts, with errors that a user can act on."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, UnavailableError, first_line

_MODEL_FILES = {".safetensors", ".bin", ".json", ".jinja", ".model"}


@dataclass(frozen=True)
class Checkpoint:
    """A Hub repository at one commit, or a local folder."""

    name: str
    #: The commit, or a digest of a local folder.
    revision: str
    local: bool
    config: Any

    def load(self, loader: Any, **options: Any) -> Any:
        """Call `loader.from_pretrained` on this commit, never running the repository's code."""
        pinned = {} if self.local else {"revision": self.revision}
        with _explained(self.name):
            return loader.from_pretrained(self.name, trust_remote_code=False, **pinned, **options)

    def load_weights(self, loader: Any, device: str, dtype: str, config: Any = None) -> Any:
        model, report = self.load(
            loader,
            config=config or self.config,
            dtype=dtype,
            device_map=device,
            output_loading_info=True,
            # Otherwise the error only points at a log that is switched off.
            ignore_mismatched_sizes=True,
        )
        # transformers fills these with random numbers and carries on.
        absent = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
        if absent:
            raise InputError(
                f"{self.name}: {len(absent)} of the weights of {type(model).__name__} are missing "
                f"or have the wrong shape, such as {absent[0]}.",
                "download or save the complete checkpoint again.",
            )
        return model.eval()


def open_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Read the configuration of a Hub id or a folder. No weights are fetched yet."""
    folder = Path(name).expanduser()
    local = bool(name) and folder.is_dir()
    if local:
        if revision:
            raise InputError(f"{name} is a folder, so it has no revisions.", 'remove "revision".')
        if not (folder / "config.json").is_file():
            raise InputError(f"{name} has no config.json.", "name a folder from `save_pretrained`.")
        name = str(folder)
    elif folder.exists() or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(
            f'"{name}" is neither a folder nor a Hub id.',
            "write hf:OWNER/NAME, or hf:PATH with the folder that holds config.json.",
        )

    from transformers import AutoConfig
    from transformers.utils import cached_file

    quieten()
    with _explained(name):
        path = Path(cached_file(name, "config.json", revision=revision))
        config = AutoConfig.from_pretrained(
            name, revision=None if local else path.parent.name, trust_remote_code=False
        )
    return Checkpoint(name, _digest(folder) if local else path.parent.name, local, config)


def pick_device(chosen: str | None) -> str:
    """CUDA, MPS or else the CPU. "auto" spreads a model over all devices."""
    import torch

    if chosen is None:
        if torch.cuda.is_available():
            return "cuda"
        return "mps" if torch.backends.mps.is_available() else "cpu"
    if chosen == "auto":
        return chosen if pick_device(None) != "cpu" else "cpu"
    try:
        torch.empty(1, device=chosen)
    except Exception as error:  # each backend raises its own type
        raise InputError(
            f'device "{chosen}" cannot be used ({first_line(error)}).',
            'remove "device", or set it to one that this machine has, such as "cpu".',
        ) from error
    return chosen


def quieten() -> None:
    """Silence the warnings and weight-loading bars of transformers."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    # `disable_progress_bar` would also hide the Hub's download bars, which are worth seeing.
    logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))


def _digest(folder: Path) -> str:
    # Hashing the bytes takes minutes, and hashing a sample of them can miss a fine-tune.
    files = [
        (path.name, path.stat().st_size, path.stat().st_mtime_ns)
        for path in sorted(folder.iterdir())
        if path.suffix in _MODEL_FILES and path.is_file()
    ]
    return "local-" + hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _explain(name, error) from error


def _explain(name: str, error: Exception) -> InputError:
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
