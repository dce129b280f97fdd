"""Pictures pasted together from pieces, each of which is drawn only once."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from avdialog.synth.shapes import INK, Drawing, Shape
from avdialog.synth.sprites import OVERSAMPLING, painted

#: Gives shapes, in pixels about the piece's place, or an RGBA picture to be centred on it.
Maker = Callable[..., tuple[Shape, ...] | Image.Image]


class Piece(NamedTuple):
    """The drawing `make(*arguments)` at a position. It is not drawn until a frame needs it."""

    x: float
    y: float
    make: Maker
    arguments: tuple[Hashable, ...] = ()


def lettering(text: str, size: int, ink: str = INK) -> Image.Image:
    """Draw `text` centred on a transparent image."""
    font = ImageFont.load_default(size)
    width, height = math.ceil(font.getlength(text)) + 4, 2 * size
    image = Image.new("RGBA", (width, height))
    ImageDraw.Draw(image).text((width / 2, height / 2), text, ink, font, anchor="mm")
    return image


def collages(
    ground: Image.Image, frames: Iterable[tuple[Piece, ...]]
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
    return painted(drawn, size, (left, top), (OVERSAMPLING, OVERSAMPLING), {}), left, top
