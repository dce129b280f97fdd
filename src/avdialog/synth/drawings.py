"""Vector drawings of the sound sources and silent props, and their rendering as sprites.

The y axis points down.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise

from PIL import Image, ImageColor, ImageDraw

Point = tuple[float, float]

INK = "#1c1a22"
OUTLINE = 2.6  # for a drawing about 100 units across
# Paints that stand for the colour variant and its two shades.
MAIN, DARK, LIGHT = "main", "dark", "light"

_CURVE_STEPS = 14

COLOURS = {
    "red": "#e23b35",
    "orange": "#f58a1f",
    "yellow": "#f7cb2d",
    "green": "#3aa84c",
    "blue": "#2f7de1",
    "purple": "#9552cc",
}
_ANY = tuple(COLOURS)
_WHITE, _STEEL, _GLASS, _TYRE = "#ffffff", "#cfd4da", "#bfe6fa", "#33333a"
_WOOD, _BARK, _LEAF, _SKIN = "#ecc48a", "#7a4a26", "#3f9b42", "#e9b48a"
_RED, _AMBER = COLOURS["red"], "#ffc233"

_MASTER_SIZE = 224
# Pillow draws hard edges, so a master is drawn this many times larger and averaged down.
OVERSAMPLING = 4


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
    return Shape(tuple(ellipse_point(x, y, rx, ry, step * 7.5) for step in range(49)), fill, width)


def disc(x: float, y: float, radius: float, fill: str, width: float = OUTLINE) -> Shape:
    return oval(x, y, radius, radius, fill, width)


def slab(
    box: tuple[float, float, float, float], radius: float, fill: str, width: float = OUTLINE
) -> Shape:
    """Make a rectangle with round corners; `box` is left, top, right and bottom."""
    left, top, right, bottom = box[0] + radius, box[1] + radius, box[2] - radius, box[3] - radius
    corners = ((right, bottom), (left, bottom), (left, top), (right, top))
    points = [
        ellipse_point(x, y, radius, radius, 90 * quarter + 15 * step)
        for quarter, (x, y) in enumerate(corners)
        for step in range(7)
    ]
    return Shape((*points, points[0]), fill, width)


def ellipse_point(x: float, y: float, rx: float, ry: float, degrees: float) -> Point:
    """Return the point of an ellipse at an angle, clockwise from three o'clock."""
    cos, sin = _direction(degrees)
    return x + rx * cos, y + ry * sin


def rotate_shapes(shapes: Iterable[Shape], degrees: float) -> tuple[Shape, ...]:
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


def _wheel(x: float, y: float) -> tuple[Shape, ...]:
    return disc(x, y, 10.5, _TYRE), disc(x, y, 4.8, _STEEL, 0)


def _ambulance() -> Drawing:
    shapes = (
        area("M51 14 L52 6 Q53 2 58 2 Q63 2 64 6 L65 14", "#2f8cff"),
        area("M8 14 L9 9 Q10 6 13 6 Q16 6 17 9 L18 14", _RED),
        area("M6 13 L70 13 Q75 13 78 18 L88 36 L97 39 Q102 41 102 46 L102 63 L2 63 L2 17", _WHITE),
        slab((3.3, 46, 100.7, 52), 0, MAIN, 0),
        area("M65 20 L73 20 L82 36 L65 36", _GLASS, 2),
        line("M59 19 L59 62", 1.4),
        slab((26, 18, 35, 43), 0, _RED, 0),
        slab((18, 26, 43, 35), 0, _RED, 0),
        slab((95, 42, 102, 48), 2, _AMBER, 1.6),
        slab((0, 57, 104, 64), 2, _STEEL),
        *_wheel(24, 64),
        *_wheel(81, 64),
    )
    return Drawing(shapes, ("red", "orange", "green", "blue"))


def _bell() -> Drawing:
    shapes = (
        *rod("M43 14 C39 -2 61 -2 57 14", 3, DARK),
        disc(50, 86, 9.5, DARK),
        area(
            "M50 12 C30 12 25 28 24 45 C23 62 18 68 10 75 L90 75 C82 68 77 62 76 45 "
            "C75 28 70 12 50 12",
            MAIN,
        ),
        line("M22 63 Q50 58 78 63", 2.4, DARK),
        slab((6, 73, 94, 84), 5.5, MAIN),
        line("M42 22 C35 26 33 36 32.5 49", 4.5, LIGHT),
    )
    return Drawing(shapes, ("yellow", "orange", "red", "blue"))


def _bird() -> Drawing:
    shapes = (
        line("M46 68 L44 86 L37 88 L44 86 L52 88", 3),
        line("M59 66 L60 86 L54 88 L60 86 L68 88", 3),
        area("M30 44 L0 27 L3 38 L-2 43 L27 60", DARK),
        area("M85 17 L102 24 L85 30", _AMBER),
        area(
            "M20 46 C36 44 48 36 52 22 C56 2 86 2 88 22 C90 36 87 48 80 58 C68 78 30 78 20 46", MAIN
        ),
        area("M85 36 C84 56 68 71 48 70 C66 62 68 42 85 36", LIGHT, 0),
        area("M27 50 C40 46 50 34 61 38 C72 46 60 66 27 50", DARK, 2),
        disc(75, 20, 4.6, _WHITE, 0),
        disc(76, 20, 2.8, INK, 0),
    )
    return Drawing(shapes, _ANY)


def _car() -> Drawing:
    shapes = (
        area(
            "M2 48 L2 35 Q2 27 10 26 L17 25 L27 8 Q30 3 37 3 L60 3 Q66 3 70 8 L81 24 L95 27 "
            "Q104 29 104 37 L104 48",
            MAIN,
        ),
        area("M25 25 L33 10 L46 10 L46 25", _GLASS, 2),
        area("M52 25 L52 10 L64 10 L74 25", _GLASS, 2),
        line("M49 27 L49 47", 1.4),
        line("M54 31 L60 31", 2),
        line("M37 31 L43 31", 2),
        oval(99, 34, 3.6, 3, "#fff3b0", 1.6),
        slab((2, 31, 8, 37), 1.5, _AMBER, 1.6),
        slab((0, 43, 106, 49), 3, _STEEL),
        *_wheel(25, 48),
        *_wheel(81, 48),
    )
    return Drawing(shapes, _ANY)


def _clock() -> Drawing:
    glow = "#ff5147"
    shapes = (
        slab((14, 56, 28, 68), 3, _TYRE),
        slab((72, 56, 86, 68), 3, _TYRE),
        slab((34, 2, 66, 14), 3.5, _STEEL),
        slab((15, 5, 27, 14), 2.5, _STEEL),
        slab((73, 5, 85, 14), 2.5, _STEEL),
        slab((0, 10, 100, 62), 12, MAIN),
        slab((8, 18, 92, 54), 6, "#22222a", 1.6),
        line("M16 25 L30 25 L30 47", 3.8, glow),
        disc(40, 31, 2.4, glow, 0),
        disc(40, 41, 2.4, glow, 0),
        line("M49 25 L62 25 L62 36 L51 36 L62 36 L62 47 L49 47", 3.8, glow),
        line("M71 25 L84 25 L84 47 L71 47 L71 25", 3.8, glow),
    )
    return Drawing(shapes, _ANY, mirrors=False)


def _drum() -> Drawing:
    shapes = (
        area("M6 40 L6 80 C6 102 94 102 94 80 L94 40", MAIN),
        line("M8 52 L19 85 L34 61 L50 90 L66 61 L81 85 L92 52", 2.6, _WHITE),
        area("M5 74 C5 95 95 95 95 74 L95 82 C95 104 5 104 5 82", _STEEL),
        area("M5 39 L5 46 C5 68 95 68 95 46 L95 39", _STEEL),
        oval(50, 39, 45, 15, "#fff6e0"),
        *rod("M8 5 L40 35", 3.2, _WOOD),
        disc(41, 36, 4.6, _WOOD),
        *rod("M92 5 L60 35", 3.2, _WOOD),
        disc(59, 36, 4.6, _WOOD),
    )
    return Drawing(shapes, _ANY)


def _guitar() -> Drawing:
    upright = (
        *(line(f"M-10 {y} L10 {y}", 3) for y in (-21, -16, -11)),
        area(
            "M0 34 C14 34 22 39 21 50 C20 58 16 60 18 66 C32 82 30 106 0 106 "
            "C-30 106 -32 82 -18 66 C-16 60 -20 58 -21 50 C-22 39 -14 34 0 34",
            MAIN,
        ),
        slab((-4.5, -8, 4.5, 54), 0, _BARK, 2.2),
        slab((-6.5, -25, 6.5, -6), 2.5, _WOOD),
        *(line(f"M-3.5 {y} L3.5 {y}", 0.9, _WOOD) for y in range(2, 50, 8)),
        disc(0, 61, 10.5, LIGHT, 0),
        disc(0, 61, 8, INK, 0),
        slab((-11, 84, 11, 90), 1.5, _BARK, 1.6),
        *(line(f"M{x} -8 L{x} 86", 0.8, _WHITE) for x in (-2.4, 0, 2.4)),
    )
    return Drawing(rotate_shapes(upright, 38), ("orange", "red", "yellow", "blue", "green"))


def _person() -> Drawing:
    """Draw a person who is not plainly a man or a woman, since the voice may be either."""
    trousers, hair = "#3d4a6b", "#5a3620"
    shapes = (
        area("M33 31 Q29 27 31 17 C33 -4 67 -4 69 17 Q71 27 67 31", hair),
        *rod("M43 66 L42 94", 8, trousers),
        *rod("M57 66 L58 94", 8, trousers),
        oval(39, 98, 8, 4, _BARK),
        oval(61, 98, 8, 4, _BARK),
        *rod("M37 41 L27 53 L25 63", 6, MAIN),
        *rod("M63 41 L75 44 L81 31", 6, MAIN),
        disc(24.5, 67, 4.6, _SKIN),
        disc(82.5, 26, 5, _SKIN),
        area("M35 70 L35 43 Q35 35 44 35 L56 35 Q65 35 65 43 L65 70", MAIN),
        disc(50, 20, 16, _SKIN),
        area("M32 20 C32 -2.5 68 -2.5 68 20 Q61 17 57 10 Q46 17 32 20", hair, 0),
        disc(44, 21, 1.9, INK, 0),
        disc(56, 21, 1.9, INK, 0),
        line("M44.5 27.5 Q50 32.5 55.5 27.5", 1.7),
    )
    return Drawing(shapes, _ANY)


def _telephone() -> Drawing:
    shapes = (
        slab((34, 16, 42, 34), 1, DARK),
        slab((58, 16, 66, 34), 1, DARK),
        area("M36 29 L64 29 C72 42 88 52 88 70 L88 77 L12 77 L12 70 C12 52 28 42 36 29", MAIN),
        slab((9, 74, 91, 82), 3, DARK),
        area(
            "M2 26 C2 8 26 3 50 3 C74 3 98 8 98 26 L98 31 Q86 37 74 31 L73 19 Q50 14 27 19 "
            "L26 31 Q14 37 2 31",
            MAIN,
        ),
        line("M16 15 Q30 8 50 8.5", 2.6, LIGHT),
        disc(50, 53, 18, _WHITE),
        *(disc(*ellipse_point(50, 53, 11.8, 11.8, 85 + 37 * n), 2.7, INK, 0) for n in range(9)),
        disc(50, 53, 5, MAIN, 1.4),
    )
    return Drawing(shapes, _ANY)


def _apple() -> Drawing:
    shapes = (
        *rod("M50 30 Q50 14 43 5", 2.5, _BARK),
        area("M51 19 Q58 0 79 4 Q74 24 51 19", _LEAF),
        area(
            "M50 29 C28 14 5 28 8 56 C11 82 30 102 50 93 C70 102 89 82 92 56 C95 28 72 14 50 29",
            MAIN,
        ),
        line("M30 36 Q19 42 20 56", 5, LIGHT),
    )
    return Drawing(shapes, ("red", "green"))


def _cup() -> Drawing:
    shapes = (
        oval(46, 68, 48, 10, _WHITE),
        *rod("M78 22 C106 16 104 50 70 52", 5, MAIN),
        area("M8 12 C8 48 18 68 45 68 C72 68 82 48 82 12", MAIN),
        oval(45, 12, 37, 10, _WHITE),
        oval(45, 13.5, 30, 6, _BARK, 0),
        line("M19 30 Q21 46 30 55", 4, LIGHT),
    )
    return Drawing(shapes, _ANY)


def _flower() -> Drawing:
    shapes = (
        *rod("M50 50 L50 102", 3, _LEAF),
        area("M51 92 Q56 68 80 70 Q76 92 51 92", _LEAF),
        area("M49 88 Q44 66 22 67 Q25 87 49 88", _LEAF),
        *(disc(*ellipse_point(50, 31, 19, 19, 60 * n), 11.5, MAIN) for n in range(6)),
        disc(50, 31, 11.5, _AMBER),
    )
    return Drawing(shapes, ("red", "blue", "purple"))


def _tree() -> Drawing:
    shapes = (
        area("M43 58 L42 90 Q41 97 34 100 L66 100 Q59 97 58 90 L57 58", _BARK),
        area(
            "M22 62 C2 62 0 36 18 32 C12 14 30 6 38 12 C44 -2 66 0 69 14 C84 10 92 26 85 35 "
            "C102 44 94 66 77 62 C72 74 56 73 50 67 C42 75 26 73 22 62",
            MAIN,
        ),
        line("M26 44 Q31 52 40 48", 2.4, DARK),
        line("M58 48 Q67 52 72 43", 2.4, DARK),
        line("M42 27 Q50 34 58 27", 2.4, DARK),
    )
    return Drawing(shapes, ("green", "orange"))


def _umbrella() -> Drawing:
    shapes = (
        line("M50 0 L50 10", 4),
        *rod("M50 44 L50 88 C50 101 33 101 33 89", 2.6, _BARK),
        area("M2 52 C4 -7 96 -7 98 52 Q82 40 67 52 Q50 40 33 52 Q18 40 2 52", MAIN),
        area("M50 8 Q33 22 33 52 Q50 40 67 52 Q67 22 50 8", LIGHT, 2),
    )
    return Drawing(shapes, _ANY)


_SOURCES = {
    "ambulance": _ambulance(),
    "bell": _bell(),
    "bird": _bird(),
    "car": _car(),
    "clock": _clock(),
    "drum": _drum(),
    "guitar": _guitar(),
    "person": _person(),
    "telephone": _telephone(),
}
_PROPS = {
    "apple": _apple(),
    "cup": _cup(),
    "flower": _flower(),
    "tree": _tree(),
    "umbrella": _umbrella(),
}
SOURCES = tuple(_SOURCES)
PROPS = tuple(_PROPS)
DRAWINGS = _SOURCES | _PROPS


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
    return paint_shapes(shapes, (width, height), (left, top), (across, down), paints)


def paint_shapes(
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
