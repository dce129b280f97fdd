"""Figures whose places and paths can be named or followed: rows, headings and circuits."""

import math
from collections.abc import Sequence

from avdialog.synth.dice import Dice
from avdialog.synth.drawings import DRAWINGS
from avdialog.synth.scene import HEIGHT, WIDTH, Box, Figure, Pose
from avdialog.synth.staging import any_figure

HEADINGS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}

_ROW_HEIGHT = 180
_QUARTERS = [(WIDTH * x, HEIGHT * y) for x in (0.25, 0.75) for y in (0.25, 0.75)]
# The largest figure and its journey just fit a quarter of the frame.
_HEADING_SIZES, _DISTANCE = (72, 84), 76
_CLEARANCE = 6


def in_a_row(dice: Dice, kinds: Sequence[str], sizes: tuple[int, int]) -> tuple[Figure, ...]:
    """Place still figures from left to right. With the same RNG, a kind looks the same anywhere."""
    width, top = WIDTH // len(kinds), (HEIGHT - _ROW_HEIGHT) // 2
    return tuple(
        any_figure(dice.fork("row", kind), kind, Box(n * width, top, width, _ROW_HEIGHT), sizes)
        for n, kind in enumerate(kinds)
    )


def each_its_way(dice: Dice, kinds: Sequence[str], duration: float) -> tuple[Figure, ...]:
    """Make four figures move straight, in the order of `HEADINGS`, each in a random quarter."""
    figures = []
    for kind, (dx, dy), (x, y) in zip(
        kinds, HEADINGS.values(), dice.shuffled(_QUARTERS), strict=True
    ):
        size = dice.integer(*_HEADING_SIZES)
        poses = [
            Pose(time, x + dx * offset, y + dy * offset, size)
            for time, offset in ((0.0, -_DISTANCE / 2), (duration, _DISTANCE / 2))
        ]
        figures.append(_moving_figure(dice, kind, poses))
    return tuple(figures)


def circling(
    dice: Dice, kinds: Sequence[str], sizes: tuple[int, int], times: Sequence[float]
) -> tuple[Figure, ...]:
    """Move figures round an ellipse, which lets them cross the frame and never meet."""
    across, down = ((side - sizes[1]) / 2 - _CLEARANCE for side in (WIDTH, HEIGHT))
    # Neighbours come closest where the line between them is diagonal.
    closest = 2 * math.sin(math.pi / len(kinds)) * across * down / math.hypot(across, down)
    if len(kinds) > 1 and closest < sizes[1] + _CLEARANCE:
        raise ValueError(f"{len(kinds)} figures of {sizes[1]} px would touch")
    start, sweep = dice.uniform(0, 1), dice.pick((-1, 1)) * dice.uniform(0.25, 0.5)
    figures = []
    for kind, place in zip(kinds, dice.shuffled(range(len(kinds))), strict=True):
        size, poses = dice.integer(*sizes), []
        for step, time in enumerate(times):
            angle = math.tau * (start + place / len(kinds) + sweep * step / len(times))
            x, y = WIDTH / 2 + across * math.cos(angle), HEIGHT / 2 + down * math.sin(angle)
            poses.append(Pose(time, round(x), round(y), size))
        figures.append(_moving_figure(dice, kind, poses))
    return tuple(figures)


def _moving_figure(dice: Dice, kind: str, poses: Sequence[Pose]) -> Figure:
    drawing = DRAWINGS[kind]
    mirrored = drawing.mirrors and poses[-1].x < poses[0].x
    return Figure(kind, dice.pick(drawing.colours), tuple(poses), mirrored)
