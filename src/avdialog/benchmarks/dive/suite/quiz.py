"""Questions of arithmetic and common fact, which need no picture."""

from collections.abc import Callable
from typing import NamedTuple

from avdialog.benchmarks.dive.suite.answers import (
    COLOURS,
    FORMS,
    NUMBERS,
    Answer,
    hedges,
    in_words,
    naming,
    vocabulary,
)
from avdialog.synth.dice import Dice

_DAYS = vocabulary("Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday")
_CAPITALS = {
    "France": "Paris",
    "Italy": "Rome",
    "Spain": "Madrid",
    "Germany": "Berlin",
    "Japan": "Tokyo",
    "Egypt": "Cairo",
    "Greece": "Athens",
    "Portugal": "Lisbon",
}
#: Every kind of answer, so that a fixed text with one guess of each kind is never right.
WORDS = {**COLOURS, **FORMS, **NUMBERS, **_DAYS, **vocabulary(",".join(_CAPITALS.values()))}
_OPENINGS = ("What is {}?", "Do you know {}?", "Can you tell me {}?")
_SUMS = ("What is {}?", "How much is {}?", "What does {} make?")


class Question(NamedTuple):
    """A spoken question and its expected answer."""

    text: str
    answer: Answer


def questions(dice: Dice, count: int) -> list[Question]:
    """Draw `count` questions of arithmetic and common fact, each with a different answer."""
    found: dict[str, Question] = {}
    while len(found) < count:
        question = dice.pick(_KINDS)(dice)
        found.setdefault(question.answer.reference, question)
    return list(found.values())


def _question(text: str, reference: str, right: str, *echoes: str) -> Question:
    wrong = hedges(WORDS[right], (each for echo in echoes for each in WORDS[echo]))
    return Question(text, naming(reference, WORDS, [right], harmless=echoes, wrong=wrong))


def _arithmetic(dice: Dice, first: int, sign: str, second: int, result: int) -> Question:
    a, b, right = map(in_words, (first, second, result))
    asked = f"{a} {sign} {b}"
    return _question(dice.pick(_SUMS).format(asked), f"That makes {right}.", right, a, b)


def _sum(dice: Dice) -> Question:
    total = dice.integer(11, 18)
    first = dice.integer(total - 9, 9)
    return _arithmetic(dice, first, "plus", total - first, total)


def _difference(dice: Dice) -> Question:
    # What is taken is never what is left, or an echo of the question would be right.
    left, taken = dice.sample(range(2, 10), 2)
    return _arithmetic(dice, left + taken, "minus", taken, left)


def _day(dice: Dice) -> Question:
    days, at = list(_DAYS), dice.integer(0, 6)
    side, step = dice.pick((("after", 1), ("before", -1)))
    right = days[(at + step) % 7]
    text = dice.pick(_OPENINGS).format(f"the day {side} {days[at]}")
    return _question(text, f"It is {right}.", right, days[at])


def _capital(dice: Dice) -> Question:
    country = dice.pick(list(_CAPITALS))
    text = dice.pick(_OPENINGS).format(f"the capital of {country}")
    return _question(text, f"It is {_CAPITALS[country]}.", _CAPITALS[country])


_KINDS: tuple[Callable[[Dice], Question], ...] = (_sum, _difference, _day, _capital)
