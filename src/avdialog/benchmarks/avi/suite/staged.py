"""An item's figures and sounds as a scene."""

from collections.abc import Sequence

from avdialog.benchmarks.avi.suite.item import Item
from avdialog.synth import staging
from avdialog.synth.scene import Figure, Scene
from avdialog.synth.timbres import BAR_SECONDS

_HARD_NOISE = 0.15


def staged(
    item: Item,
    figures: Sequence[Figure] = (),
    heard: Sequence[str | None] = (),
    seconds: float = 0.0,
    *,
    length: float = BAR_SECONDS,
    margin: float = 0.08,
    part: int = 0,
) -> Scene:
    """Build a scene in which the kinds in `heard` sound in turn, over noise if the item is hard.

    A lone sound lasts longer.

    The backdrop, times, pitches and noise depend on the item and `part` alone, so changing who is
    seen or heard changes nothing else.
    """
    sound = item.dice("sound").fork(part)
    if len(heard) == 1 and seconds > 2 * (length + margin):
        length *= 2
    calls = staging.in_turn(sound, heard, seconds, length, margin)
    noise = staging.any_noise(sound, _HARD_NOISE if item.hard else 0.0)
    backdrop = staging.any_backdrop(item.dice("backdrop").fork(part))
    return Scene(backdrop, tuple(figures), calls, seconds, noise)
