"""The `doctor` command: checks of this machine's setup, and that a model hears and sees."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError, ItemError, UnavailableError, first_line
from avdialog.base.imports import EXTRAS, has_extra, install_command, require_modules
from avdialog.base.paths import Location, cache_dir
from avdialog.base.writers import write_text
from avdialog.media.decoder import check_decoder
from avdialog.media.files import MediaFile
from avdialog.media.mp4 import encode_video
from avdialog.media.sound import Sound
from avdialog.media.video import load_soundtrack, sample_frames
from avdialog.models.hf.devices import usable_gpus
from avdialog.models.probes import ProbeResult, probe_media
from avdialog.models.registry import open_model, read_settings
from avdialog.models.settings import ModelSettings
from avdialog.models.tts.espeak import Espeak
from avdialog.version import __version__

_DECODER = "video decoder"
_COLOURS, _HERTZ, _RATE = ((200, 30, 30), (30, 30, 200)), 440, 16_000
_REINSTALL = "reinstall FFmpeg and torchcodec."
#: The one extra that `all` leaves out.
_OPTIONAL = "piper"
_ADVICE = (
    "Fix: for what was ignored or rejected, try another `video` setting or server, or leave it "
    "out of `takes` in the model file, so that reports say that it was not given."
)


@dataclass(frozen=True)
class Diagnosis:
    """The result of one check."""

    what: str
    outcome: str
    evidence: str
    #: Whether a run would fail or mislead. A missing optional part is not that.
    bad: bool = False


def doctor(model: Location | None) -> Iterator[Diagnosis]:
    """Check this machine, then probe `model` if one is given. Yield each result."""
    settings = read_settings(model) if model else None
    if settings and not settings.capabilities.reads_media:
        raise InputError(f"{settings.model} opens no media.", "name a real model.")
    yield Diagnosis("avdialog", "ok", f"{__version__} on Python {platform.python_version()}")
    found = {what: _diagnose(what, check) for what, check in _CHECKS.items()}
    yield from found.values()
    if settings:
        decodes = found[_DECODER].outcome == "ok"
        probed = run_sync(_probe(settings, decodes))
        for each in probed:
            yield Diagnosis(**vars(each), bad=each.outcome in ("ignored", "rejected"))
        if not decodes:
            yield Diagnosis("video", "not sent", "there is no decoder")
        if any(each.outcome in ("ignored", "rejected") for each in probed):
            yield Diagnosis("", "", _ADVICE)


async def _probe(settings: ModelSettings, video: bool) -> list[ProbeResult]:
    model = open_model(settings.overridden({"frames": 2}))
    try:
        await model.check()
        return await probe_media(model, video=video)
    finally:
        await model.close()


def _diagnose(what: str, check: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(what, "ok", check())
    except (InputError, ItemError) as error:
        broken = not isinstance(error, UnavailableError)
        evidence = str(error).replace("\n", " ")
        return Diagnosis(what, "broken" if broken else "missing", evidence, bad=broken)


def _check_cache() -> str:
    write_text(path := cache_dir() / ".writable", "")
    path.unlink(missing_ok=True)
    return str(cache_dir())


def _check_codecs() -> str:
    """Encode and decode a second of H.264 and AAC, which turns from red to blue over a tone."""
    check_decoder()
    import torchcodec

    tone = 0.3 * np.sin(2 * np.pi * _HERTZ * np.arange(_RATE) / _RATE)
    sound = Sound(tone.astype(np.float32)[None], _RATE)
    frames = [np.full((32, 32, 3), colour, np.uint8) for colour in _COLOURS]
    try:
        clip = MediaFile("probe.mp4", encode_video(frames, 2, sound))
    except RuntimeError as error:
        raise InputError(
            f"FFmpeg cannot write H.264 with AAC ({first_line(error)}).",
            "install a build with libx264, such as Debian's or Homebrew's.",
        ) from error
    seen = [np.asarray(frame).mean(axis=(0, 1)) for frame in sample_frames(clip, 2).frames]
    if len(seen) != len(_COLOURS) or not np.allclose(seen, _COLOURS, atol=8):
        raise InputError("a clip decodes to the wrong picture.", _REINSTALL)
    heard = load_soundtrack(clip)
    if heard is None or abs(_pitch(heard) - _HERTZ) > 5:
        raise InputError("a clip decodes to the wrong sound.", _REINSTALL)
    return f"FFmpeg {torchcodec.ffmpeg_major_version} gave back a clip's picture and sound"


def _pitch(sound: Sound) -> float:
    return float(np.abs(np.fft.rfft(sound.samples[0])).argmax() / sound.duration)


def _check_extras() -> str:
    lacking = [extra for extra in EXTRAS if extra != _OPTIONAL and not has_extra(extra)]
    there = ", ".join(filter(has_extra, EXTRAS)) or "none"
    if lacking:
        problem = f"{', '.join(lacking)} (installed: {there})."
        raise UnavailableError(problem, f"run `{install_command('all')}`.")
    return there


def _check_local_models() -> str:
    require_modules("torch", "A local model", "torch", "transformers", "accelerate")
    try:
        import torch
    except (ImportError, OSError) as error:
        raise InputError(f"torch does not load ({first_line(error)}).", "reinstall it.") from error

    gpus = usable_gpus()
    device = f"{gpus} GPUs" if gpus else "MPS" if torch.backends.mps.is_available() else "the CPU"
    return f"torch {torch.__version__}, on {device}"


def _check_voice() -> str:
    Espeak().check()
    return "espeak-ng speaks"


_CHECKS = {
    "cache": _check_cache,
    "extras": _check_extras,
    _DECODER: _check_codecs,
    "local models": _check_local_models,
    "voice": _check_voice,
}
