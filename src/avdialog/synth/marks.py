"""Plain coloured shapes that appear, move, grow and vanish, and pictures of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from PIL import Image, ImageColor, ImageDraw

from avdialog.synth.backdrops import Backdrop
from avdialog.synth.drawings import COLOURS
from avdialog.synth.scene import HEIGHT, WIDTH, Figure
from avdialog.synth.shapes import INK, MAIN, area, around, disc, slab, turned

PAINTS = {**COLOURS, "black": INK}

_STAR = [around(0, 4, *(22 if n % 2 else 52,) * 2, 36 * n - 90) for n in range(10)]
# Each lies about the origin, within a square of 100 units.
_FORMS = {
    "circle": disc(0, 0, 50, MAIN),
    "square": slab((-50, -50, 50, 50), 0, MAIN),
    "triangle": area("M0 -45 L50 45 L-50 45", MAIN),
    "line": slab((-49, -7, 49, 7), 0, MAIN),
    "star": area("M" + " L".join(f"{x:.2f} {y:.2f}" for x, y in _STAR), MAIN),
    "cross": area(
        "M-13 -50 L13 -50 L13 -13 L50 -13 L50 13 L13 13 L13 50 L-13 50 L-13 13 L-50 13 L-50 -13 "
        "L-13 -13",
        MAIN,
    ),
    "heart": area("M0 46 C-92 -14 -32 -74 0 -24 C32 -74 92 -14 0 46", MAIN),
}
FORMS = tuple(_FORMS)

_OVERSAMPLING = 4
_RIM = 1  # pixels of a darker shade, without which yellow fades into a pale backdrop


@dataclass(frozen=True)
class Mark(Figure):
    """A plain coloured shape: a figure whose kind is in `FORMS` and whose colour is in `PAINTS`.

    `angle` turns it clockwise, in degrees. What a turn takes out of its box is cut off, so turn
    only lines and circles by less than a right angle.
    """

    angle: float = 0.0

    def extent(self, size: int) -> tuple[int, int]:
        """Return the width and height of the square that holds the shape.

        >>> from avdialog.synth.scene import Pose
        >>> tuple(Mark("circle", "red", (Pose(0, 50, 50, 20), Pose(2, 90, 50, 40))).box(1))
        (55, 35, 30, 30)
        """
        side = max(size, 1)
        return side, side


def stamp(form: str, colour: str, size: int) -> Image.Image:
    """Return an upright RGBA image of one shape. It is cached: do not change it."""
    return _draw_shape(form, colour, size, 0.0)


def pictures(
    backdrop: Backdrop, marks: Sequence[Mark], times: Iterable[float]
) -> Iterator[Image.Image]:
    """Yield an image at each of `times`. Later shapes are drawn over earlier ones."""
    ground = backdrop.paint(WIDTH, HEIGHT)
    for time in times:
        picture = ground.copy()
        for mark in marks:
            if box := mark.box(time):
                image = _draw_shape(mark.kind, mark.colour, box.width, mark.angle)
                picture.paste(image, (box.x, box.y), image)
        yield picture


@lru_cache(maxsize=64)
def _draw_shape(form: str, colour: str, size: int, angle: float) -> Image.Image:
    side, rim = size * _OVERSAMPLING, _RIM * _OVERSAMPLING
    (shape,) = turned([_FORMS[form]], angle)
    scale = (side - rim) / 100
    points = [(side / 2 + x * scale, side / 2 + y * scale) for x, y in shape.points]
    fill = ImageColor.getrgb(PAINTS[colour])
    image = Image.new("RGBA", (side, side))
    pen = ImageDraw.Draw(image)
    pen.polygon(points, fill)
    pen.line(points, tuple(round(0.75 * channel) for channel in fill), rim)
    return image.reduce(_OVERSAMPLING)
