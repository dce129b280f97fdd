"""Text metrics: word errors with their text normalisation, language mixing and repetition.

Texts are compared as lists of spoken words, in which two spellings of one thing are the same.

British and American spellings, contractions, titles and fillers are those of Whisper's English
normaliser, from the whisper-normalizer package. Its other steps are not used: they delete words
in brackets, turn "twenty three" into one word, and split the words of Indian scripts at their
vowels.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from avdialog.base.labels import standard_language_code
from avdialog.base.unicode_scripts import (
    COMBINING_ACCENTS,
    HAN,
    KANA,
    LATIN_LOWER,
    SOUTHEAST_ASIAN,
    VOWEL_POINTS,
)
from avdialog.scoring.answers.text import nfkc, simplified, truncate_middle
from avdialog.scoring.markup import strip_markup
from avdialog.scoring.numerals import number_readings

_HAN_RUN = re.compile(f"[{HAN}]+")
_ACCENT = re.compile(f"[{COMBINING_ACCENTS}{VOWEL_POINTS}]")
#: In these an accent is a tone, and makes another word.
_TONAL = ("vi", "yo")
# Kana, Thai, Lao, Burmese and Khmer have no spaces either, so each letter is a unit.
_UNSPACED = HAN + KANA + SOUTHEAST_ASIAN
_UNIT = (
    rf"(?V1)[\p{{L}}&&[{_UNSPACED}]]\p{{M}}*|〇|\d+(?:\.\d+)?(?:(?:st|nd|rd|th|(?<=0)s)\b)?"
    rf"|[\p{{L}}\p{{N}}--[\d{_UNSPACED}]][\p{{L}}\p{{M}}--[{_UNSPACED}]]*"
)
#: The most words that may be written as one, as in "U N E S C O".
_LONGEST_COMPOUND = 6

_AMOUNT = r"(?<![\d.])(\d+(?:\.\d+)?)"
_SIZE = r"( (?:thousand|million|billion)\b)?"
_UNDER_100 = "|".join(
    number_readings(f"{number}{ending}", "en")[0][0]
    for number in (*range(1, 20), *range(20, 100, 10))
    for ending in ("", "th")
)
_MEASURES = {
    "km": "kilometers",
    "cm": "centimeters",
    "mm": "millimeters",
    "ml": "milliliters",
    "kg": "kilograms",
    "mg": "milligrams",
    "lbs?": "pounds",
    "mph": "miles per hour",
}
# Signs and short forms, as they are spoken.
_ANY_LANGUAGE = [
    (r"(?<=\d),(?=\d{3}(?!\d))", ""),
    (r"(?<=\d)\.0+\b", ""),
]
_SPOKEN = {
    "en": [
        (r"\$(\d+)\.(?:0(?=\d)|(?=\d\d))(\d\d?)\b(?! [mb]illion)", r" \1 dollars \2 cents "),
        (rf"\${_AMOUNT}{_SIZE}", r" \1\2 dollars "),
        (rf"£{_AMOUNT}{_SIZE}", r" \1\2 pounds "),
        (rf"€{_AMOUNT}{_SIZE}", r" \1\2 euros "),
        (r"%|\bper cent\b", " percent "),
        (r"\b(dollar|pound|euro|cent)\b", r"\1s"),
        (r"\bdollars and(?= [\w -]{1,14} cents\b)", "dollars"),
        *((rf"(?<=\d) ?{short}\b", f" {long}") for short, long in _MEASURES.items()),
        (r"&", " and "),
        (r"° ?c\b", " degrees celsius "),
        (r"° ?f\b", " degrees fahrenheit "),
        (r"°", " degrees "),
        (r"(?<=\d):00\b|\bo'? ?clock\b", " "),
        (r"(?<=\d):0(?=\d\b)", " oh "),
        (r"(?<=\d0)'s\b", "s"),
        (r"\be\.g\.", " for example "),
        (r"\bi\.e\.", " that is "),
        (r"\ba(?= (?:hundred|thousand|million|billion)\b)", "one"),
        (rf"\b(hundred|thousand|[mb]illion) and(?= (?:{_UNDER_100})\b)", r"\1"),
    ],
    "zh": [
        (rf"{_AMOUNT} ?%", r"百分之\1"),
        (rf"¥ ?{_AMOUNT}", r"\1元"),
        (r"°c?", "度"),
        (r"(?<=\d):00(?!\d)", "点"),
        (r"(?<=\d):(?=\d\d(?!\d))", "点"),
    ],
}
_INITIALS = re.compile(r"(?<![a-z.])[a-z](?:\.[a-z](?![a-z]))+")
#: Languages whose Latin words are taken for English.
_ENGLISH = ("en", "zh", "und")
# What the normaliser's lists lack, or have wrong.
_EXTRA_SPELLINGS = {
    "ok": "okay",
    "alright": "all right",
    "cannot": "can not",
    "cant": "can not",
    "its": "it is",
    "thats": "that is",
    "dont": "do not",
    "isnt": "is not",
    "til": "till",
    "vs": "versus",
    "etc": "et cetera",
    "doughnut": "donut",
    "doughnuts": "donuts",
    "barbeque": "barbecue",
    "kerb": "curb",
    "whisky": "whiskey",
    "racquet": "racket",
    "flier": "flyer",
    "adviser": "advisor",
    "archaeology": "archeology",
    "pummelling": "pummeling",
    "两": "二",
    "〇": "零",
    "幺": "一",
}
_MONTHS = "january february march april may june july august september october november december"
#: What is read as a word only if one text has that word more often. "St" may also be a title.
_AMBIGUOUS_ABBREVIATIONS = (
    ("street", r"\bst\b"),
    ("drive", r"\bdr\b"),
    ("avenue", r"\bave\b"),
    ("road", r"\brd\b"),
    ("number", r"(?:#|\bno\.)(?= ?\d)"),
    ("minus", r"(?<!\w)[-−](?=\d)"),
    ("minus", r"(?<=\d) ?[-−–] ?(?=\d)"),  # Whisper's "5-2", unless a sign explains the word
    ("to", r"(?<=\d)[-–](?=\d)"),
    ("plus", r"\+"),
    ("equals", "="),
    ("at", "@"),
    ("dot", r"(?<=[a-z])\.(?=[a-z]{2})"),
    ("and", r"'n'"),
    *((month, rf"\b{month[:3]}\b") for month in _MONTHS.split()),
)

_IS_HAN = re.compile(f"[{HAN}]")
_LATIN_WORD = re.compile(f"[{LATIN_LOWER}]+(?:'[{LATIN_LOWER}]+)*")
_URL = re.compile(r"(?:https?://|www\.)[!-~]+")


@dataclass(frozen=True)
class WordErrors:
    """Word errors in one text. Sum both fields over texts before dividing, as `length` may be 0."""

    #: Substitutions, deletions and insertions.
    edits: int
    #: The words and Han characters of the reference.
    length: int


def word_errors(text: str, heard: str, lang: str) -> WordErrors:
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
    reference, hypothesis = _spoken_words(text, heard, standard_language_code(lang))
    if not reference or not hypothesis:
        return WordErrors(len(reference) + len(hypothesis), len(reference))
    import jiwer

    counts = jiwer.process_words(" ".join(reference), " ".join(hypothesis))
    return WordErrors(counts.substitutions + counts.deletions + counts.insertions, len(reference))


def missing_phrases(phrases: Sequence[str], heard: str, lang: str) -> list[str]:
    """Return the words or phrases that a transcript lacks, folded as for `word_errors`.

    One that is listed twice must be heard twice.

    >>> missing_phrases(["wheat", "grey", "three", "three"], "Allergic to weed, 3 gray.", "en")
    ['wheat', 'three']
    """
    missing, wanted = [], Counter[str]()
    for phrase in phrases:
        words, said = _spoken_words(phrase, heard, standard_language_code(lang))
        wanted[phrase] += 1
        times = sum(said[at : at + len(words)] == words for at in range(len(said)))
        if not words or times < wanted[phrase]:
            missing.append(phrase)
    return missing


def mixes_languages(reply: str, lang: str, user_said: Sequence[str]) -> bool:
    """Return whether at least 2, and over 10%, of a reply's units are in the other script.

    The units are Han characters and Latin words, less those of either script that the user said.

    >>> mixes_languages("别担心，just relax。", "zh", ["我很紧张"])
    True
    >>> mixes_languages("别担心，just relax。", "zh", ["我不会 relax"])
    False
    """
    known = {unit for line in user_said for units in _by_script(line) for unit in units}
    han, latin = (sum(unit not in known for unit in units) for units in _by_script(reply))
    other = latin if standard_language_code(lang) == "zh" else han
    return other >= 2 and 10 * other > han + latin


def trigram_similarity(a: str, b: str) -> float:
    """Return the Jaccard index of two texts' character trigrams, folding case, width and spacing.

    A text of under three characters is its own one trigram, so it matches only itself.

    >>> trigram_similarity("I  see.", "i see")
    0.75
    >>> trigram_similarity("", " "), trigram_similarity("ok", "ok!")
    (1.0, 0.0)
    """
    first, second = _trigrams(a), _trigrams(b)
    return len(first & second) / len(first | second)


class _EnglishRules(NamedTuple):
    short_forms: list[tuple[re.Pattern[str], str]]
    spellings: dict[str, str]
    fillers: re.Pattern[str]


def _fold_text(text: str) -> str:
    """Strip markup, and fold case, character width and traditional Han characters."""
    text = nfkc(strip_markup(truncate_middle(text))).casefold().replace("’", "'")
    return _HAN_RUN.sub(lambda run: simplified(run[0]), text)


def _spoken_words(first: str, second: str, lang: str) -> tuple[list[str], list[str]]:
    """Split two texts into spoken words. What can be said in several ways follows the other text.

    >>> _spoken_words("Dr. Grey's e-mail, in the 1990s", "doctor Gray's email in the 90s", "en")[0]
    ['doctor', 'gray', 'is', 'email', 'in', 'the', 'nineteen', 'nineties']
    """
    a, b = (_fold_text(text) for text in (first, second))
    surplus = Counter(re.findall("[a-z]+", a))
    surplus.subtract(re.findall("[a-z]+", b))
    for word, short in _AMBIGUOUS_ABBREVIATIONS:
        if surplus[word]:
            (a, in_a), (b, in_b) = (re.subn(short, f" {word} ", text) for text in (a, b))
            surplus[word] += in_a - in_b
    x, y = _words(a, lang), _words(b, lang)
    x, y = _spell_numbers(x, y, lang), _spell_numbers(y, x, lang)
    return list(_join_compounds(x, y)), list(_join_compounds(y, x))


def _words(text: str, lang: str) -> list[str]:
    import regex

    text = text if lang in _TONAL else _unaccented(text)
    for pattern, spoken in (*_ANY_LANGUAGE, *_SPOKEN.get(lang, ())):
        text = re.sub(pattern, spoken, text)
    text = _INITIALS.sub(lambda match: match[0].replace(".", ""), text)
    if lang not in _ENGLISH:
        return list(regex.findall(_UNIT, text))
    english = _english_rules()
    text = _HAN_RUN.sub(r" \g<0> ", text).replace("shan't", "shall not")
    for short, long in english.short_forms:
        text = short.sub(long, text)
    units = regex.findall(_UNIT, english.fillers.sub(" ", text))
    return " ".join([english.spellings.get(unit, unit) for unit in units]).split()


@cache
def _english_rules() -> _EnglishRules:
    from whisper_normalizer.english import EnglishTextNormalizer

    whisper = EnglishTextNormalizer()
    return _EnglishRules(
        [(re.compile(short), long) for short, long in whisper.replacers.items()],
        whisper.standardize_spellings.mapping | _EXTRA_SPELLINGS,
        re.compile(whisper.ignore_patterns),
    )


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    return nfkc(_ACCENT.sub("", "".join([unicodedata.normalize("NFD", c) for c in text])))


def _spell_numbers(units: list[str], others: list[str], lang: str) -> list[str]:
    """Spell out the numbers in `units`, as `others` says them or else in the usual way."""
    other_text, shared = f" {' '.join(others)} ", set(others)
    months = set(_MONTHS.split())

    @cache
    def read(unit: str, in_date: bool) -> list[str]:
        ways = _readings(unit, lang)
        if not ways or (unit in shared and not in_date):
            return ways[0] if ways else [unit]
        ways += _readings(unit, "en" if lang == "zh" else "zh")
        if in_date and len(unit) <= 2:
            ways = number_readings(f"{unit}th", lang) + ways
        return next((way for way in ways if f" {' '.join(way)} " in other_text), ways[0])

    before = ["", *units]
    return [
        word
        for at, unit in enumerate(units)
        for word in read(
            unit, before[at] in months or not months.isdisjoint(units[at + 1 : at + 2])
        )
    ]


def _readings(unit: str, lang: str) -> list[list[str]]:
    """Return the ways to say a number, a decade, or a time that is written with a full stop."""
    if lang == "en" and re.fullmatch(r"[0-9]*0s", unit):
        ways = number_readings(unit[:-1], lang)
        # "nineteen nineties", but "two thousands"
        ways = ways[1:2] + ways if len(unit) == 5 and not unit.endswith("000s") else ways
        return [[*way[:-1], f"{re.sub('y$', 'ie', way[-1])}s"] for way in ways]
    ways = number_readings(unit, lang)
    if lang == "en" and re.fullmatch(r"[0-9]{1,2}\.[0-9]{2}", unit):
        ways += number_readings(unit.replace(".", ""), lang)[1:2]
    return ways


def _join_compounds(words: list[str], others: list[str]) -> Iterator[str]:
    """Join the `words` that `others` has only as one word: "ice cream" as "icecream"."""
    known, other_text = set(others), f" {' '.join(others)} "
    joins = cache(lambda *parts: f" {' '.join(parts)} " not in other_text)
    at = 0
    while at < len(words):
        size = 1
        for count in range(2, min(_LONGEST_COMPOUND, len(words) - at) + 1):
            parts = words[at : at + count]
            if (one := "".join(parts)) in known and not one.isdigit() and joins(*parts):
                size = count
        yield "".join(words[at : at + size])
        at += size


def _by_script(text: str) -> tuple[list[str], list[str]]:
    text = _fold_text(_URL.sub(" ", truncate_middle(text)))
    return _IS_HAN.findall(text), _LATIN_WORD.findall(text)


def _trigrams(text: str) -> set[str]:
    text = " ".join(nfkc(text).casefold().split())
    return {text[at : at + 3] for at in range(max(len(text) - 2, 1))}
