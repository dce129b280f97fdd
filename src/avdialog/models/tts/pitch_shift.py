"""Pitch shifting and time stretching, for TTS engines without such controls.

It is ours because librosa's takes ten times as long (23 ms against 2 ms for 3 s of sound), and
took 22 s on its first call.
"""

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


def shift_pitch_and_rate(sound: Sound, pitch: float, rate: float) -> Sound:
    """Make mono `sound` `pitch` times as high and `rate` times as fast. Formants move with pitch.

    The result has round(length / rate) samples.
    """
    # Small terms keep the resampling filter short.
    ratio = Fraction(pitch).limit_denominator(100)
    if ratio == 1 and rate == 1:
        return sound
    count = max(round(sound.samples.shape[1] / rate), 1)
    wave = time_stretch(sound.samples[0], max(round(count * ratio), 1), sound.rate)
    if ratio != 1:
        wave = _resample(wave, ratio, count)
    wave /= max(wave.max(), -wave.min(), 1)
    return Sound(wave[None], sound.rate)


def time_stretch(wave: NDArray[Float], count: int, sample_rate: int) -> NDArray[Float]:
    """Stretch `wave` to `count` samples at the same pitch, by waveform-similarity overlap-add."""
    hop, search = round(_HOP_SECONDS * sample_rate), round(_SEARCH_SECONDS * sample_rate)
    step = max(sample_rate // _COARSE_RATE, 1)
    margin = 2 * search + 4 * step
    padded = np.zeros(len(wave) + 5 * hop + 3 * margin, wave.dtype)
    padded[hop + margin : hop + margin + len(wave)] = wave
    due = np.minimum(np.arange(0, count + hop, hop) * len(wave) // count, len(wave)) + margin
    sources = _align_grains(padded, due, hop, search, step)
    # Each hop of the result fades from the end of one grain into the start of the next.
    halves = sliding_window_view(padded, hop)
    leaving, result = halves[sources[:-1] + hop], halves[sources[1:]]
    result -= leaving
    result *= np.hanning(2 * hop + 1)[:hop].astype(wave.dtype)
    result += leaving
    return np.asarray(result.reshape(-1)[:count])


def _align_grains(
    wave: NDArray[Float], due: NDArray[np.int64], hop: int, search: int, step: int
) -> NDArray[np.int64]:
    """Find, near each place in `due`, the start of the grain that best continues the last.

    Grains are compared where they are due, not where the one before them was put, since a voice
    hardly changes within the search. So all are compared at once, in sums of `step` samples.
    """
    coarse = np.asarray(sum(wave[at : len(wave) // step * step : step] for at in range(step)))
    size, reach = 2 * hop // step, search // step
    lags = 2 * reach + 1  # either way, with one more for the parabola
    follows, near = (due[:-1] + hop) // step, due[1:] // step
    # Padded here, since NumPy transforms several rows at a time only if they are whole.
    length = -(-(size + 2 * lags) // 32) * 32
    pair = np.zeros((2, len(near), length), np.float32)
    pair[0, :, : size + 2 * lags] = sliding_window_view(coarse, size + 2 * lags)[near - lags]
    pair[1, :, :size] = sliding_window_view(coarse, size)[follows]
    around, grains = np.fft.rfft(pair, norm="forward")
    fits = np.fft.irfft(around * grains.conj())[:, : 2 * lags + 1]
    best = 1 + _sliding_argmax(fits[:, 1:-1])
    skips = (near - lags - follows).tolist()
    sources = [int(due[0])]
    for number, place in enumerate(due[:-1].tolist()):
        # How far the grain before was moved decides which lags stay within the search.
        moved = min(max(round((sources[-1] - place) / step), -reach), reach)
        lag = best.item(number, reach - moved)
        before, peak, after = fits[number, lag - 1 : lag + 2].tolist()
        between = (before - after) / (2 * min(before - 2 * peak + after, -1e-30))
        jump = (skips[number] + lag + min(max(between, -0.5), 0.5)) * step
        sources.append(sources[-1] + hop + round(jump))
    return np.array(sources)


def _sliding_argmax(rows: NDArray[Float]) -> NDArray[np.int32]:
    """Return the argmax of each of the n + 1 windows of n + 1, in rows of 2n + 1 values."""
    width = rows.shape[1]
    scale = 2**30 // width / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-20)
    # With its place in its low digits, a running maximum carries that along.
    keys = (rows * scale).astype(np.int32) * width + np.arange(width, dtype=np.int32)
    # Every window holds the middle, so it is an end of the left half and a start of the right.
    left = np.maximum.accumulate(keys[:, width // 2 :: -1], axis=1)[:, ::-1]
    right = np.maximum.accumulate(keys[:, width // 2 :], axis=1)
    return np.asarray(np.maximum(left, right) % width)


def _resample(wave: Samples, speed: Fraction, count: int) -> Samples:
    """Resample `wave` by `speed` to `count` samples. Importing SciPy's resampler takes a second."""
    taps, advance = _sinc_filter(speed)
    width, outputs = taps.shape
    rows = max(_SMALL_PRODUCT // taps.size, 1)
    blocks = -(-count // (outputs * rows)) * rows
    lead = (width - advance) // 2
    padded = np.zeros(max(blocks * advance, len(wave)) + width, np.float32)
    padded[lead : lead + len(wave)] = wave
    frames = np.ascontiguousarray(sliding_window_view(padded, width)[::advance][:blocks])
    return np.asarray((frames.reshape(-1, rows, width) @ taps).reshape(-1)[:count])


@lru_cache(maxsize=64)
def _sinc_filter(speed: Fraction) -> tuple[Samples, int]:
    """Return a windowed sinc as a matrix from an input block to an output block, and its stride."""
    repeat = max(32 // speed.denominator, 1)
    advance, outputs = speed.numerator * repeat, speed.denominator * repeat
    cutoff = min(1 / float(speed), 1.0)
    reach = int(np.ceil(_LOBES / cutoff))
    inputs = np.arange(-reach, advance + reach)[:, None]
    lobes = (inputs - np.arange(outputs) * float(speed)) * cutoff
    window = np.where(np.abs(lobes) < _LOBES, np.cos(np.pi * lobes / (2 * _LOBES)) ** 2, 0)
    taps = np.sinc(lobes) * window
    return (taps / taps.sum(axis=0)).astype(np.float32), advance
