"""FENSE (Zhou et al., 2022), with the files, cache folder and preprocessing of `aac-metrics`."""

import json
import os
import pickletools
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.base.errors import UnavailableError, first_line
from avdialog.base.imports import require_modules
from avdialog.base.readers import file_digest

EMBEDDING = "sentence-transformers/paraphrase-TinyBERT-L6-v2"
DETECTOR = "echecker_clotho_audiocaps_base"
DETECTOR_URL = f"https://github.com/blmoistawinde/fense/releases/download/V0.1/{DETECTOR}.ckpt"
DETECTOR_SHA256 = "1a719f090af70614bbdb9f9437530b7e133c48cfa4a58d964de0d47fc974a2fa"

_CONNECT_SECONDS = 3.0
_READ_SECONDS = 60.0
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json")
_RENAMED_REPOS = {"bert-base-uncased": "google-bert/bert-base-uncased"}

_DETECTOR_TOKENS = 64


class EmbeddingUnavailableError(UnavailableError):
    """The sentence embedding cannot be found, downloaded or loaded."""


class DetectorUnavailableError(UnavailableError):
    """The fluency error detector cannot be found, downloaded or loaded."""


@dataclass(frozen=True)
class FenseFiles:
    """The local paths of FENSE's models."""

    #: A sentence-transformers folder. For a Hub model, its name is the commit.
    embedding: Path
    #: The detector's checkpoint, or None for no fluency penalty.
    detector: Path | None = None
    #: The folder with the configuration and tokenizer of the BERT that the detector names.
    detector_base: Path | None = None


class _MissingError(Exception):
    """A file is unavailable. The message gives the reason, as the end of a sentence."""


def locate_fense_files(embedding: str, detector: str | None) -> FenseFiles:
    """Find or download both models, without importing torch.

    `embedding` is a Hub id or a folder. `detector` is `DETECTOR`, a checkpoint's path, or None.
    """
    try:
        folder = _model_folder(embedding, _has_embedding, _embedding_files)
    except Exception as error:
        raise _no_embedding(embedding, error) from error
    if detector is None:
        return FenseFiles(folder)
    try:
        checkpoint = _default_detector() if detector == DETECTOR else Path(detector).expanduser()
        base = _base_name(checkpoint)
        try:
            base_folder = _model_folder(
                _RENAMED_REPOS.get(base, base), _has_tokenizer, _tokenizer_files
            )
        except Exception as error:
            raise _MissingError(
                f"it needs the tokenizer of {base}, but {_reason(error)}"
            ) from error
    except Exception as error:
        raise _no_detector(detector, error) from error
    return FenseFiles(folder, checkpoint, base_folder)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, _MissingError) else first_line(error)


def _no_embedding(name: str, error: Exception) -> UnavailableError:
    """Build the error for an embedding model that is unavailable."""
    return EmbeddingUnavailableError(
        f"FENSE's embedding model {name} is not available: {_reason(error)}.",
        "run once with access to the Hub, or name a folder that holds the model.",
    )


def _no_detector(name: str, error: Exception) -> UnavailableError:
    """Build the error for a fluency detector that is unavailable."""
    return DetectorUnavailableError(
        f"FENSE's fluency detector {name} is not available: {_reason(error)}.",
        f"download {DETECTOR_URL} into {_data_folder()}.",
    )


def _model_folder(
    name: str, complete: Callable[[Path], bool], choose: Callable[[Collection[str]], list[str]]
) -> Path:
    """Return a local folder, else the Hub's cached copy, else download what `choose` picks."""
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    folder = Path(name).expanduser()
    if not folder.is_dir():
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
            raise _MissingError("there is no such folder")
        cached = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and complete(Path(cached).parent):
            return Path(cached).parent
        _require_network()
        try:
            # Unlike a download, this call does not retry, so a missing network shows at once.
            info = hub.model_info(name, timeout=_CONNECT_SECONDS)
        except hub.errors.HfHubHTTPError as error:
            raise _MissingError(f"the Hub answered HTTP {error.response.status_code}") from error
        except Exception as error:
            raise _MissingError(f"the Hub cannot be reached ({first_line(error)})") from error
        print(f"Downloading {name} for FENSE.", file=sys.stderr)
        files = choose([file.rfilename for file in info.siblings or ()])
        with disable_progress_bars():
            # The cache is searched by config.json, so an interrupted download must lack it.
            for file in sorted(files, key=lambda file: file == "config.json"):
                folder = Path(hub.hf_hub_download(name, file)).parent
    if not complete(folder):
        raise _MissingError("its configuration, tokenizer or weights are missing")
    return folder


def _has_tokenizer(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any((folder / f).is_file() for f in _VOCABULARIES)


def _has_embedding(folder: Path) -> bool:
    # Without modules.json, sentence-transformers would guess how to pool.
    if not (folder / "modules.json").is_file():
        return False
    modules = json.loads((folder / "modules.json").read_text(encoding="utf-8"))
    pooling = [module["path"] for module in modules if module["type"].endswith("Pooling")]
    return (
        _has_tokenizer(folder)
        and any((folder / file).is_file() for file in _WEIGHTS)
        and all((folder / path / "config.json").is_file() for path in pooling)
    )


def _tokenizer_files(files: Collection[str]) -> list[str]:
    return [f for f in files if "/" not in f and f.endswith((".json", ".txt", ".model"))]


def _embedding_files(files: Collection[str]) -> list[str]:
    """Pick one copy of the weights: repositories also hold ONNX, OpenVINO and TensorFlow ones."""
    chosen = _tokenizer_files(files)
    for file in files:
        if re.fullmatch(r"(\d+_\w+/)?[^/]+", file) and file not in chosen:
            safe = file.replace("pytorch_model.bin", "model.safetensors")
            if file.endswith((".json", ".safetensors")) or safe not in files:
                chosen.append(file)
    return chosen


def _require_network() -> None:
    from huggingface_hub import is_offline_mode

    if is_offline_mode():
        raise _MissingError("it is not in the cache, and HF_HUB_OFFLINE is set")


def _data_folder() -> Path:
    """Return `FENSE_DATA`, or `fense_data` under `torch.hub.get_dir()`."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    torch_home = os.environ.get("TORCH_HOME") or Path(cache, "torch")
    return Path(os.environ.get("FENSE_DATA") or Path(torch_home, "hub", "fense_data")).expanduser()


def _default_detector() -> Path:
    path = _data_folder() / f"{DETECTOR}.ckpt"
    if path.is_file():
        if file_digest(path) != DETECTOR_SHA256:
            raise _MissingError(f"{path} has the wrong checksum, so delete it")
        return path
    _require_network()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch, path.name)
        _download(partial)
        if file_digest(partial) != DETECTOR_SHA256:
            raise _MissingError("the download has the wrong checksum")
        partial.replace(path)
    return path


def _download(path: Path) -> None:
    from huggingface_hub import get_session

    timeout = (_CONNECT_SECONDS, _READ_SECONDS, _READ_SECONDS, _CONNECT_SECONDS)
    try:
        with get_session().stream("GET", DETECTOR_URL, timeout=timeout) as response:
            status = response.status_code
            if status == 200:
                print(f"Downloading {DETECTOR} for FENSE.", file=sys.stderr)
                with path.open("wb") as file:
                    file.writelines(response.iter_bytes())
    except Exception as error:
        raise _MissingError(f"the download failed ({first_line(error)})") from error
    if status != 200:
        raise _MissingError(f"its server answered HTTP {status}")


def _base_name(checkpoint: Path) -> str:
    """Read the checkpoint's `model_type` from its pickle, without running the pickle."""
    if not checkpoint.is_file():
        raise _MissingError("there is no such file")
    try:
        if zipfile.is_zipfile(checkpoint):
            with zipfile.ZipFile(checkpoint) as archive:
                member = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
                codes = list(pickletools.genops(archive.read(member)))
        else:
            # Before version 1.6, torch wrote three pickles of header and then the object.
            with checkpoint.open("rb") as file:
                codes = [code for _ in range(4) for code in pickletools.genops(file)]
        strings = [value for _, value, _ in codes if isinstance(value, str)]
        return strings[strings.index("model_type") + 1]
    except (ValueError, IndexError, StopIteration) as error:
        raise _MissingError("the file is not a FENSE checkpoint") from error


@dataclass(frozen=True)
class FenseScores:
    """FENSE's two raw scores for one caption."""

    #: Mean cosine between the caption and each reference.
    similarity: float
    #: None without a detector.
    error_probability: float | None


class Fense:
    """FENSE's embedding and detector, on the CPU so that scores do not depend on the GPU."""

    def __init__(self, files: FenseFiles) -> None:
        require_modules("torch", "FENSE", "torch", "transformers", "sentence_transformers")
        from sentence_transformers import SentenceTransformer

        from avdialog.models.hf.checkpoint import silence_transformers

        silence_transformers()
        try:
            self._embedding = SentenceTransformer(
                str(files.embedding), device="cpu", local_files_only=True
            )
        except Exception as error:
            raise _no_embedding(str(files.embedding), error) from error
        try:
            self._detector = _Detector(files) if files.detector else None
        except Exception as error:
            raise _no_detector(str(files.detector), error) from error

    def measure(self, caption: str, references: Sequence[str]) -> FenseScores:
        """Score a caption against its references."""
        if isinstance(references, str) or not references:
            raise ValueError("FENSE needs a list of at least one reference.")
        vectors = self._embedding.encode(
            [caption, *references], normalize_embeddings=True, show_progress_bar=False
        )
        return FenseScores(
            float((vectors[1:] @ vectors[0]).mean()),
            self._detector.error_probability(caption) if self._detector else None,
        )


class _Detector:
    """The fluency error detector: BERT with a linear layer on its first token."""

    def __init__(self, files: FenseFiles) -> None:
        import torch
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        saved = torch.load(files.detector, map_location="cpu", weights_only=True)
        options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        config = AutoConfig.from_pretrained(files.detector_base, **options)
        self._tokenizer = AutoTokenizer.from_pretrained(files.detector_base, **options)
        self._model = torch.nn.ModuleDict(
            {
                "encoder": AutoModel.from_config(config, trust_remote_code=False),
                "clf": torch.nn.Linear(config.hidden_size, saved["num_classes"]),
            }
        ).eval()
        # Old versions of transformers saved this constant among the weights.
        saved["state_dict"].pop("encoder.embeddings.position_ids", None)
        self._model.load_state_dict(saved["state_dict"])

    def error_probability(self, caption: str) -> float:
        import torch

        text = re.sub(r"[^\w\s]", "", caption).lower()
        tokens = self._tokenizer(
            text, truncation=True, max_length=_DETECTOR_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            first = self._model["encoder"](**tokens).last_hidden_state[0, 0]
            # Five outputs are kinds of error; the last is "any error".
            return float(self._model["clf"](first)[-1].sigmoid())
