"""Random layout. Nothing here sees the question, so no place, size or time can reveal an answer."""

from collections.abc import Sequence
from dataclasses import replace

from avdialog.synth.backdrops import STYLES, Backdrop
from avdialog.synth.dice import Dice
from avdialog.synth.drawings import DRAWINGS, PROPS, SOURCES
from avdialog.synth.mixing import PHRASES
from avdialog.synth.scene import HEIGHT, REGISTERS, WIDTH, Box, Call, Figure, Noise, Pose, Span
from avdialog.synth.sprites import sprite_size
from avdialog.synth.timbres import BAR_SECONDS

_MARGIN = 4  # pixels that a figure keeps from the edges of its plot
_FRAME = Box(0, 0, WIDTH, HEIGHT)
_DETUNINGS = (0.97, 1.0, 1.03)
_VEHICLES = ("ambulance", "car")


def any_backdrop(dice: Dice) -> Backdrop:
    return Backdrop(dice.pick(STYLES), dice.integer(0, 2**31))


def any_noise(dice: Dice, gain: float) -> Noise:
    return Noise(gain, dice.integer(0, 2**31))


def any_props(dice: Dice, count: int) -> list[str]:
    """Pick `count` kinds of silent prop, which may repeat."""
    return [dice.pick(PROPS) for _ in range(count)]


def other_sources(dice: Dice, taken: Sequence[str], count: int) -> list[str]:
    """Pick `count` different kinds of source, none of them in `taken`."""
    return dice.sample([kind for kind in SOURCES if kind not in taken], count)


def company(dice: Dice) -> list[str]:
    """Return the kinds that may share a scene in which sounds are matched to figures, in order.

    It holds one vehicle only: an ambulance has a horn too, so a honk beside it would be ambiguous.
    """
    return [*(kind for kind in SOURCES if kind not in _VEHICLES), dice.pick(_VEHICLES)]


def plots(dice: Dice, count: int, side: int) -> list[Box]:
    """Split off `count` parts of the frame, in random order, each with room for `side` pixels.

    The frame is cut again and again at random, which cannot fail as throwing boxes at it can.
    """
    unit = side + 2 * _MARGIN

    def capacity(box: Box) -> int:
        return (box.width // unit) * (box.height // unit)

    def halves(box: Box) -> tuple[Box, Box]:
        x, y, width, height = box
        upright = height < 2 * unit or (width >= 2 * unit and dice.chance(width / (width + height)))
        units, spare = divmod(width if upright else height, unit)
        cut = unit * dice.integer(1, units - 1) + dice.integer(0, spare)
        if upright:
            return Box(x, y, cut, height), Box(x + cut, y, width - cut, height)
        return Box(x, y, width, cut), Box(x, y + cut, width, height - cut)

    if count > capacity(_FRAME):
        raise ValueError(f"the frame holds {capacity(_FRAME)} figures of {side} px, not {count}")
    parts = [_FRAME]
    while len(parts) < count:
        roomiest = max(parts, key=capacity)
        parts.remove(roomiest)
        parts += halves(roomiest)
    return dice.sample(parts, count)


def any_figure(
    dice: Dice, kind: str, plot: Box, sizes: tuple[int, int], times: Sequence[float] = (0.0,)
) -> Figure:
    """Make a figure that stays within `plot`, and is at a new place there at each of `times`."""
    largest = min(sizes[1], min(plot.width, plot.height) - 2 * _MARGIN)
    size = dice.integer(sizes[0], largest)
    width, height = sprite_size(kind, size)
    poses = tuple(
        Pose(
            time,
            plot.x + width / 2 + dice.integer(_MARGIN, plot.width - width - _MARGIN),
            plot.y + height / 2 + dice.integer(_MARGIN, plot.height - height - _MARGIN),
            size,
        )
        for time in times
    )
    drawing = DRAWINGS[kind]
    colour, mirrored = dice.pick(drawing.colours), dice.chance()
    if poses[-1].x != poses[0].x:
        # Drawings face right; a car should not drive backwards.
        mirrored = poses[-1].x < poses[0].x
    return Figure(kind, colour, poses, mirrored and drawing.mirrors)


def arrange(
    dice: Dice,
    kinds: Sequence[str],
    sizes: tuple[int, int],
    spans: Sequence[Span | None] | None = None,
    duration: float = 0.0,
) -> tuple[Figure, ...]:
    """Place a figure for each of `kinds`, in order. None touches another or the frame's edge.

    With a `duration` they move. One that has a span in `spans` is shown only then.
    """
    figures = []
    places = plots(dice, len(kinds), sizes[0])
    for kind, plot, span in zip(kinds, places, spans or [None] * len(kinds), strict=True):
        times = span or ((0.0, duration) if duration else (0.0,))
        figure = any_figure(dice, kind, plot, sizes, times)
        figures.append(replace(figure, shown=(span,)) if span else figure)
    return tuple(figures)


def slots(duration: float, count: int) -> list[Span]:
    """Divide `duration` into `count` equal spans.

    >>> [tuple(span) for span in slots(3, 2)]
    [(0.0, 1.5), (1.5, 3.0)]
    """
    return [Span(duration * n / count, duration * (n + 1) / count) for n in range(count)]


def within(dice: Dice, slot: Span, length: float = BAR_SECONDS, margin: float = 0.08) -> Span:
    """Pick a span of `length` somewhere in `slot`, at least `margin` from both of its ends."""
    if slot.end - slot.start < length + 2 * margin:
        raise ValueError(f"{slot} has no room for {length} s and margins of {margin} s")
    start = round(dice.uniform(slot.start + margin, slot.end - margin - length), 3)
    return Span(start, round(start + length, 3))


def any_call(dice: Dice, kind: str, span: Span, register: float | None = None) -> Call:
    """Make a sound at about the pitch of `register`, or else of a random register."""
    pitch = (register or dice.pick(REGISTERS)) * dice.pick(_DETUNINGS)
    return Call(kind, span, pitch, dice.uniform(0.75, 1.1), take=dice.integer(0, len(PHRASES) - 1))


def in_turn(
    dice: Dice,
    kinds: Sequence[str | None],
    duration: float,
    length: float = BAR_SECONDS,
    margin: float = 0.08,
) -> tuple[Call, ...]:
    """Make a sound of each kind, in order and in equal parts of `duration`. None is a rest."""
    return tuple(
        any_call(dice, kind, within(dice, slot, length, margin))
        for kind, slot in zip(kinds, slots(duration, len(kinds)), strict=True)
        if kind
    )
