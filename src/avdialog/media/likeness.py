"""Whether two sounds are one recording."""

import numpy as np

from avdialog.media.sound import Samples, Sound

# Codecs keep the waveform below 4 kHz. Comparing at twice that band's rate aligns it finely.
_BAND_RATE, _RATE = 8_000, 16_000
_MAX_OFFSET = _RATE
_WINDOW = _RATE // 2
_EXCERPT = 30 * _RATE
_SILENCE = 1e-4
# A window with less than this share of the loudest one's energy (-30 dB) is codec noise.
_QUIET = 1e-3
_MIN_CORRELATION = 0.8


def same_sound(a: Sound, b: Sound) -> bool:
    """Whether both are one recording, despite codec, rate, channels, gain and up to 1 s of offset.

    Every audible half second must match, so the same music under other words does not.
    """
    if abs(a.duration - b.duration) > 2 + 0.1 * max(a.duration, b.duration):
        return False
    silent = [np.abs(sound.samples).max(initial=0) < _SILENCE for sound in (a, b)]
    if any(silent):
        return all(silent)
    x, y = _band(a), _band(b)
    lag = _lag(x, y)
    x, y = np.pad(x, (max(0, -lag), 0)), np.pad(y, (max(0, lag), 0))

    # An offset or a codec's padding leaves a little at each end that only one of them has.
    start, end = abs(lag), min(len(x), len(y))
    longest = max(len(x), len(y))
    if end - start < 0.6 * longest and longest - (end - start) > 0.2 * _RATE:
        return False
    tail = (x if len(x) > len(y) else y)[end + _MAX_OFFSET :]
    head_x, head_y = x[start:end], y[start:end]
    if not (head_x.any() and head_y.any()):
        return False
    count = max(1, round((end - start) / _WINDOW))
    width = (end - start) // count
    x, y = (part[: count * width].reshape(count, width) for part in (head_x, head_y))
    xx, yy, xy = (np.einsum("ij,ij->i", p, q) for p, q in ((x, x), (y, y), (x, y)))
    if float(tail @ tail) > 10 * _QUIET * max(xx.max(), yy.max()):
        return False
    audible = (xx > _QUIET * xx.max()) | (yy > _QUIET * yy.max())
    differing = audible & (np.abs(xy) <= _MIN_CORRELATION * np.sqrt(xx * yy))
    return bool(differing.sum() <= 0.01 * audible.sum())


def _band(sound: Sound) -> Samples:
    mixed = sound.mono()
    if np.abs(mixed.samples).max() < 0.05 * np.abs(sound.samples).max():
        # Channels in opposite phase cancel out.
        mixed = Sound(sound.samples[[np.abs(sound.samples).max(axis=1).argmax()]], sound.rate)
    centred = Sound(mixed.samples - mixed.samples.mean(), mixed.rate)
    samples: Samples = centred.resampled(_BAND_RATE).resampled(_RATE).samples[0]
    return samples


def _lag(x: Samples, y: Samples) -> int:
    """How many samples later `x` plays what `y` plays, judged around the loudest moment."""
    start = max(0, min(int(np.abs(x).argmax()), len(y)) - _EXCERPT // 2)
    x, y = x[start : start + _EXCERPT], y[start : start + _EXCERPT]
    size = 1 << (max(len(x), len(y)) + _MAX_OFFSET).bit_length()
    scores = np.fft.irfft(np.fft.rfft(x, size) * np.fft.rfft(y, size).conj(), size)
    lags = np.arange(-_MAX_OFFSET, _MAX_OFFSET + 1)
    return int(lags[np.abs(scores[lags]).argmax()])
