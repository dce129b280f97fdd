"""A stimulus adds a backdrop, and the extras that check questions ask about, to a script.

No formal question is about an extra, so a check's answer says nothing of the formal one.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Literal

import numpy as np

from avdialog.benchmarks.avi.suite.item import Item
from avdialog.benchmarks.avi.suite.sensation.layout import placed
from avdialog.media.encode import encode_video
from avdialog.media.images import encode_jpeg
from avdialog.synth import staging
from avdialog.synth.backdrops import Backdrop
from avdialog.synth.marks import Mark, pictures
from avdialog.synth.scene import FPS, Box
from avdialog.synth.tones import Tone, Track

Medium = Literal["sound", "image", "video"]

# The length of every clip. Sixteen frames lie at most 0.3 s apart, and nothing is shown for less.
SECONDS = 4.0
HISS_CHECK = "Can you hear any hiss?"
STAR_CHECK = "Is a star shape visible?"
SIGHT_CHECKS = {"star": STAR_CHECK, "cross": "Is a cross shaped like a plus sign visible?"}

_JPEG_QUALITY = 85
# Tiles and stripes are left out: they would pass for the squares and lines that are asked about.
_BACKDROPS = ("plain", "hills", "room", "bricks")


@dataclass(frozen=True)
class Script:
    """The shapes and tones that a question needs, and the cells of the picture left free."""

    marks: Sequence[Mark] = ()
    free: Sequence[Box] = ()
    tones: Sequence[Tone] = ()


@dataclass(frozen=True)
class Stimulus:
    """Everything that one item shows and plays."""

    backdrop: Backdrop
    marks: tuple[Mark, ...]
    track: Track


def staged(item: Item, script: Script, extras: Set[str]) -> Stimulus:
    """Add a backdrop and the `extras` (star, cross, hiss, clicks) to a question's script."""
    picture, sound = item.dice("backdrop"), item.dice("background")
    # A heart stands in for a missing extra, so that a check takes more than spotting black.
    extra_shapes = [
        placed(picture, form if form in extras else "heart", "black", cell, 48)
        for form, cell in zip(SIGHT_CHECKS, script.free, strict=False)
    ]
    hiss = staging.any_noise(sound, sound.uniform(0.15, 0.22) if "hiss" in extras else 0.0)
    # A click is kept clear of the tones, which would mask it.
    quiet_times = [
        time
        for time in (0.05 + n / 10 for n in range(round(SECONDS * 10)))
        if not any(
            start - 0.06 < time < end + 0.06 for start, end in (t.span for t in script.tones)
        )
    ]
    clicks = sorted(sound.sample(quiet_times, 4)) if "clicks" in extras else ()
    track = Track(SECONDS, tuple(script.tones), tuple(clicks), hiss)
    backdrop = Backdrop(picture.pick(_BACKDROPS), picture.integer(0, 2**31))
    return Stimulus(backdrop, (*script.marks, *extra_shapes), track)


def encoded(stimulus: Stimulus, medium: Medium) -> bytes:
    """Render a stimulus as a WAV, JPEG or MP4 file."""
    if medium == "sound":
        return stimulus.track.sound().wav()
    times = (number / FPS for number in range(round(SECONDS * FPS)))
    frames = pictures(stimulus.backdrop, stimulus.marks, times)
    if medium == "image":
        return encode_jpeg(next(frames), _JPEG_QUALITY)
    return encode_video(map(np.asarray, frames), FPS, stimulus.track.sound())
