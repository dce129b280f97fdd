"""The default voice: public-domain Piper models from the Hub, as four English speakers."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from avdialog.base.errors import UnavailableError, first_line
from avdialog.base.progress import print_status
from avdialog.base.readers import file_digest
from avdialog.media.sound import Sound
from avdialog.models.tts.base import PitchShiftedEngine, SpeechRequest
from avdialog.models.tts.espeak import Espeak
from avdialog.models.tts.piper import REPOSITORY, PiperModel, hub_path
from avdialog.models.tts.settings import DEFAULT_VOICE, VoiceSettings


class _Model(NamedTuple):
    """A model on the Hub, with the SHA-256 of its two files, since signatures name the voice."""

    name: str
    model_hash: str
    config_hash: str
    #: The ratio to its own speed at which it says about 175 words a minute.
    rate: float = 1.0

    @property
    def files(self) -> list[tuple[str, str]]:
        """The path in the repository and the hash of its configuration, and then of its model."""
        model = hub_path(self.name)
        return [(f"{model}.json", self.config_hash), (model, self.model_hash)]


# A change to how the speakers sound needs a new name for the voice.
_MODELS = (
    _Model(
        "en_US-bryce-medium",
        "dc9caa6c313199ffb5ac698b6e542fa6cba388aeaf2731e25262e33b9810aef1",
        "7ceb1bc4af6d4e41b6d1edbb86c67e91e01eaa71f66db4cd0ae92ac704d415be",
        rate=1.15,
    ),
    _Model(
        "en_US-ljspeech-medium",
        "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22",
        "141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860",
        rate=0.93,
    ),
    _Model(
        "en_US-kristin-medium",
        "5849957f929cbf720c258f8458692d6103fff2f0e3d3b19c8259474bb06a18d4",
        "5681426d4aead22195de70531eeeeddb46493cfaffc5764b2ea3db73428b651c",
        rate=0.88,
    ),
)
#: Men and women by turns, each a model and a ratio to its pitch. Whisper mishears Piper's other
#: public-domain men several times as often, so the second man is the first with a deeper voice.
_SPEAKERS = ((0, 1.0), (1, 1.0), (0, 0.88), (2, 1.0))
_PAUSE_SECONDS = 0.2
_MEGABYTES = 64
_LOADING = Lock()


@dataclass(unsafe_hash=True)
class DefaultVoice(PitchShiftedEngine):
    """The default TTS engine. Nothing is downloaded or loaded until it is checked or speaks.

    Rates come from stretching, which is exact, and lets one synthesis serve every rate.
    """

    name: str = DEFAULT_VOICE
    _speakers = len(_SPEAKERS)

    def check(self) -> None:
        Espeak().check()  # which gives the phonemes
        with _LOADING:
            for model in _MODELS:
                _paths(model)

    def _unshifted_request(self, request: SpeechRequest) -> tuple[SpeechRequest, float, float]:
        model, pitch = _SPEAKERS[request.speaker % len(_SPEAKERS)]
        return super()._unshifted_request(
            replace(request, speaker=model, pitch=request.pitch * pitch)
        )

    def _synthesise(self, request: SpeechRequest) -> Sound:
        chosen = _MODELS[request.speaker]
        with _LOADING:
            model = _load(chosen)
        pause = np.zeros((1, round(_PAUSE_SECONDS * model.sample_rate)), np.float32)
        sentences = model.sentences(request.text, rate=chosen.rate)
        parts = [part for sentence in sentences for part in (pause, sentence)]
        return Sound(np.hstack(parts[1:] or [pause]), model.sample_rate)


def open_default(settings: VoiceSettings) -> DefaultVoice:
    """Return the engine under the name that `settings` give it."""
    return DefaultVoice(settings.voice_name(DEFAULT_VOICE))


@cache
def _load(model: _Model) -> PiperModel:
    # One thread, since lines are spoken side by side, and so that cores do not change the samples.
    config, weights = _paths(model)
    return PiperModel(weights, config, threads=1)


@cache
def _paths(model: _Model) -> list[Path]:
    """Return where a model's files are. The Hub is asked only if the cache lacks their bytes."""
    return [_cached(*file) or _download(*file) for file in model.files]


def _cached(file: str, expected: str) -> Path | None:
    """Return an intact copy of a file from any revision in the Hub's cache."""
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}/snapshots")
    for path in snapshots.glob(f"*/{file}"):
        with suppress(OSError):
            if file_digest(path) == expected:
                return path
    return None


def _download(file: str, expected: str) -> Path:
    from huggingface_hub import hf_hub_download

    name = Path(file).name
    if file.endswith(".onnx"):
        print_status(f"Downloading {name} ({_MEGABYTES} MB) for the voice {DEFAULT_VOICE}.")
    try:
        path = Path(hf_hub_download(REPOSITORY, file))
        if file_digest(path) != expected:  # the cache's copy may be damaged
            path = Path(hf_hub_download(REPOSITORY, file, force_download=True))
            if file_digest(path) != expected:
                raise ValueError("the file there has another SHA-256")
    except Exception as error:  # the Hub's, the network's or the disk's
        raise UnavailableError(
            f"the voice {DEFAULT_VOICE} needs {name} from {REPOSITORY} on the Hub, which cannot "
            f"be downloaded ({first_line(error)}).",
            "check the connection, HF_ENDPOINT and HF_HUB_OFFLINE, and repeat the command. To do "
            "without it, add --voice espeak, which is harder to understand.",
        ) from error
    return path
