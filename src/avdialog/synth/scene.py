"""A scene describes what is seen where, and what is heard when.

Labels are read from it, never from rendered media. Figures and sounds are separate lists, so a
thing can be seen and not heard or the reverse, and no picture shows what is sounding.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from avdialog.synth.backdrops import Backdrop
from avdialog.synth.sprites import sprite_size

WIDTH, HEIGHT = 448, 336
FPS = 10
RATE = 16_000

# Pitch ratios about five semitones apart, which a listener hears as three different sources.
LOW, MIDDLE, HIGH = REGISTERS = (0.75, 1.0, 1.33)


class Box(NamedTuple):
    """A rectangle in pixels, from the top left corner."""

    x: int
    y: int
    width: int
    height: int


class Span(NamedTuple):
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
    shown: tuple[Span, ...] | None = None

    def pose(self, time: float) -> Pose:
        """Interpolate the figure's pose at `time`."""
        if time <= self.poses[0].time:
            return self.poses[0]._replace(time=time)
        for before, after in pairwise(self.poses):
            if time < after.time:
                share = (time - before.time) / (after.time - before.time)
                return Pose(*(a + (b - a) * share for a, b in zip(before, after, strict=True)))
        return self.poses[-1]._replace(time=time)

    def box(self, time: float = 0.0) -> Box | None:
        """Return the exact box of the figure's pixels, or None while it is not shown."""
        if self.shown is not None and not any(a <= time < b for a, b in self.shown):
            return None
        _, x, y, size = self.pose(time)
        width, height = self.extent(round(size))
        return Box(round(x - width / 2), round(y - height / 2), width, height)

    def extent(self, size: int) -> tuple[int, int]:
        return sprite_size(self.kind, size)

    def pan(self, time: float = 0.0) -> float:
        """Return the stereo position, from -1 to 1, of a sound that comes from the figure."""
        return min(max(2 * self.pose(time).x / WIDTH - 1, -1.0), 1.0)


@dataclass(frozen=True)
class Call:
    """One sound from a source, which fills its span.

    `pitch` is a ratio to the kind's own. `pan` runs from -1 (left) to 1 (right), and glides to
    `pan_to` if that is given. A person says `words`, or else stock phrases chosen by `take`.
    """

    kind: str
    span: Span
    pitch: float = MIDDLE
    gain: float = 1.0
    pan: float = 0.0
    pan_to: float | None = None
    take: int = 0
    words: str | None = None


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
    calls: tuple[Call, ...] = ()
    duration: float = 0.0
    noise: Noise = field(default_factory=Noise)
