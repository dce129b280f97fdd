"""VSQA_I: the number, place, size, colour and slant of plain shapes in a picture."""

from dataclasses import replace

from avdialog.benchmarks.avi.suite.item import Item
from avdialog.benchmarks.avi.suite.sensation.layout import COLOURS, cells, placed, rivals
from avdialog.benchmarks.avi.suite.sensation.stimulus import SIGHT_CHECKS, Script
from avdialog.benchmarks.avi.suite.sensation.task import Question, Task
from avdialog.synth.scene import HEIGHT, WIDTH, Box

_QUARTERS = ("top left", "top right", "bottom left", "bottom right")
_SQUARES = COLOURS[:4]
_ANGLES = {"horizontal": (0,), "vertical": (90,), "diagonal": (45, 135)}


def _count(item: Item, answer: str) -> Script:
    """Script circles to count. Other shapes fill up, so that clutter does not tell the count."""
    dice = item.dice("picture")
    free = cells(dice, 6, 4) if item.hard else cells(dice, 4, 3)
    others = (20 if item.hard else 7) - int(answer)
    forms = ["circle"] * int(answer) + [dice.pick(("square", "triangle")) for _ in range(others)]
    sizes = (26, 54) if item.hard else (56, 80)
    marks = [
        placed(dice, form, dice.pick(COLOURS), free.pop(), dice.integer(*sizes)) for form in forms
    ]
    return Script(marks, free)


def _quarter(cell: Box) -> str:
    return _QUARTERS[2 * (cell.y >= HEIGHT // 2) + (cell.x >= WIDTH // 2)]


def _position(item: Item, answer: str) -> Script:
    """Script a red triangle in one quarter. The grid is even, so no shape lies across two."""
    dice, target = item.dice("picture"), ("triangle", "red")
    free = cells(dice, 4, 4)
    home = dice.pick([cell for cell in free if _quarter(cell) == answer])
    free.remove(home)
    sizes = (32, 48) if item.hard else (56, 72)
    marks = [placed(dice, *target, home, dice.integer(*sizes))]
    for look in rivals(dice, target, 12 if item.hard else 3, alike=item.hard):
        marks.append(placed(dice, *look, free.pop(), dice.integer(*sizes)))
    return Script(marks, free)


def _largest(item: Item, answer: str) -> Script:
    """Script four squares. In a hard picture, some other shapes are larger than any square."""
    dice = item.dice("picture")
    free, top = cells(dice, 4, 3), dice.integer(60, 76) if item.hard else dice.integer(80, 100)
    shares = (0.7, 0.82) if item.hard else (0.35, 0.52)
    marks = []
    for colour in _SQUARES:
        size = top if colour == answer else round(top * dice.uniform(*shares))
        marks.append(placed(dice, "square", colour, free.pop(), size))
    if item.hard:
        for n in range(5):
            form = dice.pick(("circle", "triangle"))
            size = dice.integer(40, 80) if n else dice.integer(92, 100)
            marks.append(placed(dice, form, dice.pick(_SQUARES), free.pop(), size))
    return Script(marks, free)


def _slant(item: Item, answer: str) -> Script:
    dice = item.dice("picture")
    free = cells(dice, 4, 4) if item.hard else cells(dice, 3, 2)
    others = [colour for colour in COLOURS if colour != "blue"]
    lines = [("blue", answer)]
    lines += [(dice.pick(others), dice.pick([*_ANGLES])) for _ in range(12 if item.hard else 1)]
    sizes = (52, 72) if item.hard else (104, 136)
    marks = [
        replace(
            placed(dice, "line", colour, free.pop(), dice.integer(*sizes)),
            angle=dice.pick(_ANGLES[slant]),
        )
        for colour, slant in lines
    ]
    return Script(marks, free)


TASK = Task(
    "image",
    (
        Question("count", "How many circles are there?", tuple("123456"), _count),
        Question(
            "position", "In which quarter of the picture is the red triangle?", _QUARTERS, _position
        ),
        Question("size", "What colour is the largest square?", _SQUARES, _largest),
        Question("slant", "Which way does the blue line run?", (*_ANGLES,), _slant),
    ),
    SIGHT_CHECKS,
)
