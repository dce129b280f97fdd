"""Give one form to what can be written in several: accents, Han characters and numbers."""

import re
import unicodedata
from functools import cache
from typing import Any

from avdialog.scoring.answers._text import DIGITS, TENS, nfkc

_HAN_RUN = re.compile("[\u3400-\u9fff\U00020000-\U000323af]+")
# Whisper writes these too. OpenCC's table for Taiwan would also change simplified text.
_TAIWAN = str.maketrans("著妳", "着你")
_ACCENTED = re.compile("[\xc0-\u04ff\u1e00-\u1fff]")
_ACCENT = re.compile("[\u0300-\u036f]")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_SIGN = re.compile(r"(?<![^\s*(=])(?<!\d )[-−](?=\d)|(?:^|(?<=[i']s ))minus (?=\w)", re.IGNORECASE)
_COMPOUND = re.compile(
    rf"\b({'|'.join(TENS)})(?:[- ]({'|'.join(list(DIGITS)[1:10])}))?\b", re.IGNORECASE | re.ASCII
)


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


def _in_digits(found: re.Match[str]) -> str:
    return str(TENS[found[1].lower()] + int(DIGITS[(found[2] or "zero").lower()]))


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")
