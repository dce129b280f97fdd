"""Text preparation for TTS: removing markup, and splitting by language and length."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal

from avdialog.base.unicode_scripts import HAN
from avdialog.scoring.markup import strip_markup

WritingSystem = Literal["han", "latin", "other"]

# espeak-ng and Piper read [[...]] as phonemes and \x01 as a command; others obey <tags> or [tags].
_COMMANDS = re.compile(r"[\[\]<>\x00-\x1f\x7f\ud800-\udfff]")
_HAN = re.compile(f"[{HAN}々]")
# English engines say Greek letters and signs such as the micro sign by name, as a reader would.
_LATIN_NAMES = ("LATIN", "GREEK", "MICRO", "MODIFIER", "FEMININE", "MASCULINE", "MATHEMATICAL")
_BREAKS = tuple(map(re.compile, (r"[.!?]\s|[。！？]", r"[,;:]\s|[，；：、]", r"\s")))


def speakable(text: str) -> str:
    """Return `text` without markup and engine commands, or "" if it has no letter or digit.

    >>> speakable("**Well done!** 🎉"), speakable("... 🎉")
    ('Well done!', '')
    """
    text = " ".join(_COMMANDS.sub(" ", strip_markup(text)).split())
    return text if any(map(str.isalnum, text)) else ""


@lru_cache
def base_language(tag: str) -> str:
    """Return the base language of a tag.

    >>> base_language("zh_CN"), base_language("cmn"), base_language("en-us")
    ('zh', 'zh', 'en')
    """
    code = tag.lower().replace("_", "-").partition("-")[0]
    return {"eng": "en", "cmn": "zh", "zho": "zh"}.get(code, code)


def script_of(letter: str) -> WritingSystem:
    """Return the writing system of a letter."""
    if _HAN.match(letter):
        return "han"
    name = unicodedata.name(letter, "").removeprefix("FULLWIDTH ")
    return "latin" if name.startswith(_LATIN_NAMES) else "other"


def split_by_language(
    text: str, reader: Callable[[str], str], lang: str
) -> Iterator[tuple[str, str]]:
    """Split `text` into runs, each with the language that `reader` gives its letters.

    Digits and signs stay with the letters before them. A text with no letters is in `lang`.
    """
    readers = {letter: reader(letter) for letter in dict.fromkeys(text) if letter.isalpha()}
    start, current = 0, next(iter(readers.values()), lang)
    if len(set(readers.values())) > 1:
        for at, letter in enumerate(text):
            if readers.get(letter, current) != current:
                yield text[start:at].strip(), current
                start, current = at, readers[letter]
    yield text[start:], current


def split_by_length(text: str, longest: int) -> Iterator[str]:
    """Split into parts of at most `longest` characters, after a sentence, clause or word.

    >>> list(split_by_length("One, two. Three four five.", 16))
    ['One, two.', 'Three four five.']
    """
    while text:
        cut = longest
        if len(text) > longest:
            ends = ([match.end() for match in mark.finditer(text, 0, longest)] for mark in _BREAKS)
            cut = next((places[-1] for places in ends if places), longest)
        piece, text = text[:cut].strip(), text[cut:].lstrip()
        if any(map(str.isalnum, piece)):
            yield piece
