"""Conversion of a model's speech to the 16-bit WAV file that a reply holds."""

from numbers import Real
from typing import Any

import numpy as np

from avdialog.base.errors import ItemError, first_line
from avdialog.media import files
from avdialog.media.sound import Sound

NO_SPEECH = "the model was asked for speech and gave only text"

# Vocoders overshoot a little. Past this the samples are on another scale, and would clip to noise.
_MAX_PEAK = 4
_RATES = range(4000, 192_001)


def waveform_wav(audio: Any, rate: Any, model: str) -> bytes:
    """Validate a float waveform, shaped (samples,) or (channels, samples), and encode it as WAV.

    `audio` may be an array, a tensor or a list.
    """

    def invalid(what: str) -> ItemError:
        return ItemError(f"{model} returned {what}.")

    if not isinstance(rate, Real) or not _RATES[0] <= float(rate) <= _RATES[-1] or rate % 1:
        raise invalid(
            f'a "sampling_rate" of {rate!r:.40}, not a whole number from 4,000 to 192,000'
        )
    try:
        if hasattr(audio, "detach"):  # a tensor, perhaps on a GPU or in bfloat16
            audio = audio.detach().cpu()
            audio = (audio.float() if audio.is_floating_point() else audio).numpy()
        samples = np.asarray(audio)
    except (TypeError, ValueError, RuntimeError) as error:
        raise invalid(f"audio that is no array ({first_line(error)})") from error
    if samples.dtype.kind in "iu":
        raise invalid(f"audio of {samples.dtype}. Divide it into floats with full scale at 1")
    if samples.dtype.kind != "f":
        raise invalid(f"{type(audio).__name__} as audio, not an array of floats")
    if not samples.size:
        raise invalid('audio with no samples. For no speech, leave "audio" out')
    if samples.ndim not in (1, 2) or samples.size // samples.shape[-1] > files.MAX_CHANNELS:
        raise invalid(f"audio of shape {samples.shape}, not (samples,) or (channels, samples)")
    if samples.size > files.MAX_SAMPLES:
        raise invalid(f"audio past the limit of {files.MAX_SAMPLES:,} samples")
    peak = float(np.abs(samples).max())
    if not np.isfinite(peak):
        raise invalid("audio that holds NaN or infinity")
    if peak > _MAX_PEAK:
        raise invalid(f"audio that peaks at {peak:g}. Scale it so that full scale is 1")
    return Sound(np.atleast_2d(samples).astype(np.float32), int(float(rate))).wav()
