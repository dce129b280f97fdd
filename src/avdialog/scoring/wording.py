"""Measures of what was said: word errors, mixed languages, repetition and recall."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from avdialog.base.languages import standard_code
from avdialog.scoring.answers._text import DIGITS, bounded, nfkc, normalise
from avdialog.scoring.markup import HAN
from avdialog.scoring.numerals import TENS
from avdialog.scoring.spelling import folded, spoken_words, unaccented

#: Of each list of accepted or rejected values.
MAX_SPELLINGS = 200

_IS_HAN = re.compile(f"[{HAN}]")
_HAN_RUN = re.compile(f"[{HAN}]+")
_LATIN = "a-z\xdf-\xf6\xf8-\u024f\u1e00-\u1eff"
_LATIN_WORD = re.compile(f"[{_LATIN}]+(?:'[{_LATIN}]+)*")
_URL = re.compile(r"(?:https?://|www\.)[!-~]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_TENS_DIGIT = {word: digit for digit, word in TENS.items()}
_COMPOUND = re.compile(rf"\b({'|'.join(_TENS_DIGIT)})(?:[- ]({'|'.join(list(DIGITS)[1:10])}))?\b")


@dataclass(frozen=True)
class Errors:
    """Add up both fields over texts before dividing, since `length` may be 0."""

    #: Substitutions, deletions and insertions.
    edits: int
    #: The words and Han characters of the reference.
    length: int


def word_errors(text: str, heard: str, lang: str) -> Errors:
    """How far a transcript is from `text`, in words and Han characters.

    Only what can be heard counts. A number in digits is read as the other side has it, if that
    is one of its readings. Against an empty text all that was heard is inserted, and `length` is 0.

    >>> word_errors("**I'm** 23!", "I am twenty-three.", "en")
    Errors(edits=0, length=4)
    >>> word_errors("我有2个iPhone。", "我有兩個 phone", "zh")
    Errors(edits=1, length=5)
    >>> word_errors("😀", "thank you", "en"), word_errors("thank you", "", "en")
    (Errors(edits=2, length=0), Errors(edits=2, length=2))
    """
    wanted, got = spoken_words(text, heard, standard_code(lang))
    if not wanted or not got:
        return Errors(len(wanted) + len(got), len(wanted))
    import jiwer

    found = jiwer.process_words(" ".join(wanted), " ".join(got))
    return Errors(found.substitutions + found.deletions + found.insertions, len(wanted))


def is_mixed(reply: str, lang: str, user_said: Sequence[str]) -> bool:
    """Whether at least 2, and over 10%, of a reply's units are in the other script.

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
    """The Jaccard index of two texts' character trigrams, with case, width and spacing folded.

    A text of under three characters is its own one trigram, so it matches only itself.

    >>> similarity("I  see.", "i see"), similarity("", " "), similarity("ok", "ok!")
    (0.75, 1.0, 0.0)
    """
    first, second = _trigrams(a), _trigrams(b)
    return len(first & second) / len(first | second)


def names(text: str, spellings: Sequence[str]) -> bool:
    """Whether `text` holds one of `spellings`: as whole words, or anywhere if it is in Han.

    Plurals and possessives count. So does a denial: it looks at words, not at their meaning.

    >>> names("Those are Milo's puppies.", ["puppy"]), names("A category.", ["cat"])
    (True, False)
    >>> names("你的貓叫Milo吧", ["猫"]), names("你的貓叫Milo吧", ["milo"])
    (True, True)
    """
    folded = _searchable(text)
    return any(pattern.search(folded) for pattern in map(_compiled, spellings) if pattern)


def are_spellings(values: Sequence[str]) -> bool:
    """Whether they are within the limit, and `names` could find each."""
    return len(values) <= MAX_SPELLINGS and all(names(value, [value]) for value in values)


@lru_cache(maxsize=4096)
def _compiled(spelling: str) -> re.Pattern[str] | None:
    searchable = _searchable(spelling)
    return re.compile(_pattern(searchable)) if searchable else None


def _by_script(text: str) -> tuple[list[str], list[str]]:
    text = folded(_URL.sub(" ", bounded(text)))
    return _IS_HAN.findall(text), _LATIN_WORD.findall(text)


def _trigrams(text: str) -> set[str]:
    text = " ".join(nfkc(text).casefold().split())
    return {text[at : at + 3] for at in range(max(len(text) - 2, 1))}


def _searchable(text: str) -> str:
    text = _THOUSANDS.sub("", _HAN_RUN.sub(r" \g<0> ", unaccented(folded(text))))
    # Each stays one word, so that neither "twenty-three" nor "3.5" names 3.
    text = _COMPOUND.sub(lambda m: f"{_TENS_DIGIT[m[1]]}{DIGITS[m[2] or 'zero']}", text)
    return normalise(re.sub(r"(?<=\d)\.(?=\d)", "point", text))


def _pattern(spelling: str) -> str:
    body = re.escape(spelling)
    if _IS_HAN.match(spelling[-1]):
        end = ""
    else:
        end = r"(?!\S)"
        if re.search(r"[^aeiou\W\d]y$", spelling):
            body = f"{body[:-1]}(?:ys?|ies)"
        elif stem := re.fullmatch(r"(.+[^f])(fe?)", body):
            body = f"{stem[1]}(?:{stem[2]}s?|ves)"
        elif spelling[-1].isalpha():
            body += "(?:e?s)?" if spelling.endswith(("s", "x", "z", "ch", "sh", "o")) else "s?"
    return ("" if _IS_HAN.match(spelling) else r"(?<!\S)") + body + end
