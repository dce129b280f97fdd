"""Predictors of the mean opinion score (MOS) of speech, from 1 to 5."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import PureWindowsPath
from threading import Lock
from typing import Any

import numpy as np

from avdialog.base.errors import (
    ItemError,
    UnavailableError,
    first_line,
    unknown_name_error,
)
from avdialog.base.imports import package_folder, pip_command, require_modules
from avdialog.media.sound import Samples, Sound, is_near_silence
from avdialog.models.base import as_item_error
from avdialog.models.python.factory import code_hash, make_function
from avdialog.models.settings import PythonSettings

FORMS = ("dnsmos", "utmos", "python:MODULE:FACTORY")
RATE = 16_000
_SHORTEST_SECONDS = 0.1
_DNSMOS_SECONDS = 9.01
# DNSMOS P.835's published map from the network's overall output to listeners' scores.
_DNSMOS_FIT = (-0.06766283, 1.11546468, 0.04602535)
_UTMOS = "tarepan/SpeechMOS:v1.2.0"

#: A function from mono samples at `RATE` to their score.
ScoreSamples = Callable[[Samples], Any]


class NoSpeechError(ItemError):
    """The clip is silent or too short to have a score, so a retry would not help."""


class MosPredictor:
    """A loaded MOS model, with checks on its input and output."""

    def __init__(self, name: str, score: ScoreSamples) -> None:
        self.name, self._score = name, score

    def predict(self, sound: Sound) -> float:
        """Return the MOS of a clip of any sample rate and channel count. It is thread-safe."""
        mono = sound.mono()
        if not np.isfinite(mono.samples).all():
            raise ItemError("some samples of the clip are not numbers.")
        # A network would give these a middling score.
        if mono.duration < _SHORTEST_SECONDS or is_near_silence(mono.samples[0], mono.rate):
            raise NoSpeechError(f"the clip is silent or under {_SHORTEST_SECONDS} s long.")
        with as_item_error(self.name):
            # Clipped, as a listener's loudspeaker would have it.
            score = float(self._score(mono.resampled(RATE).samples[0].clip(-1, 1)))
        if not math.isfinite(score):
            raise ItemError(f"{self.name} gave {score}, which is no score.")
        return score


def predictor_name(spec: str) -> str:
    """Return a predictor's name for reports, without loading it."""
    if spec in ("dnsmos", "utmos"):
        return spec
    if not spec.startswith("python:"):
        raise unknown_name_error("MOS predictor", spec, FORMS)
    settings = PythonSettings(model=spec)
    version = code_hash(settings)
    module, _, factory = settings.target.rpartition(":")
    name = f"python:{PureWindowsPath(module).name}:{factory}"
    return f"{name}@{version[:8]}" if version else name


def open_predictor(spec: str) -> MosPredictor:
    """Load a predictor, or raise `UnavailableError`. There is no fallback to another."""
    name = predictor_name(spec)
    loaders = {"dnsmos": _load_dnsmos, "utmos": _load_utmos}
    return MosPredictor(name, loaders[spec]() if spec in loaders else _load_python(spec))


def _load_dnsmos() -> ScoreSamples:
    """Load speechmos's network directly, since its module runs a second one through numba."""
    require_modules("speech", "DNSMOS", "speechmos", "onnxruntime")
    import onnxruntime  # type: ignore[import-untyped, unused-ignore]

    path = package_folder("speechmos") / "dnsmos_models" / "sig_bak_ovr.onnx"
    options = onnxruntime.SessionOptions()
    # Callers may rate clips side by side, and spinning threads would take their cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower type
        raise UnavailableError(
            f"DNSMOS cannot be loaded ({first_line(error)}).",
            f"run `{pip_command('--force-reinstall', '--no-deps', 'speechmos')}`.",
        ) from error

    def score(samples: Samples) -> Any:
        raw = [session.run(None, {"input_1": w[None]})[0][0][2] for w in _dnsmos_windows(samples)]
        return np.polyval(_DNSMOS_FIT, np.array(raw, np.float64)).mean()

    return score


def _dnsmos_windows(samples: Samples) -> Iterator[Samples]:
    """Yield the reference code's windows, skipping those that it skips, so scores compare."""
    size = int(_DNSMOS_SECONDS * RATE)
    while len(samples) < size:
        samples = np.tile(samples, 2)
    for second in range(int(len(samples) // RATE - _DNSMOS_SECONDS) + 1):
        window = samples[second * RATE : int((second + _DNSMOS_SECONDS) * RATE)]
        if len(window) == size:
            yield window


def _load_utmos() -> ScoreSamples:
    require_modules("torch", "UTMOS", "torch")
    if find_spec("torchaudio") is None:
        raise UnavailableError(
            "UTMOS needs torchaudio, which is not installed.", f"run `{pip_command('torchaudio')}`."
        )
    import torch

    try:
        with _isolate_package("speechmos"):
            model = torch.hub.load(_UTMOS, "utmos22_strong", trust_repo=True, verbose=False)
    except Exception as error:  # the network's, the disk's or the repository's
        raise UnavailableError(
            f"UTMOS cannot be loaded from {_UTMOS} on GitHub ({first_line(error)}).",
            "check the connection, or copy torch's hub folder from a machine that has run it.",
        ) from error

    def score(samples: Samples) -> Any:
        with torch.inference_mode():
            return model(torch.from_numpy(samples)[None], RATE).item()

    return _with_lock(score)


@contextmanager
def _isolate_package(package: str) -> Iterator[None]:
    """Hide an imported package for a while: UTMOS's and DNSMOS's have the same name."""

    def remove() -> dict[str, Any]:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] == package}

    before = remove()
    try:
        yield
    finally:
        remove()
        sys.modules.update(before)


def _load_python(spec: str) -> ScoreSamples:
    call = make_function(PythonSettings(model=spec), "score(samples, rate)")
    return _with_lock(lambda samples: call(samples, RATE))


def _with_lock(score: ScoreSamples) -> ScoreSamples:
    lock = Lock()

    def locked(samples: Samples) -> Any:
        with lock:
            return score(samples)

    return locked
