"""Finds sounds in a decoded recording. It knows each kind's spectrum, and nothing of any scene."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avdialog.models.tts.espeak import Espeak
from avdialog.synth.audio import PHRASES, soundtrack
from avdialog.synth.drawings import SOURCES
from avdialog.synth.scene import RATE, REGISTERS, Scene, SoundEvent, TimeSpan

_STEP = RATE // 100
_LONGEST_REST = 13  # steps of quiet inside one sound
_WINDOW = 1024
# Quarter-tone bands from 70 Hz up, as far as the transform resolves them.
_BANDS = np.unique(np.round(70 * 2 ** (np.arange(160) / 24) * _WINDOW / RATE).astype(int))


class Hearing(NamedTuple):
    kind: str
    pitch: float
    start: float
    end: float


def hear(sound):
    """Each stretch that stands out of the noise, named after the nearest reference spectrum."""
    channels = sound.resampled(RATE).samples
    wave = channels.mean(axis=0)
    names, references = _references()
    found = []
    for start, end in _stretches(wave):
        kind, pitch = names[(references @ _spectrum(wave[start:end])).argmax()]
        found.append(Hearing(kind, pitch, start / RATE, end / RATE))
    return found


def count_sources(hearings):
    """Sounds of a kind that are within two semitones of each other have one source."""
    counts = {}
    for kind in {hearing.kind for hearing in hearings}:
        pitches = np.sort([hearing.pitch for hearing in hearings if hearing.kind == kind])
        counts[kind] = 1 + int((np.diff(np.log2(pitches)) > 2 / 12).sum())
    return counts


def _stretches(wave):
    levels = wave[: len(wave) // _STEP * _STEP].reshape(-1, _STEP).std(axis=1)
    loud = np.flatnonzero(levels > max(1.6 * np.percentile(levels, 5), 0.003) + 0.003)
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > _LONGEST_REST) + 1)
    return [(run[0] * _STEP, (run[-1] + 1) * _STEP) for run in runs if len(run) >= 15]


def _spectrum(wave):
    windows = sliding_window_view(wave, _WINDOW)[:: _WINDOW // 4] * np.hanning(_WINDOW)
    power = (np.abs(np.fft.rfft(windows)) ** 2).mean(axis=0)
    bands = np.add.reduceat(power, _BANDS) ** 0.4
    bands -= bands.mean()
    return bands / np.linalg.norm(bands)


@cache
def _references():
    span = TimeSpan(0, 0.8)
    pitches = 2 ** (np.arange(-20, 21) / 40)
    calls = [
        SoundEvent(kind, span, pitch) for kind in SOURCES if kind != "person" for pitch in pitches
    ]
    calls += [
        SoundEvent("person", span, pitch, take=take)
        for pitch in REGISTERS
        for take in range(len(PHRASES))
    ]
    waves = [soundtrack(Scene(calls=(c,), duration=span.end), Espeak()).samples[0] for c in calls]
    return [(call.kind, call.pitch) for call in calls], np.stack([_spectrum(w) for w in waves])
