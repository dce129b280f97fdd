"""What counts as right, and the words that answers are made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from avdialog.scoring.numerals import readings

#: The spellings of each value that an answer can have.
Vocabulary = Mapping[str, tuple[str, ...]]


def vocabulary(entries: str) -> Vocabulary:
    """From values between commas, each with its other spellings after slashes.

    >>> vocabulary("red, purple/violet")
    {'red': ('red',), 'purple': ('purple', 'violet')}
    """
    spellings = (tuple(entry.strip().split("/")) for entry in entries.split(","))
    return {each[0]: each for each in spellings}


def in_words(number: int) -> str:
    return " ".join(readings(str(number), "en")[0])


COLOURS = vocabulary("red, orange, yellow, green, blue, purple/violet")
FORMS = vocabulary(
    "circle/disc/ball, square/rectangle, triangle, star, cross/plus sign/plus shape, heart"
)
# "One" is left out, since an honest answer may say "the red one".
NUMBERS: Vocabulary = {in_words(n): (in_words(n), str(n)) for n in range(2, 21)}


@dataclass(frozen=True)
class Answer:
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
    """It must name all of `right` and no other of `words`, apart from the `harmless` ones.

    Those are what an honest answer may echo. `wrong` are further phrases that fail it.
    """
    needed = list(right)
    allowed = {*needed, *harmless}
    rivals = [each for value, some in words.items() if value not in allowed for each in some]
    return Answer(reference, tuple(words[value] for value in needed), (*rivals, *wrong))


def hedges(right: Iterable[str], other: Iterable[str]) -> list[str]:
    """Phrases that offer a value which may be mentioned as a second guess.

    >>> hedges(["red"], ["blue"])
    ['red or blue', 'blue or red']
    """
    others = list(other)
    return [f"{a} or {b}" for x in right for y in others for a, b in ((x, y), (y, x))]
