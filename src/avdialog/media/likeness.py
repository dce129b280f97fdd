"""Whether two sounds are probably one recording. Mining finds re-encoded videos with it."""

import numpy as np

from avdialog.media.sound import Samples, Sound

# Codecs keep the waveform below 4 kHz.
_COMPARISON_RATE = 8_000
_MAX_OFFSET = _COMPARISON_RATE
_WINDOW = _COMPARISON_RATE // 2
_EXCERPT = 30 * _COMPARISON_RATE
_SILENCE = 1e-4
# A window with less than this share of the loudest one's energy (-30 dB) is codec noise.
_QUIET = 1e-3
_MIN_COHERENCE = 0.85
_BINS_PER_BAND = 64


def same_sound(a: Sound, b: Sound) -> bool:
    """Return whether two sounds are probably one recording. Mining finds re-encodes with it.

    Codec, rate, channels, gain and up to 1 s of offset may differ. Every audible half second must
    match. Quiet words under the same loud music can pass, so it must not decide what a model is
    sent.
    """
    if abs(a.duration - b.duration) > 2 + 0.1 * max(a.duration, b.duration):
        return False
    silent = [np.abs(sound.samples).max(initial=0) < _SILENCE for sound in (a, b)]
    if any(silent):
        return all(silent)
    x, y = _low_band(a), _low_band(b)
    lag = _lag(x, y)
    x, y = x[max(0, lag) :], y[max(0, -lag) :]
    # An offset or a codec's padding leaves a little at each end that only one of them has.
    shared = min(len(x), len(y))
    unshared = abs(lag) + abs(len(x) - len(y))
    if shared == 0 or unshared > max(0.2 * _COMPARISON_RATE, 0.6 * shared):
        return False
    tail = max(x, y, key=len)[shared + _MAX_OFFSET :]
    count = max(1, round(shared / _WINDOW))
    x, y = (part[: shared // count * count].reshape(count, -1) for part in (x, y))
    loudest = [float(np.square(part).sum(axis=1).max()) for part in (x, y)]
    if min(loudest) == 0 or float(tail @ tail) > 10 * _QUIET * max(loudest):
        return False
    scores = [
        _coherence(p, q)
        for p, q in zip(x, y, strict=True)
        if p @ p > _QUIET * loudest[0] or q @ q > _QUIET * loudest[1]
    ]
    return sum(score < _MIN_COHERENCE for score in scores) <= 0.01 * len(scores)


def _coherence(x: Samples, y: Samples) -> float:
    """Return a correlation from 0 to 1 that allows each band a phase shift, as codecs cause."""
    p, q = np.fft.rfft(x), np.fft.rfft(y)
    bands = np.add.reduceat(p * q.conj(), np.arange(0, len(p), _BINS_PER_BAND))
    scale = float(np.linalg.norm(p) * np.linalg.norm(q))
    return float(np.abs(bands).sum()) / scale if scale else 0.0


def _low_band(sound: Sound) -> Samples:
    mixed = sound.mono()
    centred = Sound(mixed.samples - mixed.samples.mean(), mixed.rate)
    samples: Samples = centred.resampled(_COMPARISON_RATE).samples[0]
    return samples


def _lag(x: Samples, y: Samples) -> int:
    """Estimate how many samples `x` lags behind `y`, around the loudest moment."""
    start = max(0, min(int(np.abs(x).argmax()), len(y)) - _EXCERPT // 2)
    x, y = x[start : start + _EXCERPT], y[start : start + _EXCERPT]
    size = 1 << (max(len(x), len(y)) + _MAX_OFFSET).bit_length()
    scores = np.fft.irfft(np.fft.rfft(x, size) * np.fft.rfft(y, size).conj(), size)
    lags = np.arange(-_MAX_OFFSET, _MAX_OFFSET + 1)
    return int(lags[np.abs(scores[lags]).argmax()])
