"""Whether a sound is too faint or too brief to hold a word."""

import numpy as np

from avdialog.media.sound import Samples

_FRAMES_A_SECOND = 50
# A click fills one frame or two, and the shortest word more.
_SHORTEST_FRAMES = 3
# Levels, in dB of full scale. Between the two, speech is told from hiss and hum by its peaks.
_INAUDIBLE, _AUDIBLE = -66.0, -50.0
_PEAKS_RISE = 6.0
# Frames below this are padding or dither, and say nothing of the noise beside them.
_BLANK = -85.0


def is_near_silence(samples: Samples, rate: int) -> bool:
    """Return whether mono samples, shaped (n,), are too faint or brief to hold a word.

    A DC offset does not count as sound.

    >>> hiss = np.random.default_rng(0).normal(0, 0.001, 16_000).astype(np.float32)
    >>> is_near_silence(hiss + 0.2, 16_000), is_near_silence(hiss * 10, 16_000)
    (True, False)
    """
    size = min(max(2, rate // _FRAMES_A_SECOND), len(samples))
    if size < 2:
        return True
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    levels = np.sort(20 * np.log10(frames.std(axis=1) + 1e-10))
    peaks = levels[-min(_SHORTEST_FRAMES, len(levels))]
    if not _INAUDIBLE < peaks < _AUDIBLE:
        return bool(peaks <= _INAUDIBLE)
    return bool(peaks - np.quantile(levels[levels > _BLANK], 0.25) < _PEAKS_RISE)
