"""Backgrounds. They are pale and have no outlines, so nothing in them passes for an object."""

import colorsys
import math
from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image, ImageDraw

from avdialog.synth.dice import Dice

_Colour = tuple[int, int, int]
_OVERSAMPLING = 2


@dataclass(frozen=True)
class Backdrop:
    """A background in one of `STYLES`. `variant` seeds its colours and proportions."""

    style: str = "plain"
    variant: int = 0

    def paint(self, width: int, height: int) -> Image.Image:
        dice = Dice("backdrop", self.style, self.variant)
        hue = dice.uniform(0, 1)
        size = (width * _OVERSAMPLING, height * _OVERSAMPLING)
        image = Image.new("RGB", size, _tint(hue, dice.uniform(0.86, 0.94)))
        _PAINTERS[self.style](ImageDraw.Draw(image), *size, hue, dice)
        return image.reduce(_OVERSAMPLING)


def _tint(hue: float, lightness: float, saturation: float = 0.45) -> _Colour:
    red, green, blue = colorsys.hls_to_rgb(hue % 1, lightness, saturation)
    return round(255 * red), round(255 * green), round(255 * blue)


def _plain(pen: ImageDraw.ImageDraw, width: int, height: int, hue: float, dice: Dice) -> None:
    pass


def _hills(pen: ImageDraw.ImageDraw, width: int, height: int, hue: float, dice: Dice) -> None:
    sky, land = dice.pick((0.56, 0.6, 0.06, 0.52)), dice.pick((0.26, 0.32, 0.12, 0.2))
    for y in range(0, height // 2, 4):
        pen.rectangle((0, y, width, y + 4), _tint(sky, 0.82 + 0.3 * y / height, 0.7))
    for layer in range(3):
        level, swell = height * (0.2 + 0.22 * layer), height * dice.uniform(0.03, 0.08)
        waves, phase = dice.uniform(4, 9), dice.uniform(0, math.tau)
        ridge = [
            (width * n / 60, level + swell * math.sin(phase + waves * n / 60)) for n in range(61)
        ]
        pen.polygon([*ridge, (width, height), (0, height)], _tint(land, 0.82 - 0.05 * layer))


def _room(pen: ImageDraw.ImageDraw, width: int, height: int, hue: float, dice: Dice) -> None:
    floor, wood = height * dice.uniform(0.25, 0.5), dice.uniform(0.07, 0.11)
    pen.rectangle((0, floor, width, height), _tint(wood, 0.78))
    for board in range(-10, 11):
        far, near = width * (0.5 + board / 14), width * (0.5 + board / 7)
        pen.line((far, floor, near, height), _tint(wood, 0.7, 0.35), 3)
    pen.rectangle((0, floor - 16, width, floor), _tint(hue, 0.97))


def _stripes(pen: ImageDraw.ImageDraw, width: int, height: int, hue: float, dice: Dice) -> None:
    gap, lean = dice.integer(70, 150), dice.pick((-0.6, 0, 0.6)) * height
    for x in range(-height, width + height, gap):
        corners = [(x, 0), (x + gap / 2, 0), (x + gap / 2 + lean, height), (x + lean, height)]
        pen.polygon(corners, _tint(hue, 0.81))


def _tiles(pen: ImageDraw.ImageDraw, width: int, height: int, hue: float, dice: Dice) -> None:
    side = dice.integer(60, 130)
    for row, y in enumerate(range(0, height, side)):
        for x in range(side * (row % 2), width, 2 * side):
            pen.rectangle((x, y, x + side - 1, y + side - 1), _tint(hue + 0.04, 0.81))


def _bricks(pen: ImageDraw.ImageDraw, width: int, height: int, hue: float, dice: Dice) -> None:
    course, clay = dice.integer(44, 70), dice.uniform(0.02, 0.12)
    pen.rectangle((0, 0, width, height), _tint(clay, 0.93, 0.2))
    for row, y in enumerate(range(0, height, course)):
        for x in range(-course * (row % 2), width, 2 * course):
            shade = _tint(clay, dice.uniform(0.78, 0.86))
            pen.rectangle((x, y, x + 2 * course - 6, y + course - 6), shade)


_PAINTERS: dict[str, Callable[[ImageDraw.ImageDraw, int, int, float, Dice], None]] = {
    "plain": _plain,
    "hills": _hills,
    "room": _room,
    "stripes": _stripes,
    "tiles": _tiles,
    "bricks": _bricks,
}
STYLES = tuple(_PAINTERS)
