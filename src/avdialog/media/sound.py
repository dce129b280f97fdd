"""Decoded sound: downmixing, resampling, silence detection and comparison."""

import struct
from dataclasses import dataclass
from math import gcd

import numpy as np
from numpy.typing import NDArray

from avdialog.media import files
from avdialog.media.files import UnreadableError, damaged_error

_BLOCKS_A_SECOND = 5
# Blocks are compared this many at a time, which bounds the memory.
_BATCH = 64
# At this correlation the mean of two channels has lost 7 dB, and at the next, 13 dB.
_OPPOSED, _INVERTED = -0.6, -0.9
# The power of a 16-bit sample's last bit.
_FAINT = 1e-9
# Soft sounds beside a loud one go with it. With the fade this stays within a second, which is
# the margin that a streamed soundtrack's pieces have.
_REACH = 2
# Not -1, which would cancel what the channels have in common instead.
_OPPOSED_WEIGHT = -0.5

Samples = NDArray[np.float32]
#: The tag of integer samples in a WAV header.
PCM = 1

_FRAMES_A_SECOND = 50
# A click fills one frame or two, and the shortest word more.
_SHORTEST_FRAMES = 3
# Levels, in dB of full scale. Between the two, speech is told from hiss and hum by its peaks.
_INAUDIBLE, _AUDIBLE = -66.0, -50.0
_PEAKS_RISE = 6.0
# Frames below this are padding or dither, and say nothing of the noise beside them.
_BLANK = -85.0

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


@dataclass(frozen=True)
class Sound:
    """Decoded audio. `samples` is float32, shaped (channels, n), with full scale at 1."""

    samples: Samples
    rate: int

    def __post_init__(self) -> None:
        if self.samples.ndim != 2 or self.rate <= 0:
            raise ValueError(
                "a Sound needs (channels, n) samples and a positive rate, "
                f"not {self.samples.shape} and {self.rate}"
            )

    @property
    def duration(self) -> float:
        return int(self.samples.shape[1]) / self.rate

    def mono(self) -> "Sound":
        """Mix down to one channel: the mean, except where channels would cancel out."""
        if len(self.samples) == 1:
            return self
        return Sound(_downmix(self.samples, self.rate), self.rate)

    def in_phase(self) -> "Sound":
        """Return a copy with inverted channels flipped back, or this object if it has none."""
        if len(self.samples) == 1:
            return self
        inverted = _inverted_channels(self.samples, self.rate)
        if not inverted.any():
            return self
        return Sound(np.where(inverted[:, None], -self.samples, self.samples), self.rate)

    def resampled(self, rate: int) -> "Sound":
        """Resample to `rate`, keeping the duration to within one sample."""
        if rate == self.rate:
            return self
        from scipy.signal import resample_poly

        common = gcd(rate, self.rate)
        samples = resample_poly(self.samples, rate // common, self.rate // common, axis=1)
        return Sound(np.ascontiguousarray(samples, dtype=np.float32), rate)

    def wav(self) -> bytes:
        """Encode as a 16-bit PCM WAV file. Samples past full scale are clipped."""
        return pcm_wav(to_pcm16(self.samples.T), self.rate, len(self.samples))


def pcm_wav(samples: bytes | memoryview, rate: int, channels: int = 1) -> bytes:
    """Put a WAV header in front of 16-bit samples, without decoding them."""
    frame = 2 * channels
    size = len(samples) - len(samples) % frame
    head = struct.pack("<4sI8sI", b"RIFF", 36 + size, b"WAVEfmt ", 16)
    form = struct.pack("<HHIIHH4sI", PCM, channels, rate, rate * frame, frame, 16, b"data", size)
    return b"".join((head, form, samples[:size]))


def to_pcm16(samples: Samples) -> bytes:
    """Encode samples as little-endian 16-bit integers. Those past full scale are clipped."""
    scaled = samples * np.float32(32768)
    np.rint(scaled, out=scaled).clip(-32768, 32767, out=scaled)
    return bytes(scaled.astype("<i2").tobytes())


@dataclass(frozen=True)
class SoundFormat:
    """The channels and sample rate that a model is given, where they are not the file's own."""

    mono: bool = False
    rate: int | None = None

    @property
    def converts(self) -> bool:
        return self.mono or self.rate is not None

    def apply(self, sound: Sound) -> Sound:
        """Convert a sound. An inverted channel is turned back, as a model's mix would be silent."""
        sound = sound.mono() if self.mono else sound.in_phase()
        return sound.resampled(self.rate) if self.rate else sound


def to_float(raw: NDArray[np.generic]) -> Samples:
    """Convert samples of any PCM type to float32, with full scale at 1."""
    samples = raw.astype(np.float32, order="C")
    if raw.dtype.kind == "f":
        if not np.isfinite(samples).all():
            raise damaged_error("some samples are not numbers")
        return samples
    if raw.dtype.kind == "u":
        samples -= 128
    samples /= 2.0 ** (8 * raw.dtype.itemsize - 1)
    return samples


def check_size(channels: int, length: int, rate: int) -> None:
    """Raise, before the memory is taken, if a sound of this size is past the limits."""
    if channels <= 0 or rate <= 0:
        raise damaged_error(f"it claims {channels} channels at {rate:,} Hz")
    if channels > files.MAX_CHANNELS:
        raise UnreadableError(
            f"its {channels:,} channels are past the limit of {files.MAX_CHANNELS}. "
            "Mix it down, or keep only the channels that matter."
        )
    if rate > files.MAX_SAMPLE_RATE:
        raise UnreadableError(
            f"its sample rate of {rate:,} Hz is past the limit of {files.MAX_SAMPLE_RATE:,}. "
            "Resample it."
        )
    if channels * length > files.MAX_SAMPLES:
        raise UnreadableError(
            f"its sound is past the limit of {files.MAX_SAMPLES:,} samples. "
            "Trim it, or lower its sample rate."
        )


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


def _downmix(samples: Samples, rate: int) -> Samples:
    """Mix (channels, n) samples to (1, n): their mean, except where channels would cancel.

    >>> wave = np.float32([0.5, -0.5, 0.25, -0.25])
    >>> opposed, one_sided = np.stack([wave, -wave]), np.stack([wave, 0 * wave])
    >>> _downmix(opposed, 8000).tolist(), _downmix(one_sided, 8000)[0, 0]
    ([[0.5, -0.5, 0.25, -0.25]], np.float32(0.25))
    """
    mean: Samples = samples.mean(axis=0, keepdims=True, dtype=np.float32)
    opposed = opposed_blocks(samples, rate)
    if not opposed.any():
        return mean
    padded = np.pad(opposed, ((_REACH, _REACH), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _REACH + 1, axis=0)
    near = np.asarray(windows.any(axis=2))
    weights = np.where(near, _OPPOSED_WEIGHT, 1.0)
    weights /= np.abs(weights).sum(axis=1, keepdims=True)
    size = _block_size(rate)
    for block, after in enumerate(weights):
        if near[max(0, block - 1) : block + 1].any():
            before, span = weights[max(0, block - 1)], slice(block * size, (block + 1) * size)
            fade = np.arange(samples[:, span].shape[1]) / size
            mean[0, span] = before @ samples[:, span] + fade * ((after - before) @ samples[:, span])
    return mean


def opposed_blocks(samples: Samples, rate: int) -> NDArray[np.bool_]:
    """Return, for each 0.2 s and channel, whether it is in antiphase to an earlier channel."""
    return _anticorrelated(_covariances(samples, _block_size(rate)), _OPPOSED)


def _inverted_channels(samples: Samples, rate: int) -> NDArray[np.bool_]:
    """Return, for each channel, whether it is overall the inverse of an earlier one."""
    whole = _covariances(samples, _block_size(rate)).sum(axis=0, keepdims=True)
    inverted: NDArray[np.bool_] = _anticorrelated(whole, _INVERTED)[0]
    return inverted


def _block_size(rate: int) -> int:
    return max(1, rate // _BLOCKS_A_SECOND)


def _covariances(samples: Samples, size: int) -> NDArray[np.float32]:
    """Return covariances, shaped (blocks, channels, channels). The last block may be short."""
    channels, length = samples.shape
    whole = length // size * size
    batches = [
        samples[:, at : min(at + _BATCH * size, whole)].reshape(channels, -1, size)
        for at in range(0, whole, _BATCH * size)
    ]
    if whole < length:
        batches.append(samples[:, None, whole:])
    covariances = [np.zeros((0, channels, channels), np.float32)]
    for batch in batches:
        centred = batch - batch.mean(axis=2, keepdims=True)
        covariances.append(np.einsum("ibn,jbn->bij", centred, centred) / size)
    return np.concatenate(covariances)


def _anticorrelated(covariances: NDArray[np.float32], limit: float) -> NDArray[np.bool_]:
    powers = np.diagonal(covariances, axis1=1, axis2=2)
    against = np.zeros(powers.shape, bool)
    for channel in range(1, powers.shape[1]):
        # Against both powers, so that a faint channel, which cancels little, does not count.
        both = powers[:, :channel] + powers[:, channel, None] + _FAINT
        cancels = 2 * covariances[:, channel, :channel] < limit * both
        against[:, channel] = (cancels & ~against[:, :channel]).any(axis=1)
    return against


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
