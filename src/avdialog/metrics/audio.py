"""Audio inputs of metrics: paths, a dataset's Audio values, or arrays with their rate."""

import os
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from avdialog.base.errors import InputError
from avdialog.benchmarks.predictions import CLIP_FORMS, own_file
from avdialog.media import files
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound, to_float

# Resampling overshoots full scale a little. Whole-number samples saved as floats do by far more.
_LOUDEST = 4


def encode_clips(prediction: Any) -> Any:
    """Encode a clip, or a list of them, as JSON values. Texts and None stay as they are."""
    if isinstance(prediction, list | tuple) and not _is_pair(prediction):
        return [encode_clip(_speech_of(clip)) for clip in prediction]
    return encode_clip(_speech_of(prediction))


def is_clip(value: Any) -> bool:
    """Return whether a value can only be a clip: no text, and no bare array."""
    if isinstance(value, Mapping):
        has_file = bool(value) and value.keys() <= {"bytes", "path"}
        return has_file or ("array" in value and not isinstance(value["array"], Real))
    has_samples = _is_pair(value) and any(getattr(part, "ndim", 0) for part in value)
    return (
        has_samples or isinstance(value, os.PathLike | bytes) or hasattr(value, "get_all_samples")
    )


def clip_file(clip: Any) -> MediaFile:
    """Return an encoded clip as a WAV file. It is checked now, and decoded again when read."""
    file = own_file(clip)
    load_sound(file)
    # A run keeps speech as 16-bit WAV, and is assessed on that.
    return MediaFile(file.name, lambda: load_sound(file).wav())


def _speech_of(reply: Any) -> Any:
    """Return the clip in a reply that has text too, or else the value itself."""
    if not isinstance(reply, Mapping) or not reply.keys() & {
        "audio",
        "reply_audio",
        "text",
        "reply",
    }:
        return reply
    audio = reply.get("audio", reply.get("reply_audio"))
    if audio is None or is_clip(audio) or "sampling_rate" not in reply:
        return audio
    return {"array": audio, "sampling_rate": reply["sampling_rate"]}


def encode_clip(clip: Any) -> Any:
    """Encode one clip as a JSON value. A path in text, and None, stay as they are."""
    if clip is None or isinstance(clip, str):
        return clip
    if isinstance(clip, os.PathLike):
        return {"path": os.fspath(clip)}
    if hasattr(clip, "get_all_samples"):  # torchcodec's decoder, which `datasets` gives
        decoded = clip.get_all_samples()
        clip = _wav(decoded.data, decoded.sample_rate)
    elif _is_pair(clip):
        clip = _wav(*(reversed(clip) if isinstance(clip[0], Real) else clip))
    elif isinstance(clip, Mapping) and "array" in clip:
        clip = _wav(clip["array"], clip.get("sampling_rate"))
    elif isinstance(clip, Mapping) and clip.get("bytes"):
        clip = clip["bytes"]
        if isinstance(clip, str):  # encoded already, in rows that a failed `compute` saved
            with suppress(ValueError):
                clip = b64decode(clip, validate=True)
    elif isinstance(clip, Mapping) and isinstance(clip.get("path"), str | os.PathLike):
        return {"path": os.fspath(clip["path"])}
    if not isinstance(clip, bytes):
        bare = isinstance(clip, Real) or hasattr(clip, "shape")
        raise InputError("its samples have no rate." if bare else "it is not audio.", CLIP_FORMS)
    return {"bytes": b64encode(clip).decode()}


def _is_pair(clip: Any) -> bool:
    """Return whether a clip is a pair of samples and their rate, in either order."""
    pair = isinstance(clip, list | tuple) and len(clip) == 2
    return pair and isinstance(clip[0], Real) != isinstance(clip[1], Real)


def _wav(array: Any, rate: Any) -> bytes:
    number = isinstance(rate, Real) and not isinstance(rate, bool)
    if not (number and 0 < float(rate) <= files.MAX_SAMPLE_RATE and rate % 1 == 0):
        raise InputError(f"its sampling rate is {rate!r}.", "give a whole number, such as 16000.")
    try:
        raw = np.asarray(array.detach().cpu() if hasattr(array, "detach") else array)
    except (TypeError, ValueError):
        raise InputError("its samples are not an array of numbers.", CLIP_FORMS) from None
    scale = "give floats from -1 to 1, or int16 or int32 samples."
    if raw.dtype.kind != "f" and raw.dtype.name not in ("uint8", "int16", "int32"):
        raise InputError(f"its samples are of type {raw.dtype}.", scale)
    # Libraries differ on which axis is time.
    rows = raw[None] if raw.ndim == 1 else raw.T if raw.ndim == 2 and len(raw) > len(raw.T) else raw
    if rows.ndim != 2 or not 0 < len(rows) <= files.MAX_CHANNELS:
        raise InputError(f"its samples have the shape {raw.shape}.", "give one clip.")
    if rows.size > files.MAX_SAMPLES:
        raise InputError(f"it is past the limit of {files.MAX_SAMPLES:,} samples.", "trim it.")
    if not np.isfinite(rows).all():
        raise InputError("some of its samples are not numbers.", scale)
    samples = to_float(rows)
    if (peak := np.abs(samples).max(initial=0)) > _LOUDEST:
        raise InputError(f"its samples reach {peak:g}.", scale)
    return Sound(samples, int(rate)).wav()
