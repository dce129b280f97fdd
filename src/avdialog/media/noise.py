"""Seeded background noise for a stream, at a stated ratio to the speech that it goes under."""

import zlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from avdialog.media.sound import Samples

NoiseKind = Literal["room", "babble"]

_LOOP_SECONDS, _FRAME_SECONDS = 20, 0.02
#: A frame is speech if it has this share of the loudest frame's power, which is 30 dB less.
_ACTIVE = 0.001
#: Room noise is pink above this frequency, and has nothing below it.
_LOWEST_HERTZ = 80
_TALKERS, _SLOWEST, _FASTEST = 8, 0.8, 1.25


class Noise(NamedTuple):
    """A kind of noise, and the decibels by which the speech is louder."""

    kind: NoiseKind
    decibels: float

    def __str__(self) -> str:
        return f"{self.kind}@{self.decibels:g}dB"

    def loop(self, pieces: Iterable[Samples], rate: int, seed: str) -> Samples | None:
        """Return samples to repeat under the mono sound in `pieces`, or None if that is silent."""
        size, count = round(_FRAME_SECONDS * rate), _LOOP_SECONDS * rate
        powers, speech = [np.zeros(0, np.float32)], np.zeros(0, np.float32)
        for piece in pieces:
            frames = piece[: len(piece) // size * size].reshape(-1, size)
            powers.append(power := frames.var(axis=1))
            if len(speech) < count:
                speech = np.append(speech, frames[power > _ACTIVE * power.max(initial=0)])
        every = np.concatenate(powers)
        if not len(active := every[every > _ACTIVE * every.max(initial=0)]):
            return None
        rng = np.random.default_rng(zlib.crc32(seed.encode()))
        wave = _room(rng, count, rate) if self.kind == "room" else _babble(rng, count, speech)
        level = float(np.sqrt(active.mean())) * 10 ** (-self.decibels / 20)
        return np.asarray(wave * (level / wave.std()), np.float32)


def with_noise(samples: Samples, loop: Samples, first: int) -> Samples:
    """Add the loop to samples that begin at the stream's sample `first`."""
    return samples + loop[np.arange(first, first + len(samples)) % len(loop)]


def _room(rng: np.random.Generator, count: int, rate: int) -> Samples:
    hertz = np.fft.rfftfreq(count, 1 / rate)
    gains = (hertz >= _LOWEST_HERTZ) / np.sqrt(np.maximum(hertz, 1))
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(count)) * gains, count).astype(np.float32)


def _babble(rng: np.random.Generator, count: int, speech: Samples) -> Samples:
    """Overlay the speech backwards, at several speeds, so that it holds no word."""
    wave = np.zeros(count, np.float32)
    for _ in range(_TALKERS):
        at = rng.uniform(0, len(speech)) - rng.uniform(_SLOWEST, _FASTEST) * np.arange(count)
        wave += np.interp(at % len(speech), np.arange(len(speech)), speech)
    wave -= wave.mean()
    return wave
