"""The description of a scene: its backdrop, what is seen where, and what is heard when.

Labels are read from it, never from rendered media. Figures and sounds are separate lists, so a
thing can be seen and not heard or the reverse, and no picture shows what is sounding.
"""

import colorsys
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from PIL import Image, ImageDraw

from avdialog.synth.drawings import sprite_size
from avdialog.synth.rng import StableRandom

_Colour = tuple[int, int, int]
_Pen = ImageDraw.ImageDraw
_OVERSAMPLING = 2

WIDTH, HEIGHT = 448, 336
FPS = 10
RATE = 16_000

# Pitch ratios about five semitones apart, which a listener hears as three different sources.
LOW, MIDDLE, HIGH = REGISTERS = (0.75, 1.0, 1.33)


@dataclass(frozen=True)
class Backdrop:
    """A background in one of `STYLES`. `variant` seeds its colours and proportions.

    It is pale and has no outlines, so nothing in it passes for an object.
    """

    style: str = "plain"
    variant: int = 0

    def paint(self, width: int, height: int) -> Image.Image:
        rng = StableRandom("backdrop", self.style, self.variant)
        hue = rng.uniform(0, 1)
        size = (width * _OVERSAMPLING, height * _OVERSAMPLING)
        image = Image.new("RGB", size, _tint(hue, rng.uniform(0.86, 0.94)))
        _PAINTERS[self.style](ImageDraw.Draw(image), *size, hue, rng)
        return image.reduce(_OVERSAMPLING)


def _tint(hue: float, lightness: float, saturation: float = 0.45) -> _Colour:
    red, green, blue = colorsys.hls_to_rgb(hue % 1, lightness, saturation)
    return round(255 * red), round(255 * green), round(255 * blue)


def _plain(pen: _Pen, width: int, height: int, hue: float, rng: StableRandom) -> None:
    pass


def _hills(pen: _Pen, width: int, height: int, hue: float, rng: StableRandom) -> None:
    sky, land = rng.pick((0.56, 0.6, 0.06, 0.52)), rng.pick((0.26, 0.32, 0.12, 0.2))
    for y in range(0, height // 2, 4):
        pen.rectangle((0, y, width, y + 4), _tint(sky, 0.82 + 0.3 * y / height, 0.7))
    for layer in range(3):
        level, swell = height * (0.2 + 0.22 * layer), height * rng.uniform(0.03, 0.08)
        waves, phase = rng.uniform(4, 9), rng.uniform(0, math.tau)
        ridge = [
            (width * n / 60, level + swell * math.sin(phase + waves * n / 60)) for n in range(61)
        ]
        pen.polygon([*ridge, (width, height), (0, height)], _tint(land, 0.82 - 0.05 * layer))


def _room(pen: _Pen, width: int, height: int, hue: float, rng: StableRandom) -> None:
    floor, wood = height * rng.uniform(0.25, 0.5), rng.uniform(0.07, 0.11)
    pen.rectangle((0, floor, width, height), _tint(wood, 0.78))
    for board in range(-10, 11):
        far, near = width * (0.5 + board / 14), width * (0.5 + board / 7)
        pen.line((far, floor, near, height), _tint(wood, 0.7, 0.35), 3)
    pen.rectangle((0, floor - 16, width, floor), _tint(hue, 0.97))


def _stripes(pen: _Pen, width: int, height: int, hue: float, rng: StableRandom) -> None:
    gap, lean = rng.integer(70, 150), rng.pick((-0.6, 0, 0.6)) * height
    for x in range(-height, width + height, gap):
        corners = [(x, 0), (x + gap / 2, 0), (x + gap / 2 + lean, height), (x + lean, height)]
        pen.polygon(corners, _tint(hue, 0.81))


def _tiles(pen: _Pen, width: int, height: int, hue: float, rng: StableRandom) -> None:
    side = rng.integer(60, 130)
    for row, y in enumerate(range(0, height, side)):
        for x in range(side * (row % 2), width, 2 * side):
            pen.rectangle((x, y, x + side - 1, y + side - 1), _tint(hue + 0.04, 0.81))


def _bricks(pen: _Pen, width: int, height: int, hue: float, rng: StableRandom) -> None:
    course, clay = rng.integer(44, 70), rng.uniform(0.02, 0.12)
    pen.rectangle((0, 0, width, height), _tint(clay, 0.93, 0.2))
    for row, y in enumerate(range(0, height, course)):
        for x in range(-course * (row % 2), width, 2 * course):
            shade = _tint(clay, rng.uniform(0.78, 0.86))
            pen.rectangle((x, y, x + 2 * course - 6, y + course - 6), shade)


_PAINTERS: dict[str, Callable[[_Pen, int, int, float, StableRandom], None]] = {
    "plain": _plain,
    "hills": _hills,
    "room": _room,
    "stripes": _stripes,
    "tiles": _tiles,
    "bricks": _bricks,
}
STYLES = tuple(_PAINTERS)


class PixelBox(NamedTuple):
    """A rectangle in pixels, from the top left corner."""

    x: int
    y: int
    width: int
    height: int


class TimeSpan(NamedTuple):
    """A time span in seconds, which includes its start and not its end."""

    start: float
    end: float


class Pose(NamedTuple):
    """A figure's centre and longer side, in pixels, at a time."""

    time: float
    x: float
    y: float
    size: float


@dataclass(frozen=True)
class Figure:
    """A visible object. It glides between its poses, during `shown` or else all the time."""

    kind: str
    colour: str
    poses: tuple[Pose, ...]
    mirrored: bool = False
    shown: tuple[TimeSpan, ...] | None = None

    def pose(self, time: float) -> Pose:
        """Interpolate the figure's pose at `time`."""
        if time <= self.poses[0].time:
            return self.poses[0]._replace(time=time)
        for before, after in pairwise(self.poses):
            if time < after.time:
                share = (time - before.time) / (after.time - before.time)
                return Pose(*(a + (b - a) * share for a, b in zip(before, after, strict=True)))
        return self.poses[-1]._replace(time=time)

    def box(self, time: float = 0.0) -> PixelBox | None:
        """Return the exact box of the figure's pixels, or None while it is not shown."""
        if self.shown is not None and not any(a <= time < b for a, b in self.shown):
            return None
        _, x, y, size = self.pose(time)
        width, height = self.extent(round(size))
        return PixelBox(round(x - width / 2), round(y - height / 2), width, height)

    def extent(self, size: int) -> tuple[int, int]:
        return sprite_size(self.kind, size)


@dataclass(frozen=True)
class SoundEvent:
    """One sound from a source, which fills its span.

    `pitch` is a ratio to the kind's own. A person says stock phrases, chosen by `take`.
    """

    kind: str
    span: TimeSpan
    pitch: float = MIDDLE
    gain: float = 1.0
    take: int = 0


@dataclass(frozen=True)
class Noise:
    """Steady background noise. `gain` is on a sound event's scale, and `variant` seeds it."""

    gain: float = 0.0
    variant: int = 0


@dataclass(frozen=True)
class Scene:
    """A picture or clip to render. Later figures cover earlier ones. A still needs no duration."""

    backdrop: Backdrop = field(default_factory=Backdrop)
    figures: tuple[Figure, ...] = ()
    calls: tuple[SoundEvent, ...] = ()
    duration: float = 0.0
    noise: Noise = field(default_factory=Noise)
