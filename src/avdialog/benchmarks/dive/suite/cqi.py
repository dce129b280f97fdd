"""CQI: questions about shapes that keep changing, in turn with questions that need no picture."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from avdialog.benchmarks.dive.suite import art, quiz
from avdialog.benchmarks.dive.suite.answers import COLOURS, FORMS, naming
from avdialog.benchmarks.dive.suite.script import VOICES, Script, Slot, Take, seconds, spoken
from avdialog.synth.collage import Piece
from avdialog.synth.dice import Dice
from avdialog.synth.marks import stamp
from avdialog.synth.shapes import around

_INSTRUCTION = (
    "I will ask you questions, some about the shapes on the screen and some about other things. "
    "Answer each as soon as I finish it, in a few words. The shapes change, so give only the one "
    "answer that is true when I ask. Keep silent at all other times."
)
_WORDINGS = {
    "colour": ("What colour is the {form}?", "Tell me the colour of the {form}."),
    "form": ("Which shape is {colour}?", "Name the shape that is {colour}."),
    "motion": ("Which shape is moving?", "Name the shape that is moving."),
}
_LAST_WINDOW = 5
_SIDE, _SWAY = 60, 32
# It sways, or an honest answer might say "in a circle". A swing there and back takes 3 s, so that
# frames a second apart show it.
_DEGREES_A_SECOND = 120


class _Scene(NamedTuple):
    #: The colour of each form that is shown.
    colours: Mapping[str, str]
    moving: str


def write(take: Take) -> Script:
    """Write the script of one CQI instance."""
    dice = take.dice()
    scenes = _scenes(dice)
    visual, general = _visual_questions(dice, scenes), quiz.questions(dice, 3)
    looks_first = take.dealt("opening", (True, False))
    pairs = zip(*((visual, general) if looks_first else (general, visual)), strict=True)
    asked = [question for pair in pairs for question in pair]
    voice, ends = dice.pick(VOICES), [seconds(dice, 4.25, 8)]
    for _ in asked[1:]:
        ends.append(ends[-1] + seconds(dice, 4, 9))
    ends.append(ends[-1] + _LAST_WINDOW)
    lines, slots = [], []
    for number, (text, answer) in enumerate(asked):
        lines.append(spoken(ends[number] - spoken(0, text, voice).end, text, voice))
        slots.append(Slot(ends[number], ends[number + 1], answer, text))
    # A scene changes only between two windows that ask about it, so that it holds through each.
    changes = [0.0, *(ends[at] + 0.5 for at in ((1, 3) if looks_first else (2, 4)))]
    view = partial(_view, dice.shuffled(FORMS), list(zip(changes, scenes, strict=True)))
    return Script(take, "", ends[-1], _INSTRUCTION, lines, slots, view)


def _scenes(dice: Dice) -> list[_Scene]:
    """Draw three scenes, each with one more shape. No shape keeps or regains a colour or motion."""
    forms, colours = dice.shuffled(FORMS), dice.shuffled(COLOURS)
    return [
        _Scene({form: colours[(n + step) % 6] for n, form in enumerate(forms[: 4 + step])}, moving)
        for step, moving in enumerate(dice.sample(forms[:4], 3))
    ]


def _visual_questions(dice: Dice, scenes: Sequence[_Scene]) -> list[quiz.Question]:
    """Draw one visual question for each scene. Two of the three are the same question."""
    recurring, single = dice.sample(list(_WORDINGS), 2)
    odd = dice.integer(0, 2)
    lasting = [colour for colour in COLOURS if all(colour in s.colours.values() for s in scenes)]
    form, colour = dice.pick(list(scenes[0].colours)), dice.pick(lasting)
    wordings = {kind: dice.pick(some) for kind, some in _WORDINGS.items()}
    asked = []
    for number, (colours, moving) in enumerate(scenes):
        kind = single if number == odd else recurring
        coloured = next(each for each in colours if colours[each] == colour)
        meant = {"colour": form, "form": coloured, "motion": moving}[kind]
        right = colours[meant] if kind == "colour" else meant
        reference = f"The {meant} is {'moving' if kind == 'motion' else colours[meant]}."
        answer = naming(reference, quiz.WORDS, [right], harmless=[meant, colours[meant]])
        asked.append(quiz.Question(wordings[kind].format(form=form, colour=colour), answer))
    return asked


def _view(
    places: Sequence[str], scenes: Sequence[tuple[float, _Scene]], time: float
) -> tuple[Piece, ...]:
    scene = next(scene for since, scene in reversed(scenes) if since <= time)
    pieces = []
    for form, colour in scene.colours.items():
        x, y = art.cell(places.index(form))
        if form == scene.moving:
            x, y = around(x, y, _SWAY, 0, _DEGREES_A_SECOND * time)
        pieces.append(Piece(x, y, stamp, (form, colour, _SIDE)))
    return tuple(pieces)
