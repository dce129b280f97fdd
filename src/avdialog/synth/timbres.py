"""The sound of each source but the person, synthesised one bar at a time."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from avdialog.synth.scene import RATE

Wave = NDArray[np.float64]

# The length at which a bar sounds natural. Rhythms stretch with the bar; pitches do not.
BAR_SECONDS = 0.8
_CEILING_HZ = 0.47 * RATE  # partials above it would alias


def timbre(kind: str, pitch: float, count: int) -> Wave:
    """Synthesise `count` samples of a source, in whole bars, at no particular level."""
    bars = max(round(count / RATE / BAR_SECONDS), 1)
    # A NumPy pitch would change the precision of a bar that the cache then shares.
    return np.tile(_bar(kind, float(pitch), -(-count // bars)), bars)[:count]


@lru_cache(maxsize=128)
def _bar(kind: str, pitch: float, count: int) -> Wave:
    t = np.arange(count, dtype=np.float64) / RATE
    length = count / RATE
    return _TIMBRES[kind](t, length, pitch) * _gate(t, 0, length, 0.002, 0.03)


def _gate(t: Wave, start: float, end: float, attack: float, release: float) -> Wave:
    return np.clip(np.minimum((t - start) / attack, (end - t) / release), 0, 1)


def _phase(hertz: Wave) -> Wave:
    return 2 * np.pi * np.cumsum(hertz) / RATE


def _ring(t: Wave, partials: list[tuple[float, float, float]]) -> Wave:
    """Sum decaying partials, each a frequency, an amplitude and a time constant."""
    # Single precision makes NumPy's sine several times faster, and is ample for one bar.
    short = t.astype(np.float32)
    wave = np.zeros_like(t)
    for hertz, amplitude, decay in partials:
        if hertz < _CEILING_HZ:
            wave += amplitude * np.exp(-short / decay) * np.sin(2 * np.pi * hertz * short)
    return wave


def _delayed(wave: Wave, seconds: float) -> Wave:
    return np.concatenate([np.zeros(round(seconds * RATE)), wave])[: len(wave)]


def _rattle(t: Wave, decay: float) -> Wave:
    return np.random.default_rng(0).standard_normal(len(t)) * np.exp(-t / decay)


def _ambulance(t: Wave, length: float, pitch: float) -> Wave:
    """Synthesise a siren's yelp: two sweeps up and down."""
    sweep = np.abs(np.sin(2 * np.pi * t / length)) ** 1.3
    phase = _phase(pitch * (680 + 620 * sweep))
    return np.sin(phase) + 0.25 * np.sin(2 * phase) + 0.3 * np.sin(3 * phase)


def _bell(t: Wave, length: float, pitch: float) -> Wave:
    """Synthesise one stroke, with the minor third and the beating pairs of a cast bell."""
    modes = [
        (0.5, 0.35, 1.2),
        (1.0, 0.7, 0.8),
        (1.005, 0.3, 0.8),
        (1.19, 0.55, 0.6),
        (1.5, 0.2, 0.4),
        (2.0, 1.0, 0.55),
        (2.008, 0.35, 0.5),
        (2.66, 0.35, 0.25),
        (3.01, 0.55, 0.3),
        (4.17, 0.4, 0.18),
        (5.43, 0.3, 0.11),
        (6.8, 0.2, 0.07),
    ]
    partials = [(590 * pitch * ratio, level, decay) for ratio, level, decay in modes]
    return (_ring(t, partials) + 0.5 * _rattle(t, 0.004)) * _gate(t, 0, length, 0.001, 0.12)


def _bird(t: Wave, length: float, pitch: float) -> Wave:
    """Synthesise two slurred whistles and a quick run of chirps."""
    notes = [(0.0, 0.17, 2500, 4200), (0.25, 0.42, 2600, 4300)]
    notes += [(0.52 + 0.125 * n, 0.625 + 0.125 * n, 4400 - 90 * n, 2700) for n in range(4)]
    hertz, level = np.full_like(t, 3000), np.zeros_like(t)
    for start, end, first, last in notes:
        share = (t / length - start) / (end - start)
        inside = (share >= 0) & (share < 1)
        arch = np.sin(np.pi * share[inside])
        hertz[inside] = first + (last - first) * share[inside] + 450 * arch
        level[inside] = arch**0.7
    return level * np.sin(_phase(pitch * (hertz + 70 * np.sin(2 * np.pi * 75 * t))))


def _car(t: Wave, length: float, pitch: float) -> Wave:
    """Synthesise a short honk and a long one, from two buzzing horns a third apart."""
    partials = [
        (hertz * n, 1 / n**0.9 + 0.4 * float(np.exp(-(((hertz * n - 2400) / 700) ** 2))), 100.0)
        for hertz in (405 * pitch, 503 * pitch)
        for n in range(1, 13)
    ]
    honks = _gate(t, 0, 0.26 * length, 0.012, 0.025) + _gate(t, 0.36 * length, length, 0.012, 0.04)
    return _ring(t, partials) * honks


def _clock(t: Wave, length: float, pitch: float) -> Wave:
    """Synthesise the four quick beeps of a digital alarm."""
    step = length / 4
    beeps = sum(_gate(t, (n + 0.2) * step, (n + 0.8) * step, 0.003, 0.003) for n in range(4))
    return _ring(t, [(2048 * pitch, 1, 100), (4096 * pitch, 0.2, 100)]) * beeps


def _drum(t: Wave, length: float, pitch: float) -> Wave:
    """Synthesise four beats on one skin, whose pitch sags after each."""
    phase = _phase(165 * pitch * (1 + 0.45 * np.exp(-t / 0.025)))
    beat = 0.45 * _rattle(t, 0.012) + 0.12 * _rattle(t, 0.06)
    for ratio, level, decay in ((1, 1, 0.11), (1.59, 0.5, 0.06), (2.14, 0.35, 0.04)):
        beat += level * np.exp(-t / decay) * np.sin(ratio * phase)
    wave = np.zeros_like(t)
    for start, level in ((0, 1), (0.34, 0.7), (0.51, 0.75), (0.68, 1)):
        wave += level * _delayed(beat, start * length)
    return wave


def _guitar(t: Wave, length: float, pitch: float) -> Wave:
    """Synthesise a slow major chord. Plucking near the bridge weakens every sixth partial."""
    wave = np.zeros_like(t)
    for string, ratio in enumerate((1, 1.498, 2, 2.52, 2.997)):
        partials = [
            (147 * pitch * ratio * n, float(np.sin(np.pi * n / 6.3)) / n**1.2, 0.9 / n**0.7)
            for n in range(1, 15)
        ]
        pluck = _ring(t, partials) + 0.08 * _rattle(t, 0.004)
        wave += _delayed(pluck, 0.075 * string * length)
    return wave * _gate(t, 0, length, 0.001, 0.1)


def _telephone(t: Wave, length: float, pitch: float) -> Wave:
    """Synthesise a clapper that rattles between two small gongs."""
    wave = np.zeros_like(t)
    for hertz, lag in ((1080, 0.0), (1310, 0.012)):
        modes = ((1, 1), (2.32, 0.7), (3.9, 0.35))
        gong = _ring(t, [(hertz * pitch * ratio, level, 100) for ratio, level in modes])
        since = (t + lag) % 0.05
        wave += gong * (0.12 + np.exp(-since / 0.016) * np.minimum(since / 0.001, 1))
    return wave * _gate(t, 0, length, 0.004, 0.09)


_TIMBRES: dict[str, Callable[[Wave, float, float], Wave]] = {
    "ambulance": _ambulance,
    "bell": _bell,
    "bird": _bird,
    "car": _car,
    "clock": _clock,
    "drum": _drum,
    "guitar": _guitar,
    "telephone": _telephone,
}
