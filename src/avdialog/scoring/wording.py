"""Measures of what was said: word errors, mixed languages and repetition."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from avdialog.base.languages import standard_code
from avdialog.scoring.answers._text import bounded, nfkc
from avdialog.scoring.markup import HAN
from avdialog.scoring.spelling import folded, spoken_words

_IS_HAN = re.compile(f"[{HAN}]")
_LATIN = "a-z\xdf-\xf6\xf8-\u024f\u1e00-\u1eff"
_LATIN_WORD = re.compile(f"[{_LATIN}]+(?:'[{_LATIN}]+)*")
_URL = re.compile(r"(?:https?://|www\.)[!-~]+")


@dataclass(frozen=True)
class Errors:
    """Word errors in one text. Sum both fields over texts before dividing, as `length` may be 0."""

    #: Substitutions, deletions and insertions.
    edits: int
    #: The words and Han characters of the reference.
    length: int


def word_errors(text: str, heard: str, lang: str) -> Errors:
    """Count the edits from `text` to its transcript, in words and Han characters.

    Only what can be heard counts. A number in digits is read as the other side has it, if that
    is one of its readings. Against an empty text all that was heard is inserted, and `length` is 0.

    >>> vars(word_errors("**I'm** 23!", "I am twenty-three.", "en"))
    {'edits': 0, 'length': 4}
    >>> vars(word_errors("我有2个iPhone。", "我有兩個 phone", "zh"))
    {'edits': 1, 'length': 5}
    >>> vars(word_errors("😀", "thank you", "en")), vars(word_errors("thank you", "", "en"))
    ({'edits': 2, 'length': 0}, {'edits': 2, 'length': 2})
    """
    reference, hypothesis = spoken_words(text, heard, standard_code(lang))
    if not reference or not hypothesis:
        return Errors(len(reference) + len(hypothesis), len(reference))
    import jiwer

    found = jiwer.process_words(" ".join(reference), " ".join(hypothesis))
    return Errors(found.substitutions + found.deletions + found.insertions, len(reference))


def is_mixed(reply: str, lang: str, user_said: Sequence[str]) -> bool:
    """Return whether at least 2, and over 10%, of a reply's units are in the other script.

    The units are Han characters and Latin words, less those of either script that the user said.

    >>> is_mixed("别担心，just relax。", "zh", ["我很紧张"])
    True
    >>> is_mixed("别担心，just relax。", "zh", ["我不会 relax"])
    False
    """
    known = {unit for line in user_said for units in _by_script(line) for unit in units}
    han, latin = (sum(unit not in known for unit in units) for units in _by_script(reply))
    other = latin if standard_code(lang) == "zh" else han
    return other >= 2 and 10 * other > han + latin


def similarity(a: str, b: str) -> float:
    """Return the Jaccard index of two texts' character trigrams, folding case, width and spacing.

    A text of under three characters is its own one trigram, so it matches only itself.

    >>> similarity("I  see.", "i see")
    0.75
    >>> similarity("", " "), similarity("ok", "ok!")
    (1.0, 0.0)
    """
    first, second = _trigrams(a), _trigrams(b)
    return len(first & second) / len(first | second)


def _by_script(text: str) -> tuple[list[str], list[str]]:
    text = folded(_URL.sub(" ", bounded(text)))
    return _IS_HAN.findall(text), _LATIN_WORD.findall(text)


def _trigrams(text: str) -> set[str]:
    text = " ".join(nfkc(text).casefold().split())
    return {text[at : at + 3] for at in range(max(len(text) - 2, 1))}
