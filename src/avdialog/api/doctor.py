"""`doctor`: is this machine set up, and does a model really hear and see?"""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from avdialog.api import Location
from avdialog.base.errors import InputError, ItemError
from avdialog.base.extras import require
from avdialog.base.paths import cache_dir
from avdialog.base.writing import write_text
from avdialog.media.encode import encode_video
from avdialog.media.files import MediaFile
from avdialog.media.video import sample_frames
from avdialog.models.probes import Probed, probe
from avdialog.models.settings import BaselineSettings, Settings
from avdialog.models.spec import open_model, read_settings
from avdialog.models.speech.espeak import Espeak
from avdialog.runs.loop import run_to_end
from avdialog.version import __version__

_DECODER = "video decoder"
_ADVICE = (
    "Fix: for what was ignored or rejected, try another `video` setting or server, or leave it "
    "out of `takes` in the model file, so that reports say that it was not given."
)


@dataclass(frozen=True)
class Diagnosis:
    what: str
    outcome: str
    evidence: str
    #: Whether a run would fail or mislead. A missing optional part is not that.
    bad: bool = False


def doctor(model: Location | None) -> Iterator[Diagnosis]:
    settings = read_settings(model) if model else None
    if isinstance(settings, BaselineSettings):
        raise InputError(f"{settings.model} opens no media.", "name a real model.")
    yield Diagnosis("avdialog", "ok", f"{__version__} on Python {platform.python_version()}")
    found = {what: _diagnose(what, check) for what, check in _CHECKS.items()}
    yield from found.values()
    if settings:
        decodes = found[_DECODER].outcome == "ok"
        probed = run_to_end(_probe(settings, decodes))
        for each in probed:
            yield Diagnosis(**vars(each), bad=each.outcome in ("ignored", "rejected"))
        if not decodes:
            yield Diagnosis("video", "not sent", "there is no decoder")
        if any(each.outcome in ("ignored", "rejected") for each in probed):
            yield Diagnosis("", "", _ADVICE)


async def _probe(settings: Settings, video: bool) -> list[Probed]:
    model = open_model(settings.overridden({"frames": 2}))
    try:
        await model.check()
        return await probe(model, video=video)
    finally:
        await model.close()


def _diagnose(what: str, check: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(what, "ok", check())
    except (InputError, ItemError) as error:
        return Diagnosis(what, "missing", str(error).replace("\n", " "))


def _cache() -> str:
    write_text(path := cache_dir() / ".writable", "")
    path.unlink(missing_ok=True)
    return str(cache_dir())


def _decoder() -> str:
    clip = encode_video([np.full((32, 32, 3), 200, np.uint8)] * 2, 2, None)
    frame = sample_frames(MediaFile("probe.mp4", clip), 1).frames[0]
    if abs(np.asarray(frame).mean() - 200) > 8:
        raise InputError("a clip decodes to the wrong picture.", "reinstall FFmpeg and torchcodec.")
    return "a clip was encoded and decoded"


def _local_models() -> str:
    require("torch", "A local model", "torch", "transformers", "accelerate")
    import torch

    gpus = torch.cuda.device_count()
    device = f"{gpus} GPUs" if gpus else "MPS" if torch.backends.mps.is_available() else "the CPU"
    return f"torch {torch.__version__}, on {device}"


def _voice() -> str:
    Espeak().check()
    return "espeak-ng speaks"


_CHECKS = {"cache": _cache, _DECODER: _decoder, "local models": _local_models, "voice": _voice}
