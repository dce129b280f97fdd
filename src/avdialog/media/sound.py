"""Decoded sound."""

import struct
from dataclasses import dataclass
from math import gcd

import numpy as np
from numpy.typing import NDArray

from avdialog.media import limits
from avdialog.media.mixing import inverted_channels, mixed
from avdialog.media.reading import Unreadable, damaged

Samples = NDArray[np.float32]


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
        return self if len(self.samples) == 1 else Sound(mixed(self.samples, self.rate), self.rate)

    def in_phase(self) -> "Sound":
        """Return a copy with inverted channels flipped back, or this object if it has none."""
        if len(self.samples) == 1:
            return self
        inverted = inverted_channels(self.samples, self.rate)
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
        scaled = self.samples.T * np.float32(32768)
        data = np.rint(scaled, out=scaled).clip(-32768, 32767, out=scaled).astype("<i2").tobytes()
        channels = len(self.samples)
        form = struct.pack(
            "<HHIIHH", 1, channels, self.rate, self.rate * channels * 2, channels * 2, 16
        )
        riff = struct.pack("<4sI8sI", b"RIFF", 36 + len(data), b"WAVEfmt ", len(form))
        return b"".join((riff, form, struct.pack("<4sI", b"data", len(data)), data))


def to_float(raw: NDArray[np.generic]) -> Samples:
    """Convert samples of any PCM type to float32, with full scale at 1."""
    samples = raw.astype(np.float32, order="C")
    if raw.dtype.kind == "f":
        if not np.isfinite(samples).all():
            raise damaged("some samples are not numbers")
        return samples
    if raw.dtype.kind == "u":
        samples -= 128
    samples /= 2.0 ** (8 * raw.dtype.itemsize - 1)
    return samples


def check_size(channels: int, length: int, rate: int) -> None:
    """Raise, before the memory is taken, if a sound of this size is past the limits."""
    if channels <= 0 or rate <= 0:
        raise damaged(f"it claims {channels} channels at {rate:,} Hz")
    if channels > limits.MAX_CHANNELS:
        raise Unreadable(
            f"its {channels:,} channels are past the limit of {limits.MAX_CHANNELS}. "
            "Mix it down, or keep only the channels that matter."
        )
    if rate > limits.MAX_SAMPLE_RATE:
        raise Unreadable(
            f"its sample rate of {rate:,} Hz is past the limit of {limits.MAX_SAMPLE_RATE:,}. "
            "Resample it."
        )
    if channels * length > limits.MAX_SAMPLES:
        raise Unreadable(
            f"its sound is past the limit of {limits.MAX_SAMPLES:,} samples. "
            "Trim it, or lower its sample rate."
        )
