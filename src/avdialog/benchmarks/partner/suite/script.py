"""A pair of twins: one conversation, timed from its words, and a slide for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from avdialog.benchmarks.partner.suite.puzzles import PUZZLES, Slide
from avdialog.benchmarks.partner.suite.talk import GREETINGS, MANNERS, NAMES, SETTINGS
from avdialog.benchmarks.partner.tasks import IQ_TAGS, NEXT_TURN, TASKS
from avdialog.synth.dice import Dice
from avdialog.synth.scene import Span

TURNS = 16
SPEAKERS = ("A", "B")
#: Every time is a whole number of frames, so that a cut between turns splits no frame.
FPS = 4
# Either half of it holds one of 16 frames spread over a clip, if that is no longer than 40 s.
SLIDE_SECONDS = 5.0
_PAUSE = 1 / FPS
_CHARACTERS_A_SECOND = 16


@dataclass(frozen=True)
class Turn:
    """One turn of the conversation, with its times in seconds."""

    speaker: str
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Twin:
    """One item of a pair: its slide, its reference reply and its checks."""

    slide: Slide
    reply: str
    accept: tuple[str, ...]
    reject: tuple[str, ...]


@dataclass(frozen=True)
class Pair:
    """Two items that share one conversation, and differ in their slide and so in their answer."""

    id: str
    task: str
    kind: str
    topic: str
    #: The role has the first turn, and so not the last.
    turns: tuple[Turn, ...]
    persona: str
    #: Each speaker's number, for the voice.
    voices: dict[str, int]
    twins: tuple[Twin, ...]

    @property
    def role(self) -> str:
        return self.turns[0].speaker

    @property
    def cut(self) -> float:
        return self.turns[-1].end


def pair(task: str, seed: int, number: int) -> Pair:
    """Generate pair `number`.

    It does not depend on how many pairs there are, and any first pairs are balanced.
    """
    round_, place = divmod(number, len(IQ_TAGS))
    kind = IQ_TAGS[(place + TASKS.index(task)) % len(IQ_TAGS)]
    puzzle, dice = PUZZLES[kind], Dice(seed, task, number)
    setting = Dice(seed, task, "settings").deal(number, SETTINGS)
    exchanges = dice.sample(setting.exchanges, TURNS // 2 - 1)
    filler = [line for exchange in exchanges for line in exchange.split(" / ")]
    if task == NEXT_TURN:
        first, last, showing = dice.pick(GREETINGS), dice.pick(puzzle.questions), TURNS - 1
    else:
        first, last, showing = dice.pick(puzzle.pointers), dice.pick(puzzle.late_questions), 0
    texts = [first, *filler, last]
    spans = timed(texts, showing)

    deck = Dice(seed, task, kind)
    answers = [deck.deal(2 * round_ + n, list(puzzle.answers)) for n in (0, 1)]
    reply, twins = dice.pick(puzzle.replies), []
    for answer, rival in (answers, answers[::-1]):
        slide = puzzle.slide(dice.fork("slide"), spans[showing], answer, rival)
        others = (word for name, some in puzzle.answers.items() if name != answer for word in some)
        reference = reply.format(form=slide.form, answer=answer)
        twins.append(Twin(slide, reference, puzzle.answers[answer], tuple(others)))
    texts[-1] = last.format(form=twins[0].slide.form)

    speakers = dice.shuffled(SPEAKERS)
    turns = tuple(Turn(speakers[n % 2], *spans[n], text) for n, text in enumerate(texts))
    name, other = dice.sample(NAMES, 2)
    persona = f"You are {name}, {setting.who.format(other)}. {dice.pick(MANNERS)}"
    voices = dict(zip(SPEAKERS, dice.shuffled((0, 1)), strict=True))
    return Pair(f"{number:04d}", task, kind, setting.topic, turns, persona, voices, tuple(twins))


def timed(texts: Sequence[str], showing: int | None = None) -> list[Span]:
    """Time each turn from its text. Turn number `showing` lasts as long as the slide."""
    spans, start = [], 0.0
    for number, text in enumerate(texts):
        seconds = math.ceil(len(text) / _CHARACTERS_A_SECOND * FPS) / FPS
        spans.append(Span(start, start + (SLIDE_SECONDS if number == showing else seconds)))
        start = spans[-1].end + _PAUSE
    return spans
