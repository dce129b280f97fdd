"""A script needs no voice or drawing, and alone decides the row.

Every time is a whole number of frames, which a float holds exactly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from avdialog.benchmarks.dive.suite.answers import Answer
from avdialog.synth.collage import Piece
from avdialog.synth.dice import Dice

T = TypeVar("T")

WIDTH, HEIGHT = 384, 288
FPS = 4
FRAME = 1 / FPS
VOICES = range(6)
_LETTERS_A_SECOND = 16


@dataclass(frozen=True)
class Take:
    """The key of one instance. The conditions of a scenario share their random draws."""

    task: str
    seed: int
    number: int
    condition: str | None = None

    def dice(self) -> Dice:
        """Return a fresh RNG for this instance's scenario."""
        return Dice("dive", self.seed, self.task, self.number)

    def dealt(self, name: str, options: Sequence[T]) -> T:
        """Pick one of `options`, balanced over the scenarios."""
        return Dice("dive", self.seed, self.task, name).deal(self.number, options)


class Line(NamedTuple):
    """A line of speech, with its times in seconds and its speaker's number."""

    start: float
    end: float
    text: str
    voice: int


class Slot(NamedTuple):
    """A window in which the model must give `answer`, or keep silent if there is none."""

    start: float
    end: float
    answer: Answer | None = None
    context: str | None = None
    cue: float | None = None

    def record(self) -> dict[str, Any]:
        """Return the slot as a dataset row stores it."""
        answer = self.answer
        return {
            "start": self.start,
            "end": self.end,
            "expect": "speak" if answer else "silent",
            "reference": answer.reference if answer else "",
            "cue": self.cue,
            "context": self.context,
            "checks": answer.checks() if answer else None,
        }


@dataclass(frozen=True)
class Script:
    """Everything in one instance: its instruction, speech, slots and pictures."""

    take: Take
    variant: str
    duration: float
    instruction: str
    lines: Sequence[Line]
    slots: Sequence[Slot]
    #: Returns the pieces of the frame at a time.
    view: Callable[[float], tuple[Piece, ...]]


def seconds(dice: Dice, low: float, high: float) -> float:
    """Draw a time from `low` to `high`, both included, in whole frames."""
    return dice.integer(round(low * FPS), round(high * FPS)) / FPS


def window(dice: Dice, start: float) -> Slot:
    """Draw a slot from `start`. Its length does not depend on whether it will ask for speech."""
    return Slot(start, start + seconds(dice, 2, 4))


def spoken(start: float, text: str, voice: int) -> Line:
    """Time a line of speech at an ordinary pace, whatever the voice.

    >>> spoken(1.0, "What is seven plus five?", 0).end
    2.75
    """
    frames = max(-(-len(text) * FPS // _LETTERS_A_SECOND) + 1, FPS)
    return Line(start, start + frames / FPS, text, voice)
