"""English names and phrases for each sound source and its sound."""

from collections.abc import Sequence
from typing import NamedTuple


class Words(NamedTuple):
    """The English phrases for one source. `look` takes the colour, unless that is only a trim."""

    noun: str
    look: str
    sounds: str
    sounding: str


WORDS = {
    "ambulance": Words("ambulance", "white ambulance", "sounds its siren", "sounding its siren"),
    "bell": Words("bell", "{} bell", "chimes", "chiming"),
    "bird": Words("bird", "{} bird", "chirps", "chirping"),
    "car": Words("car", "{} car", "honks its horn", "honking its horn"),
    "clock": Words("alarm clock", "{} alarm clock", "beeps", "beeping"),
    "drum": Words("drum", "{} drum", "is played", "being played"),
    "guitar": Words("guitar", "{} guitar", "is strummed", "being strummed"),
    "person": Words("person", "person in {}", "speaks", "speaking"),
    "telephone": Words("telephone", "{} telephone", "rings", "ringing"),
}


def one(phrase: str) -> str:
    """Prefix the indefinite article.

    >>> one("bell"), one("orange bell")
    ('a bell', 'an orange bell')
    """
    return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"


def a_thing(kind: str, colour: str | None = None) -> str:
    """Name a source, or describe its look if a colour is given.

    >>> a_thing("clock"), a_thing("person", "red")
    ('an alarm clock', 'a person in red')
    """
    return one(WORDS[kind].look.format(colour) if colour else WORDS[kind].noun)


def a_sound(kind: str) -> str:
    """Describe a source that is making its sound.

    >>> a_sound("bird")
    'a bird chirping'
    """
    return f"{a_thing(kind)} {WORDS[kind].sounding}"


def listed(phrases: Sequence[str], last: str = "and") -> str:
    """Join phrases as a list in a sentence.

    >>> listed(["a"]), listed(["a", "b", "c"], "and then")
    ('a', 'a, b and then c')
    """
    return f"{', '.join(phrases[:-1])} {last} {phrases[-1]}" if len(phrases) > 1 else phrases[0]
