"""Plain sounds: tones that hold or change their pitch and loudness, clicks and hiss."""

from dataclasses import dataclass, field

import numpy as np

from avdialog.media.sound import Sound
from avdialog.synth.scene import RATE, Noise, Span
from avdialog.synth.timbres import Wave

_LEVEL = 0.1  # RMS at gain 1, which leaves room for a drum's peaks
_TONE_FADE = 160  # samples: a faster onset would itself be heard as a click
_CLICK = 0.8 * np.cos(1.9 * np.arange(96) + 0.008 * np.arange(96) ** 2) * 0.95 ** np.arange(96)


@dataclass(frozen=True)
class Tone:
    """A sine tone that fills its span.

    From start to end its pitch climbs by `glide` semitones and its level by `swell` decibels.
    `hertz` and `gain` are those at its middle, so neither tells which way it changes.
    """

    span: Span
    hertz: float
    gain: float = 1.0
    glide: float = 0.0
    swell: float = 0.0


@dataclass(frozen=True)
class Track:
    """A clip of tones, clicks and hiss. `clicks` are times in seconds."""

    duration: float
    tones: tuple[Tone, ...] = ()
    clicks: tuple[float, ...] = ()
    hiss: Noise = field(default_factory=Noise)

    def sound(self) -> Sound:
        """Render the clip in mono.

        >>> Track(0.5, (Tone(Span(0.1, 0.4), 440),)).sound().samples.shape
        (1, 8000)
        """
        mix = np.zeros(round(self.duration * RATE))
        waves = [(tone.span.start, _sine(tone)) for tone in self.tones]
        for time, wave in [*waves, *((time, _CLICK) for time in self.clicks)]:
            start = round(time * RATE)
            if not 0 <= start <= len(mix) - len(wave):
                raise ValueError(f"the sound at {time} s does not lie within {self.duration} s")
            mix[start : start + len(wave)] += wave
        if self.hiss.gain:
            white = np.random.default_rng(self.hiss.variant).standard_normal(len(mix))
            mix += self.hiss.gain * _LEVEL * white
        mix /= np.abs(mix).max(initial=1.0)
        return Sound(mix[None].astype(np.float32), RATE)


def _sine(tone: Tone) -> Wave:
    count = round(tone.span.end * RATE) - round(tone.span.start * RATE)
    progress = np.linspace(-0.5, 0.5, count)
    phase = np.cumsum(2 * np.pi * tone.hertz / RATE * 2 ** (tone.glide * progress / 12))
    level = tone.gain * _LEVEL * np.sqrt(2) * 10 ** (tone.swell * progress / 20)
    from_edge = np.minimum(np.arange(count), np.arange(count)[::-1])
    wave: Wave = (
        np.sin(phase) * level * np.sin(np.pi / 2 * np.minimum(from_edge / _TONE_FADE, 1)) ** 2
    )
    return wave
