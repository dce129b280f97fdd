"""Prosody changes to speech (pitch, rate, loudness, pauses), and measurements that check them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from avdialog.media.sound import Sound
from avdialog.models.tts.pitch_shift import shift_pitch_and_rate
from avdialog.synth.audio import Wave
from avdialog.synth.scene import RATE

PAUSE_SECONDS = 1.2
_BREATH_SECONDS = 0.12  # between clauses, where there is no pause
_LEVEL_DB = -26.0  # of plain speech, which leaves room for most voices' peaks when 8 dB louder
_SILENCE = 0.03  # of the loudest frame
_HOP = RATE // 100

_PITCH_RATE = 4000  # pitch lies in the lowest harmonics
_LOWEST_HZ, _HIGHEST_HZ = 45, 600
_WINDOW_SECONDS = 0.03
_APERIODIC = 0.2
_MOMENTS = 100
_FEWEST_VOICED = 15  # moments

# How far a measure may lie from its target, whether or not that property was altered.
_SEMITONES_OFF = 0.8
_RATE_OFF = 1.07
_DECIBELS_OFF = 1.0
_PAUSE_OFF = 0.2
_LONGEST_BREATH = 0.5


class ProsodyChange(NamedTuple):
    """A change of prosody, relative to the plain reading of a sentence."""

    semitones: float = 0.0
    rate: float = 1.0
    gain_db: float = 0.0
    pause: bool = False


class ProsodyMeasures(NamedTuple):
    """The measured pitch, length, level and longest pause of one reading."""

    #: In semitones above 1 Hz, at evenly spaced moments of the sound. NaN is unvoiced.
    pitches: Wave
    #: From the first sound to the last, less the longest gap.
    seconds: float
    level_db: float
    #: The longest silence inside, in seconds.
    gap: float


#: Each cue's field of `ProsodyChange`, and its value.
CUES: dict[str, tuple[str, float]] = {
    "higher": ("semitones", 4),
    "lower": ("semitones", -4),
    "faster": ("rate", 1.35),
    "slower": ("rate", 0.7),
    "louder": ("gain_db", 8),
    "quieter": ("gain_db", -8),
    "pause": ("pause", True),
}


def change_of_cues(cues: Iterable[str]) -> ProsodyChange:
    """Combine named cues into one change of prosody.

    >>> change_of_cues(["lower", "pause"])._asdict()
    {'semitones': -4, 'rate': 1.0, 'gain_db': 0.0, 'pause': True}
    """
    fields: dict[str, Any] = dict(CUES[cue] for cue in cues)
    return ProsodyChange(**fields)


def trim_silence(sound: Sound) -> Wave:
    """Convert to mono at `RATE`, and trim the silence at both ends."""
    wave: Wave = sound.mono().resampled(RATE).samples[0].astype(np.float64)
    loud = np.flatnonzero(_loud(_powers(wave)))
    return wave[max(loud[0] - 1, 0) * _HOP : (loud[-1] + 2) * _HOP]


def apply_change(clauses: Sequence[Wave], change: ProsodyChange) -> Wave:
    """Join two trimmed clauses into a sentence with changed prosody. A pause goes between them."""
    pitch = 2 ** (change.semitones / 12)
    sounds = (Sound(clause.astype(np.float32)[None], RATE) for clause in clauses)
    first, second = (shift_pitch_and_rate(sound, pitch, change.rate).samples[0] for sound in sounds)
    gap = PAUSE_SECONDS if change.pause else _BREATH_SECONDS / change.rate
    wave: Wave = np.concatenate([first, np.zeros(round(gap * RATE)), second])
    # Shifting loses a little power, so the level is set last.
    wave *= 10 ** ((_LEVEL_DB + change.gain_db - _level_db(_powers(wave))) / 20)
    return wave


def measure(wave: Wave) -> ProsodyMeasures:
    """Measure the prosody of a wave at `RATE`."""
    powers = _powers(wave)
    loud = np.flatnonzero(_loud(powers))
    gap = int(np.diff(loud).max(initial=1)) - 1
    span = int(loud[-1] - loud[0]) + 1
    pitches = _pitches(wave)[loud[np.linspace(0, len(loud) - 1, _MOMENTS).astype(int)]]
    return ProsodyMeasures(
        pitches, (span - gap) * _HOP / RATE, _level_db(powers), gap * _HOP / RATE
    )


def find_mismatch(
    plain: ProsodyMeasures, altered: ProsodyMeasures, change: ProsodyChange
) -> str | None:
    """Say how `altered` differs from `plain` changed by exactly `manner`, or return None."""
    # Moment by moment, since an average would move with which frames count as voiced.
    steps = altered.pitches - plain.pitches
    rate = plain.seconds / altered.seconds
    gain = altered.level_db - plain.level_db
    if np.isfinite(steps).sum() < _FEWEST_VOICED:
        return "it has no pitch that can be measured"
    semitones = float(np.nanmedian(steps))
    if abs(semitones - change.semitones) > _SEMITONES_OFF:
        return f"its pitch moved {semitones:+.1f} semitones, not {change.semitones:+g}"
    if not 1 / _RATE_OFF <= rate / change.rate <= _RATE_OFF:
        return f"its rate became x{rate:.2f}, not x{change.rate:g}"
    if abs(gain - change.gain_db) > _DECIBELS_OFF:
        return f"its level moved {gain:+.1f} dB, not {change.gain_db:+g}"
    if (stray := max(plain.gap, 0 if change.pause else altered.gap)) > _LONGEST_BREATH:
        return f"it has a pause of {stray:.1f} s of its own"
    if change.pause and abs(altered.gap - PAUSE_SECONDS) > _PAUSE_OFF:
        return f"its pause lasts {altered.gap:.1f} s, not {PAUSE_SECONDS}"
    return None


def _powers(wave: Wave) -> Wave:
    frames = np.pad(wave, (0, -len(wave) % _HOP)).reshape(-1, _HOP)
    powers: Wave = np.square(frames).mean(axis=1)
    return powers


def _loud(powers: Wave) -> NDArray[np.bool_]:
    loud: NDArray[np.bool_] = powers >= _SILENCE**2 * powers.max()
    return loud


def _level_db(powers: Wave) -> float:
    return 10 * math.log10(powers[_loud(powers)].mean())


def _pitches(wave: Wave) -> Wave:
    """Estimate a pitch for each frame of `_powers`, by the YIN method."""
    low = Sound(wave.astype(np.float32)[None], RATE).resampled(_PITCH_RATE).samples[0]
    window, longest = round(_WINDOW_SECONDS * _PITCH_RATE), _PITCH_RATE // _LOWEST_HZ
    padded = np.pad(low, (window // 2, window + longest))
    frames = sliding_window_view(padded, window + longest)[:: _PITCH_RATE // 100]
    # Column n compares the window with itself n + 1 samples later.
    later = sliding_window_view(frames[:, 1:], window, axis=1)
    apart = np.square(later - frames[:, None, :window]).sum(axis=2)
    scaled = apart * np.arange(1, longest + 1) / (apart.cumsum(axis=1) + 1e-12)
    before, at, after = scaled[:, :-2], scaled[:, 1:-1], scaled[:, 2:]
    dips = (at < _APERIODIC) & (at < before) & (at <= after)
    dips[:, : _PITCH_RATE // _HIGHEST_HZ - 2] = False
    voiced = np.flatnonzero(dips.any(axis=1))
    first = dips[voiced].argmax(axis=1)
    left, bottom, right = before[voiced, first], at[voiced, first], after[voiced, first]
    periods = first + 2 + (left - right) / (2 * (left - 2 * bottom + right))
    pitches = np.full(len(frames), np.nan)
    pitches[voiced] = 12 * np.log2(_PITCH_RATE / periods)
    return pitches
