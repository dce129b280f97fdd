"""VSQA_V: how plain shapes move, grow, vanish and blink in a silent video."""

from dataclasses import replace

from avdialog.benchmarks.avi.suite.item import Item
from avdialog.benchmarks.avi.suite.sensation.layout import (
    COLOURS,
    Look,
    cells,
    changing,
    placed,
    rivals,
)
from avdialog.benchmarks.avi.suite.sensation.stimulus import SECONDS, SIGHT_CHECKS, Script
from avdialog.benchmarks.avi.suite.sensation.task import Question, Task
from avdialog.synth.dice import Dice
from avdialog.synth.scene import Box, Span

_WHOLE = Span(0.0, SECONDS)
_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_GROWTH = ("grows", "shrinks", "stays the same")
_CIRCLES = COLOURS[:3]
_COUNTS = tuple("1234")
# Each blink and each gap lasts four frames, so sixteen even frames miss none of them.
_BLINKS = tuple(Span(start / 10, (start + 4) / 10) for start in (4, 12, 20, 28))


def _grid(item: Item, dice: Dice) -> list[Box]:
    return cells(dice, 4, 3) if item.hard else cells(dice, 3, 2)


def _assign_actions(
    item: Item, dice: Dice, target: Look, answer: str, options: tuple[str, ...]
) -> list[tuple[Look, str | None]]:
    """Pair each shape with its action.

    Easy distractors do nothing; hard ones cover every option.
    """
    if not item.hard:
        return [(target, answer), *((look, None) for look in rivals(dice, target, 2, alike=False))]
    acts = dice.shuffled(options * 2)
    acts.remove(answer)
    return [(target, answer), *zip(rivals(dice, target, len(acts), alike=True), acts, strict=True)]


def _direction(item: Item, answer: str) -> Script:
    dice = item.dice("picture")
    free, marks = _grid(item, dice), []
    for look, way in _assign_actions(item, dice, ("circle", "red"), answer, (*_DIRECTIONS,)):
        size = dice.integer(32, 44) if item.hard else dice.integer(42, 50)
        distance = dice.integer(32, 48) if item.hard else 88
        across, down = _DIRECTIONS[way] if way else (0, 0)
        travel = (across * distance, down * distance)
        marks.append(changing(dice, *look, free.pop(), (size, size), _WHOLE, travel))
    return Script(marks, free)


def _growth(item: Item, answer: str) -> Script:
    """Script changes of size. Hard shapes drift too, so that not every change is one of size."""
    dice = item.dice("picture")
    free, marks = _grid(item, dice), []
    for look, change in _assign_actions(item, dice, ("square", "blue"), answer, _GROWTH):
        small = dice.integer(36, 52)
        large = round(small * (1.4 if item.hard else 2.4))
        steady = dice.pick((small, large))
        sizes = {"grows": (small, large), "shrinks": (large, small)}.get(change or "")
        drift = (dice.pick((-28, 28)), dice.integer(-28, 28)) if item.hard else (0, 0)
        marks.append(changing(dice, *look, free.pop(), sizes or (steady, steady), _WHOLE, drift))
    return Script(marks, free)


def _order(item: Item, answer: str) -> Script:
    """Script vanishing circles. Hard ones go in quick succession, after other shapes."""
    dice = item.dice("picture")
    free = _grid(item, dice)
    first, gap = (dice.integer(14, 26), 4) if item.hard else (dice.integer(7, 13), 10)
    order = [answer, *dice.shuffled(colour for colour in _CIRCLES if colour != answer)]
    ends = [("circle", colour, first + n * gap) for n, colour in enumerate(order)]
    if item.hard:
        for colour in dice.shuffled(_CIRCLES * 2):
            last = 35 if len(ends) > 4 else first - 4
            ends.append((dice.pick(("square", "triangle")), colour, dice.integer(5, last)))
    sizes = (36, 56) if item.hard else (64, 96)
    marks = [
        replace(
            placed(dice, form, colour, free.pop(), dice.integer(*sizes)),
            shown=(Span(0.0, frame / 10),),
        )
        for form, colour, frame in ends
    ]
    return Script(marks, free)


def _blinks(item: Item, answer: str) -> Script:
    dice = item.dice("picture")
    free, marks = _grid(item, dice), []
    for look, count in _assign_actions(item, dice, ("triangle", "green"), answer, _COUNTS):
        size = dice.integer(40, 60) if item.hard else dice.integer(64, 96)
        shown = tuple(sorted(dice.sample(_BLINKS, int(count)))) if count else None
        marks.append(replace(placed(dice, *look, free.pop(), size), shown=shown))
    return Script(marks, free)


TASK = Task(
    "video",
    (
        Question("direction", "Which way does the red circle move?", (*_DIRECTIONS,), _direction),
        Question("growth", "What does the size of the blue square do?", _GROWTH, _growth),
        Question("order", "What colour is the first circle to vanish?", _CIRCLES, _order),
        Question("count", "How many times does the green triangle appear?", _COUNTS, _blinks),
    ),
    SIGHT_CHECKS,
)
