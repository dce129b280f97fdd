"""ASQA: the number, loudness, length and pitch of plain tones."""

from avdialog.benchmarks.avi.suite.item import Item
from avdialog.benchmarks.avi.suite.sensation.stimulus import HISS_CHECK, SECONDS, Script
from avdialog.benchmarks.avi.suite.sensation.task import Question, Task
from avdialog.synth.dice import Dice
from avdialog.synth.scene import Span
from avdialog.synth.staging import slots, within
from avdialog.synth.tones import Tone

_ORDINALS = ("first", "second", "third")
_GLIDES = {"rises": 1, "falls": -1, "stays the same": 0}
_IGNORE = " Ignore any hiss or clicks."


def any_hertz(dice: Dice) -> int:
    return dice.integer(400, 900)


def _count(item: Item, answer: str) -> Script:
    """Script a number of beeps. Hard ones are brief and irregular, and no two sound alike."""
    dice = item.dice("sound")
    hertz = any_hertz(dice)
    turns = sorted(dice.sample(slots(SECONDS, 14 if item.hard else 8), int(answer)))
    tones = [
        Tone(
            within(dice, turn, dice.uniform(0.08, 0.16), 0.05), any_hertz(dice), dice.uniform(1, 2)
        )
        if item.hard
        else Tone(within(dice, turn, 0.24, 0.11), hertz, 1.5)
        for turn in turns
    ]
    return Script(tones=tones)


def _loudest(item: Item, answer: str) -> Script:
    """Script three tones of one pitch, none brief: perceived loudness depends on both."""
    dice = item.dice("sound")
    hertz, top = any_hertz(dice), dice.uniform(2.2, 3.6)
    shares = (0.5, 0.6) if item.hard else (0.2, 0.28)
    tones = [
        Tone(
            within(dice, turn, dice.uniform(0.45, 1.0) if item.hard else 0.7),
            hertz,
            top if ordinal == answer else top * dice.uniform(*shares),
        )
        for ordinal, turn in zip(_ORDINALS, slots(SECONDS, 3), strict=True)
    ]
    return Script(tones=tones)


def _longest(item: Item, answer: str) -> Script:
    dice = item.dice("sound")
    hertz, top = any_hertz(dice), dice.uniform(0.7, 1.1)
    shares = (0.6, 0.7) if item.hard else (0.25, 0.35)
    tones = [
        Tone(
            within(dice, turn, top if ordinal == answer else top * dice.uniform(*shares)),
            any_hertz(dice) if item.hard else hertz,
            dice.uniform(0.9, 2.4) if item.hard else 1.5,
        )
        for ordinal, turn in zip(_ORDINALS, slots(SECONDS, 3), strict=True)
    ]
    return Script(tones=tones)


def _pitch(item: Item, answer: str) -> Script:
    """Script a gliding or steady tone. A hard one also swells or fades, whatever its pitch does."""
    dice = item.dice("sound")
    span = within(dice, Span(0.0, SECONDS), 1.6 if item.hard else 2.6)
    glide = _GLIDES[answer] * (dice.uniform(2, 3) if item.hard else dice.uniform(9, 12))
    swell = dice.pick((-10, 10)) if item.hard else 0
    return Script(tones=[Tone(span, any_hertz(dice), 1.5, glide, swell)])


TASK = Task(
    "sound",
    (
        Question("count", "How many beeps are there?" + _IGNORE, tuple("234567"), _count),
        Question("loudness", "Which of the three tones is loudest?" + _IGNORE, _ORDINALS, _loudest),
        Question("length", "Which of the three tones is longest?" + _IGNORE, _ORDINALS, _longest),
        Question("pitch", "What does the pitch of the tone do?" + _IGNORE, (*_GLIDES,), _pitch),
    ),
    {"hiss": HISS_CHECK, "clicks": "Can you hear any sharp clicks?"},
)
