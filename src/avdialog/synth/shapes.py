"""The vector shapes that drawings are made of. The y axis points down."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

Point = tuple[float, float]

INK = "#1c1a22"
OUTLINE = 2.6  # for a drawing about 100 units across
# Paints that stand for the colour variant and its two shades.
MAIN, DARK, LIGHT = "main", "dark", "light"

_CURVE_STEPS = 14


@dataclass(frozen=True)
class Shape:
    """A filled polygon, a stroke with round ends and joins along its points, or both."""

    points: tuple[Point, ...]
    fill: str | None = None
    width: float = OUTLINE
    stroke: str = INK


@dataclass(frozen=True)
class Drawing:
    """Shapes from back to front, and the names of the colours that it may be painted in."""

    shapes: tuple[Shape, ...]
    colours: tuple[str, ...]
    mirrors: bool = True

    def extent(self) -> tuple[float, float, float, float]:
        """Return left, top, right and bottom from geometry alone, so no renderer moves a label."""
        marks = [(x, y, shape.width / 2) for shape in self.shapes for x, y in shape.points]
        return (
            min(x - reach for x, _, reach in marks),
            min(y - reach for _, y, reach in marks),
            max(x + reach for x, _, reach in marks),
            max(y + reach for _, y, reach in marks),
        )


def area(path: str, fill: str, width: float = OUTLINE) -> Shape:
    """Make a closed shape from an SVG path of absolute M, L, Q and C commands."""
    points = _trace(path)
    return Shape((*points, points[0]), fill, width)


def line(path: str, width: float = OUTLINE, stroke: str = INK) -> Shape:
    return Shape(_trace(path), None, width, stroke)


def rod(path: str, width: float, fill: str) -> tuple[Shape, Shape]:
    """Make a thick line with an outline."""
    return line(path, width + 2 * OUTLINE), line(path, width, fill)


def oval(x: float, y: float, rx: float, ry: float, fill: str, width: float = OUTLINE) -> Shape:
    return Shape(tuple(around(x, y, rx, ry, step * 7.5) for step in range(49)), fill, width)


def disc(x: float, y: float, radius: float, fill: str, width: float = OUTLINE) -> Shape:
    return oval(x, y, radius, radius, fill, width)


def slab(
    box: tuple[float, float, float, float], radius: float, fill: str, width: float = OUTLINE
) -> Shape:
    """Make a rectangle with round corners; `box` is left, top, right and bottom."""
    left, top, right, bottom = box[0] + radius, box[1] + radius, box[2] - radius, box[3] - radius
    corners = ((right, bottom), (left, bottom), (left, top), (right, top))
    points = [
        around(x, y, radius, radius, 90 * quarter + 15 * step)
        for quarter, (x, y) in enumerate(corners)
        for step in range(7)
    ]
    return Shape((*points, points[0]), fill, width)


def around(x: float, y: float, rx: float, ry: float, degrees: float) -> Point:
    """Return the point of an ellipse at an angle, clockwise from three o'clock."""
    cos, sin = _direction(degrees)
    return x + rx * cos, y + ry * sin


def turned(shapes: Iterable[Shape], degrees: float) -> tuple[Shape, ...]:
    """Rotate shapes clockwise about the origin."""
    cos, sin = _direction(degrees)
    return tuple(
        replace(s, points=tuple((x * cos - y * sin, x * sin + y * cos) for x, y in s.points))
        for s in shapes
    )


def _direction(degrees: float) -> Point:
    # Rounded, since the last bit of a sine differs between C libraries and boxes come from it.
    angle = math.radians(degrees)
    return round(math.cos(angle), 6), round(math.sin(angle), 6)


def _trace(path: str) -> tuple[Point, ...]:
    points: list[Point] = []
    for command, arguments in re.findall(r"([MLQC])([^MLQC]+)", path):
        numbers = [float(number) for number in arguments.split()]
        given = list(zip(numbers[::2], numbers[1::2], strict=True))
        if command in "ML":
            points += given
        else:
            controls = [points[-1], *given]
            points += [_bezier(controls, n / _CURVE_STEPS) for n in range(1, _CURVE_STEPS + 1)]
    return tuple(points)


def _bezier(controls: list[Point], t: float) -> Point:
    while len(controls) > 1:
        controls = [(a + (c - a) * t, b + (d - b) * t) for (a, b), (c, d) in pairwise(controls)]
    return controls[0]
