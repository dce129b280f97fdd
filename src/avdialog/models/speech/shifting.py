"""Changes of pitch and pace, for engines that have no control of their own."""

from fractions import Fraction
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from avdialog.media.sound import Samples, Sound

Float = TypeVar("Float", np.float32, np.float64)

_HOP_SECONDS = 0.015  # a grain is two hops: two periods of a deep voice
_SEARCH_SECONDS = 0.007  # half such a period either way, so that some offset is always in phase
_COARSE_RATE = 4000  # enough for the harmonics that decide where a grain fits
_LOBES = 10  # of the resampling filter, on each side
# OpenBLAS shares a larger product among threads, whose waiting costs more than the work.
_SMALL_PRODUCT = 2**18


def shifted(sound: Sound, pitch: float, rate: float) -> Sound:
    """Mono `sound`, `pitch` times as high and `rate` times as fast. Formants move with pitch.

    The result has round(length / rate) samples.
    """
    # Small terms keep the resampling filter short.
    ratio = Fraction(pitch).limit_denominator(100)
    if ratio == 1 and rate == 1:
        return sound
    count = max(round(sound.samples.shape[1] / rate), 1)
    wave = stretched(sound.samples[0], max(round(count * ratio), 1), sound.rate)
    if ratio != 1:
        wave = _played(wave, ratio, count)
    wave /= max(wave.max(), -wave.min(), 1)
    return Sound(wave[None], sound.rate)


def stretched(wave: NDArray[Float], count: int, sample_rate: int) -> NDArray[Float]:
    """`wave` in `count` samples at the same pitch, by waveform-similarity overlap-add."""
    hop, search = round(_HOP_SECONDS * sample_rate), round(_SEARCH_SECONDS * sample_rate)
    step = max(sample_rate // _COARSE_RATE, 1)
    margin = search + 2 * step
    padded = np.zeros(len(wave) + 5 * hop + 3 * margin, wave.dtype)
    padded[hop + margin : hop + margin + len(wave)] = wave
    due = np.minimum(np.arange(hop, count + hop, hop) * len(wave) // count, len(wave)) + margin
    sources = np.array(_in_phase(padded, margin, due.tolist(), hop, search, step))
    # Each hop of the result fades from the end of one grain into the start of the next.
    halves = sliding_window_view(padded, hop)
    leaving, result = halves[sources[:-1] + hop], halves[sources[1:]]
    result -= leaving
    result *= np.hanning(2 * hop + 1)[:hop].astype(wave.dtype)
    result += leaving
    return np.asarray(result.reshape(-1)[:count])


def _in_phase(
    wave: NDArray[Float], source: int, due: list[int], hop: int, search: int, step: int
) -> list[int]:
    """Near each place in `due`, the start of the grain that best continues the one before.

    It is sought in the sums of each `step` samples, and then to the sample.
    """
    coarse = sum(wave[at : len(wave) // step * step : step] for at in range(step))
    assert isinstance(coarse, np.ndarray)
    size, span, near = 2 * hop // step, 2 * (hop + search) // step, step // 2 + 1
    sources, correlate = [source], np.correlate
    for place in due:
        natural = source + hop
        first, follows = (place - search) // step, natural // step
        best = correlate(coarse[first : first + span], coarse[follows : follows + size]).argmax()
        start = (first + int(best) - follows) * step + natural - near
        around = wave[start : start + 2 * (hop + near)]
        source = start + int(correlate(around, wave[natural : natural + 2 * hop]).argmax())
        sources.append(source)
    return sources


def _played(wave: Samples, speed: Fraction, count: int) -> Samples:
    """`count` samples of `wave` played faster. Importing SciPy's resampler takes a second."""
    taps, advance = _filter(speed)
    width, outputs = taps.shape
    rows = max(_SMALL_PRODUCT // taps.size, 1)
    blocks = -(-count // (outputs * rows)) * rows
    lead = (width - advance) // 2
    padded = np.zeros(max(blocks * advance, len(wave)) + width, np.float32)
    padded[lead : lead + len(wave)] = wave
    frames = np.ascontiguousarray(sliding_window_view(padded, width)[::advance][:blocks])
    return np.asarray((frames.reshape(-1, rows, width) @ taps).reshape(-1)[:count])


@lru_cache(maxsize=64)
def _filter(speed: Fraction) -> tuple[Samples, int]:
    """A windowed sinc, as the matrix from a block of input to a block of output, and the stride."""
    repeat = max(32 // speed.denominator, 1)
    advance, outputs = speed.numerator * repeat, speed.denominator * repeat
    cutoff = min(1 / float(speed), 1.0)
    reach = int(np.ceil(_LOBES / cutoff))
    inputs = np.arange(-reach, advance + reach)[:, None]
    lobes = (inputs - np.arange(outputs) * float(speed)) * cutoff
    window = np.where(np.abs(lobes) < _LOBES, np.cos(np.pi * lobes / (2 * _LOBES)) ** 2, 0)
    taps = np.sinc(lobes) * window
    return (taps / taps.sum(axis=0)).astype(np.float32), advance
