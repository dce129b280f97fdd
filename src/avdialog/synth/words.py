"""English names and phrases for each sound source and its sound."""

from collections.abc import Sequence
from typing import NamedTuple


class SourceWords(NamedTuple):
    """The English phrases for one source. `look` takes the colour, unless that is only a trim."""

    noun: str
    look: str
    sounds: str
    sounding: str


WORDS = {
    "ambulance": SourceWords(
        "ambulance", "white ambulance", "sounds its siren", "sounding its siren"
    ),
    "bell": SourceWords("bell", "{} bell", "chimes", "chiming"),
    "bird": SourceWords("bird", "{} bird", "chirps", "chirping"),
    "car": SourceWords("car", "{} car", "honks its horn", "honking its horn"),
    "clock": SourceWords("alarm clock", "{} alarm clock", "beeps", "beeping"),
    "drum": SourceWords("drum", "{} drum", "is played", "being played"),
    "guitar": SourceWords("guitar", "{} guitar", "is strummed", "being strummed"),
    "person": SourceWords("person", "person in {}", "speaks", "speaking"),
    "telephone": SourceWords("telephone", "{} telephone", "rings", "ringing"),
}


def with_article(phrase: str) -> str:
    """Prefix the indefinite article.

    >>> with_article("bell"), with_article("orange bell")
    ('a bell', 'an orange bell')
    """
    return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"


def a_thing(kind: str, colour: str | None = None) -> str:
    """Name a source, or describe its look if a colour is given.

    >>> a_thing("clock"), a_thing("person", "red")
    ('an alarm clock', 'a person in red')
    """
    return with_article(WORDS[kind].look.format(colour) if colour else WORDS[kind].noun)


def a_sound(kind: str) -> str:
    """Describe a source that is making its sound.

    >>> a_sound("bird")
    'a bird chirping'
    """
    return f"{a_thing(kind)} {WORDS[kind].sounding}"


def join_phrases(phrases: Sequence[str], last: str = "and") -> str:
    """Join phrases as a list in a sentence.

    >>> join_phrases(["a"]), join_phrases(["a", "b", "c"], "and then")
    ('a', 'a, b and then c')
    """
    return f"{', '.join(phrases[:-1])} {last} {phrases[-1]}" if len(phrases) > 1 else phrases[0]
