"""The ways in which a number in digits may be spoken, in English and Chinese."""

import re

from avdialog.scoring.answers.text import DIGITS, TENS

_SMALL = list(DIGITS)
_TENS = {number // 10: name for name, number in TENS.items()}
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_HAN_DIGITS = "零一二三四五六七八九"
_HAN_SCALES = {10**8: "亿", 10**4: "万", 1000: "千", 100: "百", 10: "十"}
_NUMBER = re.compile(r"([0-9]+)(?:\.([0-9]+))?(st|nd|rd|th)?")
_MOST_DIGITS = 15


def number_readings(token: str, lang: str) -> list[list[str]]:
    """Return the ways to say a number, the usual one first.

    The list is empty for other tokens and other languages.

    >>> [" ".join(words) for words in number_readings("1905", "en")][:2]
    ['one thousand nine hundred five', 'nineteen oh five']
    >>> ["".join(words) for words in number_readings("1905", "zh")]
    ['一千九百零五', '一九零五']
    """
    match = _NUMBER.fullmatch(token)
    if not match or lang not in ("en", "zh"):
        return []
    whole, fraction, ordinal = match.groups()
    names, point = (_SMALL, "point") if lang == "en" else (list(_HAN_DIGITS), "点")
    spelt = [names[int(digit)] for digit in whole]
    ways = [spelt]
    if lang == "en":
        ways = [*_in_pairs(whole), spelt, ["oh" if word == "zero" else word for word in spelt]]
    if len(whole) <= _MOST_DIGITS:
        ways.insert(0, _english(int(whole)) if lang == "en" else list(_chinese(int(whole))))
    if fraction:
        ways = [[*way, point, *(names[int(digit)] for digit in fraction)] for way in ways]
    if ordinal and lang == "en":
        *first, last = ways[0]
        return [[*first, _ORDINALS.get(last, f"{re.sub('y$', 'ie', last)}th")]]
    return ways


def _english(number: int) -> list[str]:
    if number <= 20:
        return [_SMALL[number]]
    scale = next((scale for scale in _SCALES if number >= scale), 10)
    high, rest = divmod(number, scale)
    head = [_TENS[high]] if scale == 10 else [*_english(high), _SCALES[scale]]
    return head + _english(rest) if rest else head


def _in_pairs(digits: str) -> list[list[str]]:
    """Spell digits in pairs, as a year, a time or a room number is said."""
    if len(digits) not in (3, 4):
        return []
    high, low = divmod(int(digits), 100)
    if not low:
        return [[*_english(high), "hundred"]]
    zero = ["oh"] if low < 10 else []
    return [_english(high) + zero + _english(low)]


def _chinese(number: int, leading: bool = True) -> str:
    if number < 10:
        return _HAN_DIGITS[number]
    scale = next(scale for scale in _HAN_SCALES if number >= scale)
    high, rest = divmod(number, scale)
    head = "" if leading and (high, scale) == (1, 10) else _chinese(high, leading)
    zero = "零" if rest < scale // 10 else ""
    tail = zero + _chinese(rest, False) if rest else ""
    return head + _HAN_SCALES[scale] + tail
