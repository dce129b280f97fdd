"""Rendering of frames: drawn scenes, plain coloured shapes, and collages of cached pieces."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from avdialog.synth.drawings import (
    COLOURS,
    INK,
    MAIN,
    OVERSAMPLING,
    Drawing,
    Shape,
    area,
    disc,
    ellipse_point,
    paint_shapes,
    rotate_shapes,
    slab,
    sprite,
)
from avdialog.synth.scene import FPS, HEIGHT, WIDTH, Backdrop, Figure, Scene

PAINTS = {**COLOURS, "black": INK}

_STAR = [ellipse_point(0, 4, *(22 if n % 2 else 52,) * 2, 36 * n - 90) for n in range(10)]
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

_RIM = 1  # pixels of a darker shade, without which yellow fades into a pale backdrop

#: Gives shapes, in pixels about the piece's place, or an RGBA picture to be centred on it.
Maker = Callable[..., tuple[Shape, ...] | Image.Image]


def render_still(scene: Scene, time: float = 0.0) -> Image.Image:
    """Render the scene at one time."""
    return next(render_frames(scene, [time]))


def render_frames(scene: Scene, times: Iterable[float] | None = None) -> Iterator[Image.Image]:
    """Render the scene at each of `times`, or else every frame of its video."""
    if times is None:
        times = (number / FPS for number in range(round(scene.duration * FPS)))
    backdrop = scene.backdrop.paint(WIDTH, HEIGHT)
    for time in times:
        frame = backdrop.copy()
        for figure in scene.figures:
            if box := figure.box(time):
                size = max(box.width, box.height)
                image = sprite(figure.kind, figure.colour, size, figure.mirrored)
                frame.paste(image, (box.x, box.y), image)
        yield frame


@dataclass(frozen=True)
class PlainShape(Figure):
    """A plain coloured shape: a figure whose kind is in `FORMS` and whose colour is in `PAINTS`.

    `angle` turns it clockwise, in degrees. What a turn takes out of its box is cut off, so turn
    only lines and circles by less than a right angle.
    """

    angle: float = 0.0

    def extent(self, size: int) -> tuple[int, int]:
        """Return the width and height of the square that holds the shape.

        >>> from avdialog.synth.scene import Pose
        >>> tuple(PlainShape("circle", "red", (Pose(0, 50, 50, 20), Pose(2, 90, 50, 40))).box(1))
        (55, 35, 30, 30)
        """
        side = max(size, 1)
        return side, side


def render_shapes(
    backdrop: Backdrop, marks: Sequence[PlainShape], times: Iterable[float]
) -> Iterator[Image.Image]:
    """Yield an image at each of `times`. Later shapes are drawn over earlier ones."""
    ground = backdrop.paint(WIDTH, HEIGHT)
    for time in times:
        picture = ground.copy()
        for mark in marks:
            if box := mark.box(time):
                image = shape_image(mark.kind, mark.colour, box.width, mark.angle)
                picture.paste(image, (box.x, box.y), image)
        yield picture


@lru_cache(maxsize=64)
def shape_image(form: str, colour: str, size: int, angle: float = 0.0) -> Image.Image:
    """Return an RGBA image of one shape. It is cached: do not change it."""
    side, rim = size * OVERSAMPLING, _RIM * OVERSAMPLING
    (shape,) = rotate_shapes([_FORMS[form]], angle)
    scale = (side - rim) / 100
    points = [(side / 2 + x * scale, side / 2 + y * scale) for x, y in shape.points]
    fill = ImageColor.getrgb(PAINTS[colour])
    image = Image.new("RGBA", (side, side))
    pen = ImageDraw.Draw(image)
    pen.polygon(points, fill)
    pen.line(points, tuple(round(0.75 * channel) for channel in fill), rim)
    return image.reduce(OVERSAMPLING)


class CollagePiece(NamedTuple):
    """The drawing `make(*arguments)` at a position. It is not drawn until a frame needs it."""

    x: float
    y: float
    make: Maker
    arguments: tuple[Hashable, ...] = ()


def text_image(text: str, size: int, ink: str = INK) -> Image.Image:
    """Draw `text` centred on a transparent image."""
    font = ImageFont.load_default(size)
    width, height = math.ceil(font.getlength(text)) + 4, 2 * size
    image = Image.new("RGBA", (width, height))
    ImageDraw.Draw(image).text((width / 2, height / 2), text, ink, font, anchor="mm")
    return image


def render_collages(
    ground: Image.Image, frames: Iterable[tuple[CollagePiece, ...]]
) -> Iterator[NDArray[np.uint8]]:
    """Yield each frame's RGB pixels, pasting pieces back to front.

    An unchanged frame is the same array.
    """
    drawn, pixels = None, np.asarray(ground)
    for pieces in frames:
        if pieces != drawn:
            picture = ground.copy()
            for x, y, make, arguments in pieces:
                image, left, top = _render_piece(make, arguments)
                picture.paste(image, (round(x) + left, round(y) + top), image)
            # Laid out channel by channel, as the encoder wants each of its repeats.
            drawn, pixels = pieces, np.stack([*map(np.asarray, picture.split())]).transpose(1, 2, 0)
        yield pixels


@lru_cache(maxsize=512)
def _render_piece(make: Maker, arguments: tuple[Hashable, ...]) -> tuple[Image.Image, int, int]:
    drawn = make(*arguments)
    if isinstance(drawn, Image.Image):
        return drawn, -(drawn.width // 2), -(drawn.height // 2)
    left, top, right, bottom = map(math.floor, Drawing(drawn, ()).extent())
    size = (right + 1 - left) * OVERSAMPLING, (bottom + 1 - top) * OVERSAMPLING
    return paint_shapes(drawn, size, (left, top), (OVERSAMPLING, OVERSAMPLING), {}), left, top
