"""Changes of pitch and pace, for engines that have no control of their own."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from avdialog.media.sound import Sound

_HOP_SECONDS = 0.015  # a grain is two hops: two periods of a deep voice
_SEARCH_SECONDS = 0.007  # half such a period either way, so that some offset is always in phase


def shifted(sound: Sound, pitch: float, rate: float) -> Sound:
    """Mono `sound`, `pitch` times as high and `rate` times as fast. Formants move with pitch."""
    # Small terms keep the resampling filter short.
    ratio = Fraction(pitch).limit_denominator(100)
    if ratio == 1 and rate == 1:
        return sound
    count = max(round(sound.samples.shape[1] * pitch / rate), 1)
    wave = stretched(sound.samples[0].astype(np.float64), count, sound.rate)
    played = Sound(wave.astype(np.float32)[None], ratio.numerator).resampled(ratio.denominator)
    return Sound(played.samples / np.abs(played.samples).max(initial=1), sound.rate)


def stretched(wave: NDArray[np.float64], count: int, sample_rate: int) -> NDArray[np.float64]:
    """`wave` in `count` samples at the same pitch, by waveform-similarity overlap-add."""
    hop, search = round(_HOP_SECONDS * sample_rate), round(_SEARCH_SECONDS * sample_rate)
    grain = 2 * hop
    window = np.hanning(grain + 1)[:-1]
    padded = np.pad(wave, (hop + search, 2 * grain + search))
    result = np.zeros(count + 2 * grain)
    source = search
    for target in range(0, count + hop, hop):
        if target:
            earliest = min(target * len(wave) // count, len(wave))
            continuation = padded[source + hop : source + hop + grain]
            candidates = padded[earliest : earliest + 2 * search + grain]
            source = earliest + int(np.correlate(candidates, continuation).argmax())
        result[target : target + grain] += window * padded[source : source + grain]
    return result[hop : hop + count]
