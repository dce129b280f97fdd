"""What counts as right, and the words that answers are made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from avdialog.scoring.numerals import readings

#: The spellings of each value that an answer can have.
Vocabulary = Mapping[str, tuple[str, ...]]


def vocabulary(entries: str) -> Vocabulary:
    """Parse comma-separated values, each with its other spellings after slashes.

    >>> vocabulary("red, purple/violet")
    {'red': ('red',), 'purple': ('purple', 'violet')}
    """
    spellings = (tuple(entry.strip().split("/")) for entry in entries.split(","))
    return {each[0]: each for each in spellings}


def in_words(number: int) -> str:
    """Spell a number in English words."""
    return " ".join(readings(str(number), "en")[0])


COLOURS = vocabulary("red, orange, yellow, green, blue, purple/violet")
FORMS = vocabulary(
    "circle/disc/ball, square/rectangle, triangle, star, cross/plus sign/plus shape, heart"
)
# "One" is left out, since an honest answer may say "the red one".
NUMBERS: Vocabulary = {in_words(n): (in_words(n), str(n)) for n in range(2, 21)}


@dataclass(frozen=True)
class Answer:
    """A slot's reference answer, with the spellings that its checks accept and reject."""

    reference: str
    accept: tuple[tuple[str, ...], ...]
    reject: tuple[str, ...]

    def checks(self) -> dict[str, Any]:
        return {"accept": [list(each) for each in self.accept], "reject": list(self.reject)}


def naming(
    reference: str,
    words: Vocabulary,
    right: Iterable[str],
    *,
    harmless: Iterable[str] = (),
    wrong: Iterable[str] = (),
) -> Answer:
    """Build an answer that must name all of `right`, and no other of `words` but the `harmless`.

    `harmless` values are those that an honest answer may echo. `wrong` are further phrases that
    fail it.
    """
    needed = list(right)
    allowed = {*needed, *harmless}
    rivals = [each for value, some in words.items() if value not in allowed for each in some]
    return Answer(reference, tuple(words[value] for value in needed), (*rivals, *wrong))


def hedges(right: Iterable[str], other: Iterable[str]) -> list[str]:
    """Return the phrases that offer a right value and another one as alternatives.

    >>> hedges(["red"], ["blue"])
    ['red or blue', 'blue or red']
    """
    others = list(other)
    return [f"{a} or {b}" for x in right for y in others for a, b in ((x, y), (y, x))]
