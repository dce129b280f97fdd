"""A scene as pictures."""

from collections.abc import Iterable, Iterator

from PIL import Image

from avdialog.synth.scene import FPS, HEIGHT, WIDTH, Scene
from avdialog.synth.sprites import sprite


def still(scene: Scene, time: float = 0.0) -> Image.Image:
    """Render the scene at one time."""
    return next(frames(scene, [time]))


def frames(scene: Scene, times: Iterable[float] | None = None) -> Iterator[Image.Image]:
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
