"""Normalisation and tokenisation of replies: case, width, accents, Han characters and numbers."""

import re
import unicodedata
from functools import cache
from string import ascii_letters, digits
from typing import Any

from avdialog.base.unicode_scripts import (
    ACCENTED_ALPHABETS,
    CJK,
    COMBINING_ACCENTS,
    HAN_COMMON,
    HAN_RARE,
    HAN_UNIFIED,
    KANA,
    SOUTHEAST_ASIAN_LETTERS,
)
from avdialog.scoring.json_parser import MAX_REPLY_CHARS

_NUMBER_NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
DIGITS = {name: str(number) for number, name in enumerate(_NUMBER_NAMES.split())}
TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70}

_HAN_RUN = re.compile(f"[{HAN_COMMON}{HAN_RARE}]+")
# Whisper writes these too. OpenCC's table for Taiwan would also change simplified text.
_TAIWAN = str.maketrans("著妳", "着你")
_ACCENTED = re.compile(f"[{ACCENTED_ALPHABETS}]")
_ACCENT = re.compile(f"[{COMBINING_ACCENTS}]")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_SIGN = re.compile(r"(?<![^\s*(=])(?<!\d )[-−](?=\d)|(?:^|(?<=[i']s ))minus (?=\w)", re.IGNORECASE)
_COMPOUND = re.compile(
    rf"\b({'|'.join(TENS)})(?:[- ]({'|'.join(list(DIGITS)[1:10])}))?\b", re.IGNORECASE | re.ASCII
)


TENS |= {"eighty": 80, "ninety": 90}

# Thai, Lao, Burmese and Khmer put no space between words, so each letter is a token, as in Chinese.
_UNSPACED = SOUTHEAST_ASIAN_LETTERS + HAN_RARE
_IN_WORD = ascii_letters + digits
_PIECE = re.compile(r"\S{1,128}\s*|\s+")
_INVISIBLE = "\xad\u200c\u200d\u200e\u200f\u2060\u20e3\ufe0e\ufe0f"
_ACCIDENTAL = re.compile(r"(?<=\b[a-g])[#♯♭]")
_MARKS = str.maketrans(
    {"。": ".", "【": "[", "】": "]", "’": "'", "‘": "'", "–": "-", "−": "-", "…": "."}
    | {"।": ".", "॥": ".", "۔": ".", "؟": "?", "،": ",", "♯": "#"}
    | dict.fromkeys("“”「」『』《》\u200b\ufeff", " ")
    | dict.fromkeys(_INVISIBLE, "")
    | dict.fromkeys("✔✅☑", "✓")
    | dict.fromkeys("✘❌✖", "✗")
)
_CONTRACTION = re.compile(
    r"\b(?:can'?t|cannot|won't|its|thats|youre)\b|n't|'(?:s|m|re|d|ll|ve)\b"
    r"|nt\b(?:(?<=\bdont)|(?<=\bisnt)|(?<=\b(?:did|was|are|has)nt)|(?<=\b(?:does|have|were)nt)"
    r"|(?<=\b[cw]ouldnt)|(?<=\bshouldnt))"
    r"|\b[ei]\.[ge]\.|(?<=\d)\.0+\b",
    re.I,
)
_EXPANDED = {
    "can't": "can not",
    "cant": "can not",
    "nt": " not",
    "youre": "you are",
    "its": "it is",
    "thats": "that is",
    "cannot": "can not",
    "won't": "will not",
    "n't": " not",
    "'s": " is",
    "'m": " am",
    "'re": " are",
    "'d": " would",
    "'ll": " will",
    "'ve": " have",
    "e.g.": " for example ",
}


def truncate_middle(text: str, most: int = MAX_REPLY_CHARS) -> str:
    """Return `text`, or only its two ends if it has more than `most` characters.

    >>> truncate_middle("yes, and so on and on: no", 12)
    'yes, \\n: no'
    """
    if len(text) <= most:
        return text
    # A word cut in two could pass for a letter or a number.
    head, tail = text[: most // 2].rstrip(_IN_WORD), text[-(most // 2) :].lstrip(_IN_WORD)
    return f"{head}\n{tail}"


def nfkc(text: str) -> str:
    """Apply NFKC in linear time. It is quadratic on a run of combining marks, so runs are cut."""
    text = truncate_middle(text)
    if text.isascii():
        return text
    pieces = [unicodedata.normalize("NFKC", piece) for piece in _PIECE.findall(text)]
    return truncate_middle("".join(pieces))  # one character can become eighteen


@cache
def _patterns(with_marks: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compile the patterns of a word and of a token.

    To `re`, a vowel sign of Hindi or Tamil is no part of a word. Listing these combining marks
    takes a moment, so it waits for a text that has one.
    """
    mark = r"[^\s\S]"
    if with_marks:
        # Past U+FFFF a class is searched one entry at a time, and only rare scripts lie there.
        mark = f"[{''.join(filter(_is_mark, map(chr, range(0x300, 0x10000))))}]"
    letter = rf"[^\W\d_{CJK}{_UNSPACED}]"
    return re.compile(rf"[^\W_]+(?:{mark}+[^\W_]*)*"), re.compile(
        rf"[{CJK}]|\d+(?:\.\d+)?(?:st|nd|rd|th)?|[a-zA-Z]\d+|{letter}+(?:{mark}+{letter}*)*"
        rf"|[{_UNSPACED}]{mark}*|\*\*|[^\s_*`$\\\"']|\n"
    )


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M" and character not in _INVISIBLE


def _has_marks(text: str) -> bool:
    return not text.isascii() and any(map(_is_mark, set(text)))


def normalise(text: str) -> str:
    """Fold case, width, punctuation, spacing and the number words zero to twenty.

    >>> normalise(" Three  Electric_Bass! ")
    '3 electric bass'
    >>> normalise("बेटी!"), normalise("C#")
    ('बेटी', 'c sharp')
    """
    text = nfkc(text).lower()
    if "#" in text or not text.isascii():
        text = _ACCIDENTAL.sub(lambda sign: " flat " if sign[0] == "♭" else " sharp ", text)
    words = _patterns(_has_marks(text))[0].findall(text)
    return " ".join([DIGITS.get(word, word) for word in words])


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class Tokens:
    """A text's words, numbers, Chinese characters and punctuation, with contractions spelt out.

    A word keeps its combining marks.

    `raw` keeps the spelling and `words` is the folded form. Both end with a line break, and
    so index -1 and the index after any word are always valid.
    """

    __slots__ = ("raw", "words")

    def __init__(self, text: str) -> None:
        if not text.isascii():
            text = nfkc(text).translate(_MARKS)
        text = _CONTRACTION.sub(lambda match: _EXPANDED.get(match[0].lower(), " "), text)
        self.raw: list[str] = [*_patterns(_has_marks(text))[1].findall(text), "\n", "\n"]
        self.words = [DIGITS.get(word, word) for word in map(str.lower, self.raw)]


def is_word(token: str) -> bool:
    return token[0].isalnum()


def is_cjk(token: str) -> bool:
    return KANA[0] <= token[0] <= HAN_UNIFIED[-1] and token[0].isalpha()


def fold(text: str) -> str:
    """Simplify Han characters, strip accents and write 20 to 99 in digits. Case is kept.

    A minus sign becomes a word, so that -8 is not 8.

    >>> fold("Zoë的貓 is twenty-three, not 1,000")
    'Zoe的猫 is 23, not 1000'
    """
    if not text.isascii():
        text = _ACCENTED.sub(lambda letter: _unaccented(letter[0]), nfkc(text))
        text = _HAN_RUN.sub(lambda run: simplified(run[0]), text)
    text = _SIGN.sub("negative ", _THOUSANDS.sub("", text))
    return _COMPOUND.sub(_in_digits, text) if "ty" in text.lower() else text


def simplified(han: str) -> str:
    """Convert a run of Han characters to their simplified forms."""
    return str(_simplifier().convert(han)).translate(_TAIWAN)


@cache
def _unaccented(letter: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", letter))


def _in_digits(match: re.Match[str]) -> str:
    return str(TENS[match[1].lower()] + int(DIGITS[(match[2] or "zero").lower()]))


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")
