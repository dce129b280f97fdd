"""Layout of plain shapes. Each keeps to a cell of its own, so none ever hides another."""

from itertools import product

from avdialog.synth.dice import Dice
from avdialog.synth.marks import Mark
from avdialog.synth.scene import HEIGHT, WIDTH, Box, Pose, Span

FORMS = ("circle", "square", "triangle")
# Orange is left out: it lies too near both red and yellow.
COLOURS = ("red", "green", "blue", "yellow", "purple")

Look = tuple[str, str]  # form and colour

_MARGIN = 4


def cells(dice: Dice, columns: int, rows: int) -> list[Box]:
    """Return the cells of a grid over the frame, in random order."""
    width, height = WIDTH // columns, HEIGHT // rows
    corners = product(range(columns), range(rows))
    return dice.shuffled(Box(x * width, y * height, width, height) for x, y in corners)


def placed(dice: Dice, form: str, colour: str, cell: Box, size: int) -> Mark:
    """Place a still shape at random within `cell`."""
    return changing(dice, form, colour, cell, (size, size), Span(0.0, 0.0))


def changing(
    dice: Dice,
    form: str,
    colour: str,
    cell: Box,
    sizes: tuple[int, int],
    span: Span,
    travel: tuple[int, int] = (0, 0),
) -> Mark:
    """Place a shape that goes from one of `sizes` to the other in `span`, and moves by `travel`."""

    def middle(start: int, length: int, distance: int) -> int:
        reach = _MARGIN + (max(sizes) + abs(distance) + 1) // 2
        return dice.integer(start + reach, start + length - reach)

    across, down = travel
    x, y = middle(cell.x, cell.width, across), middle(cell.y, cell.height, down)
    first = Pose(span.start, x - across / 2, y - down / 2, sizes[0])
    return Mark(form, colour, (first, Pose(span.end, x + across / 2, y + down / 2, sizes[1])))


def rivals(dice: Dice, target: Look, count: int, *, alike: bool) -> list[Look]:
    """Pick looks other than `target`.

    With `alike`, they share its form and its colour by turns; otherwise they share neither.
    """
    forms = [form for form in FORMS if form != target[0]]
    colours = [colour for colour in COLOURS if colour != target[1]]
    return [
        (
            target[0] if alike and n % 2 else dice.pick(forms),
            target[1] if alike and not n % 2 else dice.pick(colours),
        )
        for n in range(count)
    ]
