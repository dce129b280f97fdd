"""Finds plain shapes in a decoded picture and tones in a decoded sound, knowing no script."""

from typing import NamedTuple

import numpy as np
from PIL import ImageColor
from scipy import ndimage, signal

from avdialog.synth.images import PAINTS

_STEP = 0.01  # seconds between two spectra


class Blob(NamedTuple):
    form: str
    colour: str
    x: float
    y: float
    width: int
    height: int


class Note(NamedTuple):
    start: float
    end: float
    level: float  # decibels
    glide: float  # semitones from start to end
    swell: float  # decibels from start to end


def see(image):
    pixels = np.asarray(image.convert("RGB"))
    # Backdrops are pale in every channel, and no paint is.
    regions, _ = ndimage.label(np.asarray(np.minimum.reduce([*image.split()])) < 112)
    paints = {name: np.array(ImageColor.getrgb(paint)) for name, paint in PAINTS.items()}
    found = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(regions), 1):
        inside = regions[rows, columns] == number
        if inside.sum() < 120:
            continue
        paint = np.median(pixels[rows, columns][inside], axis=0)
        colour = min(paints, key=lambda name: np.abs(paints[name] - paint).sum())
        x, y = (columns.start + columns.stop) / 2, (rows.start + rows.stop) / 2
        found.append(Blob(_form(inside, colour), colour, x, y, *inside.shape[::-1]))
    return found


def _form(inside, colour):
    thin, long = np.linalg.eigvalsh(np.cov(np.nonzero(inside)))
    filled = inside.mean()
    if long > 9 * thin:
        return "line"
    if colour == "black":
        return "heart" if filled > 0.58 else "cross" if inside[-2].mean() > 0.2 else "star"
    return "square" if filled > 0.9 else "circle" if filled > 0.67 else "triangle"


def hear(sound):
    """Each stretch in which one frequency stands far above the rest."""
    hop = round(_STEP * sound.rate)
    hertz, times, spectra = signal.stft(
        sound.samples[0], sound.rate, nperseg=4 * hop, noverlap=3 * hop, nfft=16 * hop
    )
    power = np.abs(spectra) + 1e-9
    peak = power.max(axis=0)
    level, pitch = 20 * np.log10(peak), 12 * np.log2(hertz[power.argmax(axis=0)] + 1e-9)
    stretches, _ = ndimage.label((peak > 0.012) & (peak > 8 * np.median(power, axis=0)))
    notes = []
    for (part,) in ndimage.find_objects(stretches):
        if part.stop - part.start >= 6:
            first, last = part.start + 3, part.stop - 4
            changes = pitch[last] - pitch[first], level[last] - level[first]
            notes.append(Note(times[part][0], times[part][-1], np.median(level[part]), *changes))
    return notes


def treble(sound):
    """The size of each sample above any tone's pitch, where only hiss and clicks reach."""
    high_pass = signal.butter(6, 3000, "highpass", fs=sound.rate, output="sos")
    return np.abs(signal.sosfilt(high_pass, sound.samples[0]))
