"""Drawings as anti-aliased pictures with transparent surroundings."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from PIL import Image, ImageColor, ImageDraw

from avdialog.synth.drawings import COLOURS, DRAWINGS
from avdialog.synth.shapes import DARK, LIGHT, MAIN, Point, Shape

_MASTER_SIZE = 224
# Pillow draws hard edges, so a master is drawn this many times larger and averaged down.
OVERSAMPLING = 4


def sprite_size(kind: str, size: int) -> tuple[int, int]:
    """Return a sprite's width and height in pixels when the longer of the two is `size`.

    >>> sprite_size("car", 100)
    (100, 53)
    """
    left, top, right, bottom = _extent(kind)
    scale = size / max(right - left, bottom - top)
    return max(round((right - left) * scale), 1), max(round((bottom - top) * scale), 1)


@lru_cache(maxsize=64)
def sprite(kind: str, colour: str, size: int, mirrored: bool = False) -> Image.Image:
    """Return an RGBA image that the drawing fills edge to edge. It is cached: do not change it."""
    image = _master(kind, colour).resize(sprite_size(kind, size), Image.Resampling.HAMMING)
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else image


@cache
def _extent(kind: str) -> tuple[float, float, float, float]:
    return DRAWINGS[kind].extent()


@cache
def _master(kind: str, colour: str) -> Image.Image:
    left, top, right, bottom = _extent(kind)
    width, height = (side * OVERSAMPLING for side in sprite_size(kind, _MASTER_SIZE))
    across, down = width / (right - left), height / (bottom - top)
    main = COLOURS[colour]
    paints = {
        MAIN: main,
        DARK: _blend_with_grey(main, 0, 0.28),
        LIGHT: _blend_with_grey(main, 255, 0.6),
    }
    shapes = DRAWINGS[kind].shapes
    return painted(shapes, (width, height), (left, top), (across, down), paints)


def painted(
    shapes: Iterable[Shape],
    size: tuple[int, int],
    corner: Point,
    scale: Point,
    paints: Mapping[str, str],
) -> Image.Image:
    """Rasterise shapes. `size` and `scale` are in pixels before the reduction by `OVERSAMPLING`."""
    (left, top), (across, down) = corner, scale
    image = Image.new("RGBA", size)
    pen = ImageDraw.Draw(image)
    for shape in shapes:
        points = [((x - left) * across, (y - top) * down) for x, y in shape.points]
        if shape.fill:
            pen.polygon(points, paints.get(shape.fill, shape.fill))
        if shape.width:
            stroke, reach = paints.get(shape.stroke, shape.stroke), shape.width * across / 2
            pen.line(points, stroke, round(2 * reach))
            for x, y in points:
                pen.ellipse((x - reach, y - reach, x + reach, y + reach), stroke)
    return image.reduce(OVERSAMPLING)


def _blend_with_grey(colour: str, grey: int, share: float) -> str:
    channels = ImageColor.getrgb(colour)
    return "#" + "".join(f"{round(value + (grey - value) * share):02x}" for value in channels)
