"""Finds things in a decoded picture. It knows how each kind looks, and nothing of any scene."""

from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from avdialog.synth.drawings import DRAWINGS, sprite

_THUMB = (24, 24)


class Sighting(NamedTuple):
    kind: str
    colour: str
    box: tuple[int, int, int, int]  # x, y, width, height


def see(image):
    """Every outlined shape on the pale background, named after the nearest template."""
    image = image.convert("RGB")
    regions, _ = ndimage.label(ndimage.binary_fill_holes(np.asarray(image.convert("L")) < 140))
    names, templates = _templates()
    found = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(regions), 1):
        inside = regions[rows, columns] == number
        if inside.sum() < 200:
            continue
        crop = image.crop((columns.start, rows.start, columns.stop, rows.stop))
        look = _look(crop, Image.fromarray(inside.astype(np.uint8) * 255))
        kind, colour = names[np.abs(templates - look).sum(axis=1).argmin()]
        found.append(Sighting(kind, colour, (columns.start, rows.start, *crop.size)))
    return found


def overlap(one, other):
    """Intersection over union of two boxes."""
    width = min(one[0] + one[2], other[0] + other[2]) - max(one[0], other[0])
    height = min(one[1] + one[3], other[1] + other[3]) - max(one[1], other[1])
    shared = max(width, 0) * max(height, 0)
    return shared / (one[2] * one[3] + other[2] * other[3] - shared)


def _look(image, mask):
    cutout = Image.new("RGBA", image.size)
    cutout.paste(image.convert("RGBA"), mask=mask)
    bands = [np.asarray(band.resize(_THUMB, Image.Resampling.BOX)) for band in cutout.split()]
    return np.concatenate(bands, axis=None).astype(np.float32)


@cache
def _templates():
    names, looks = [], []
    for kind, drawing in DRAWINGS.items():
        for colour in drawing.colours:
            for mirrored in (False, True):
                image = sprite(kind, colour, 96, mirrored)
                names.append((kind, colour))
                looks.append(_look(image.convert("RGB"), image.getchannel("A")))
    return names, np.stack(looks)
