"""Speaker embeddings: vectors that lie close together for one voice."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, ItemError, first_line, unknown_name_error
from avdialog.base.imports import package_folder, require_modules
from avdialog.base.readers import file_digest
from avdialog.media.sound import Samples
from avdialog.models.base import as_item_error
from avdialog.models.hf.checkpoint import open_checkpoint
from avdialog.models.hf.devices import announce_loading, pick_device
from avdialog.models.python.factory import code_hash, make_function
from avdialog.models.settings import PythonSettings

FORMS = ("resemblyzer", "resemblyzer:FILE.pt", "hf:ID_OR_PATH", "python:MODULE:FACTORY")
RATE = 16_000
# -30 dBFS, at which Resemblyzer was trained. One level also keeps loudness out of the vectors.
_LEVEL = 10 ** (-30 / 20)

#: From windows of equal length at `RATE`, shaped (windows, samples), to a vector for each.
Embed = Callable[[Samples], Any]


class SpeakerEmbedder:
    """A speaker embedding model, which `__init__` loads. There is no fallback to another."""

    def __init__(self, spec: str, device: str | None = None) -> None:
        scheme, _, target = spec.partition(":")
        self.name = spec
        if scheme == "resemblyzer":
            self._embed, self.revision = _load_resemblyzer(target, device)
        elif scheme == "hf" and target:
            self._embed, self.revision = _load_x_vectors(target, device)
        elif scheme == "python":
            self._embed, self.revision = _load_python(spec)
        else:
            raise unknown_name_error("speaker model", spec, FORMS)

    def embed(self, windows: Samples) -> Samples:
        """Return a unit-length embedding for each row of `windows`."""
        level = np.maximum(windows.std(axis=1, keepdims=True), 1e-6)
        with as_item_error(self.name):
            vectors = np.asarray(self._embed(windows * (_LEVEL / level)), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(windows) or not np.isfinite(vectors).all():
            raise ItemError(f"{self.name} did not give one vector of numbers for each window.")
        unit: Samples = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        return unit


def _load_resemblyzer(target: str, device_name: str | None) -> tuple[Embed, str | None]:
    """Load Resemblyzer's network directly, since its module needs pkg_resources and numba."""
    require_modules("torch", "The speaker model", "torch", "transformers")
    if target:
        path = Path(target).expanduser()
    else:
        require_modules("speakers", "The default speaker model", "resemblyzer")
        path = package_folder("resemblyzer") / "pretrained.pt"
    import torch
    from transformers.audio_utils import mel_filter_bank

    device = pick_device(device_name)
    announce_loading("resemblyzer", device, "float32")
    network = torch.nn.ModuleDict(
        {"lstm": torch.nn.LSTM(40, 256, 3, batch_first=True), "linear": torch.nn.Linear(256, 256)}
    )
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)["model_state"]
        network.load_state_dict({name: saved[name] for name in network.state_dict()})
    except Exception as error:  # the disk's, pickle's or torch's
        raise InputError(
            f"{path} cannot be loaded as Resemblyzer's weights ({first_line(error)}).",
            "name the pretrained.pt of github.com/resemble-ai/Resemblyzer.",
        ) from error
    network.to(device).eval()
    bank = mel_filter_bank(201, 40, 0, RATE / 2, RATE, norm="slaney", mel_scale="slaney")
    filters, taper = torch.tensor(bank, dtype=torch.float32), torch.hann_window(400)

    def embed(windows: Samples) -> Any:
        with torch.inference_mode():
            spectra = torch.stft(
                torch.from_numpy(windows),
                400,
                160,
                window=taper,
                pad_mode="constant",
                return_complex=True,
            )
            mels = (spectra.real.square() + spectra.imag.square())[..., :-1].mT @ filters
            _, (hidden, _) = network["lstm"](mels.to(device))
            return network["linear"](hidden[-1]).relu().cpu().numpy()

    return embed, file_digest(path)[:16]


def _load_x_vectors(target: str, device_name: str | None) -> tuple[Embed, str | None]:
    require_modules("torch", "The speaker model", "torch", "transformers", "accelerate")
    checkpoint = open_checkpoint(target, None)
    if not any(name.endswith("ForXVector") for name in checkpoint.config.architectures or ()):
        raise InputError(
            f"{checkpoint.name} is not an x-vector model.",
            "use one such as hf:microsoft/wavlm-base-plus-sv.",
        )
    import torch
    from transformers import AutoFeatureExtractor, AutoModelForAudioXVector

    extractor = checkpoint.load(AutoFeatureExtractor)
    model = checkpoint.load_weights(AutoModelForAudioXVector, pick_device(device_name), "float32")

    def embed(windows: Samples) -> Any:
        inputs = extractor(list(windows), sampling_rate=RATE, return_tensors="pt")
        with torch.inference_mode():
            return model(**inputs.to(model.device)).embeddings.cpu().numpy()

    return embed, checkpoint.revision


def _load_python(spec: str) -> tuple[Embed, str | None]:
    settings = PythonSettings(model=spec)
    call = make_function(settings, "embed(windows, rate)")
    return (lambda windows: call(windows, RATE)), code_hash(settings)
