"""What an instance is made from. A script needs no voice or drawing, and alone decides the row.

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
    """Names an instance. The conditions of a scenario throw the same dice."""

    task: str
    seed: int
    number: int
    condition: str | None = None

    def dice(self) -> Dice:
        return Dice("dive", self.seed, self.task, self.number)

    def dealt(self, name: str, options: Sequence[T]) -> T:
        """One of `options`, balanced over the scenarios."""
        return Dice("dive", self.seed, self.task, name).deal(self.number, options)


class Line(NamedTuple):
    start: float
    end: float
    text: str
    voice: int


class Slot(NamedTuple):
    """With no answer, the model must keep silent."""

    start: float
    end: float
    answer: Answer | None = None
    context: str | None = None
    cue: float | None = None

    def record(self) -> dict[str, Any]:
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
    take: Take
    variant: str
    duration: float
    instruction: str
    lines: Sequence[Line]
    slots: Sequence[Slot]
    #: What is seen at a time.
    view: Callable[[float], tuple[Piece, ...]]


def seconds(dice: Dice, low: float, high: float) -> float:
    """Both ends are included."""
    return dice.integer(round(low * FPS), round(high * FPS)) / FPS


def window(dice: Dice, start: float) -> Slot:
    """Drawn alike whether it will ask for speech or silence."""
    return Slot(start, start + seconds(dice, 2, 4))


def spoken(start: float, text: str, voice: int) -> Line:
    """At an ordinary pace, whatever the voice.

    >>> spoken(1.0, "What is seven plus five?", 0).end
    2.75
    """
    frames = max(-(-len(text) * FPS // _LETTERS_A_SECOND) + 1, FPS)
    return Line(start, start + frames / FPS, text, voice)
