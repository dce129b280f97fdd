"""Normalise text and cut it into tokens."""

import re
import unicodedata
from string import ascii_letters, digits

#: Of a reply. A run keeps a longer one whole, and the readers see its two ends.
MAX_REPLY_CHARS = 1_000_000
CJK = "\u3040-\u30ff\u3400-\u9fff"
_NUMBER_NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
DIGITS = {name: str(number) for number, name in enumerate(_NUMBER_NAMES.split())}

_IN_WORD = ascii_letters + digits
_PIECE = re.compile(r"\S{1,128}\s*|\s+")
_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(
    rf"[{CJK}]|\d+(?:\.\d+)?(?:st|nd|rd|th)?|[a-zA-Z]\d+|[^\W\d_{CJK}]+"
    r"|\*\*|[^\s_*`$\\\"']|\n"
)
_MARKS = str.maketrans(
    {"。": ".", "【": "[", "】": "]", "’": "'", "‘": "'", "–": "-", "−": "-", "…": "."}
    | dict.fromkeys("“”「」『』《》\ufe0f\u200b\ufeff", " ")
    | dict.fromkeys("✔✅☑", "✓")
    | dict.fromkeys("✘❌✖", "✗")
)
_CONTRACTION = re.compile(
    r"\b(?:can'?t|cannot|won't|its|thats|dont|isnt)\b|n't|'(?:s|m|re|d|ll|ve)\b"
    r"|\b[ei]\.[ge]\.|(?<=\d)\.0+\b",
    re.I,
)
_EXPANDED = {
    "can't": "can not",
    "cant": "can not",
    "dont": "do not",
    "isnt": "is not",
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


def bounded(text: str, most: int = MAX_REPLY_CHARS) -> str:
    """`text`, or its two ends if it has more than `most` characters.

    >>> bounded("yes, and so on and on: no", 12)
    'yes, \\n: no'
    """
    if len(text) <= most:
        return text
    # A word cut in two could pass for a letter or a number.
    head, tail = text[: most // 2].rstrip(_IN_WORD), text[-(most // 2) :].lstrip(_IN_WORD)
    return f"{head}\n{tail}"


def nfkc(text: str) -> str:
    """NFKC in linear time: it is quadratic on a run of combining marks, so runs are cut."""
    text = bounded(text)
    if text.isascii():
        return text
    pieces = [unicodedata.normalize("NFKC", piece) for piece in _PIECE.findall(text)]
    return bounded("".join(pieces))  # one character can become eighteen


def normalise(text: str) -> str:
    """Fold case, width, punctuation, spacing and the number words zero to twenty.

    >>> normalise(" Three  Electric_Bass! ")
    '3 electric bass'
    """
    return " ".join([DIGITS.get(word, word) for word in _WORD.findall(nfkc(text).lower())])


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class Tokens:
    """Words, numbers, single Chinese characters and punctuation, with contractions spelt out.

    `raw` keeps the spelling and `words` is the folded form. Both end with a line break, and
    so index -1 and the index after any word are always valid.
    """

    __slots__ = ("raw", "words")

    def __init__(self, text: str) -> None:
        if not text.isascii():
            text = nfkc(text).translate(_MARKS)
        text = _CONTRACTION.sub(lambda found: _EXPANDED.get(found[0].lower(), " "), text)
        self.raw: list[str] = [*_TOKEN.findall(text), "\n", "\n"]
        self.words = [DIGITS.get(word, word) for word in map(str.lower, self.raw)]


def is_word(token: str) -> bool:
    return token[0].isalnum()


def is_cjk(token: str) -> bool:
    return "\u3040" <= token[0] <= "\u9fff" and token[0].isalpha()
