"""Shuffling a question's options without changing what any of them means."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from math import factorial, prod
from string import ascii_uppercase

from avdialog.data.items import Item
from avdialog.synth.rng import StableRandom

_QUANTIFIER = r"\b(?:all|none|both|neither|any|either|each|some|not|nothing|every\w*|one|two)\b"
_ELSEWHERE = r"(?:above|below|preceding|foregoing|following|previous|aforementioned|earlier)"
_OPTION = r"(?:options?|choices?|answers?|statements?|alternatives?)"
#: "All of the above": it means the same while the same options stand before it.
_SUMMARY = re.compile(
    rf"{_QUANTIFIER}[^.]{{0,40}}\b{_ELSEWHERE}\b(?! (?:the|an?|average|normal|\d))"
    rf"|\b{_ELSEWHERE} (?:{_OPTION}|two|three|four)|\b{_OPTION} (?:listed )?{_ELSEWHERE}"
    r"|^[an]ota$|\bthe (?:above|foregoing)(?:\W*$| (?:is|are)\b)"
    r"|(?:^|[是非有除了])(?:以上|以下|上述|下列|前述|上面|前面)(?:.{0,6}[都均皆全无無没沒不项項]|所有|$)"
    r"|上記|以上の(?:すべて|全て|いずれ|どれ)|위의? ?(?:모두|모든|보기|어느)"
    r"|oben ?genannt|\bobige|\bgenannten|ci-dessus|précédent(?:e?s)|\banteriores|\bacima\b"
    r"|\bprecedenti\b|bovenstaand|перечисленн|उपरोक्त|उपर्युक्त|yukarıdakiler",
    re.IGNORECASE,
)
_ORDINAL = r"(?:first|second|third|fourth|fifth|last|1st|2nd|3rd|[4-9]th|next|previous)"
#: An option that refers to others by position, such as "the first two".
_BY_POSITION = re.compile(
    rf"\b{_ORDINAL} (?:(?:two|three|four|[234]) )?{_OPTION}"
    rf"|\b(?:first|last) (?:two|three|four)(?:$|\W*$| (?:are|only)\b)"
    rf"|\b{_ORDINAL},? (?:and|n?or) (?:the )?{_ORDINAL}\W*$"
    r"|\bthe (?:former|latter)\W*$|\b(?:same as|as) (?:the )?(?:one )?above\W*$"
    rf"|\b{_OPTION} [(#]?[1-9]\b|\b(?:both|neither|either) \(?[1-9]\)? (?:and|n?or) \(?[1-9]\)?\W*$"
    r"|[前后後][两兩二三四][项項者]|[前后後][两兩二三][个個](?:选项|選項|都|均|$)"
    r"|第[一二三四五1-5][个個]?(?:项|項|选项|選項)|(?:选项|選項) ?[1-9一二三四]|^同上",
    re.IGNORECASE,
)
_LINK = (
    r"(?:[,、&+/]|and|n?or|but|not|then|followed by|as well as|plus"
    r"|und|oder|et|ou|ni|y|e|o|и|[和与與及或跟と]|以及|或者|[와과])"
)
_FILLER = re.compile(
    rf"\b(?:{_OPTION}|both|neither|either|only|just|all|and|n?or|but|not|except|same|as|of|is|are"
    r"|correct|right|true|false|wrong|incorrect)\b"
    r"|选项|選項|只有|除了|正确|正確|错误|錯誤|[仅僅只和与與及或都均皆对對是不错錯项項]|[\W_]",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\(?([A-Za-z]|[0-9]{1,2})(?:[):、]|\.(?![0-9])| - )|\[([A-Za-z])\]")


def shuffled_options(options: Sequence[str], rng: StableRandom, question: str = "") -> list[str]:
    """Return the options in an order drawn from `rng`, as far as their meaning allows.

    "None of the above" keeps its place, and no option moves past it. If an option or the
    `question` names options by letter or place, all keep theirs.

    >>> shuffled_options(["a", "the", "an", "None of the above"], StableRandom(3))[-1]
    'None of the above'
    >>> shuffled_options(["a sigh", "a laugh", "Both A and B"], StableRandom(3))
    ['a sigh', 'a laugh', 'Both A and B']
    """
    if _refers_to_positions(options, question):
        return list(options)
    order: list[str] = []
    for fixed, group in groupby(options, is_summary):
        some = list(group)
        order += some if fixed else rng.shuffled(sorted(some))
    return order


def option_rng(group: str, options: Iterable[str]) -> StableRandom:
    """Return a seeded RNG, so that items of one group with the same options share an order."""
    return StableRandom("options", group, *sorted(options))


def legacy_shuffle(options: Sequence[str], group: str) -> list[str]:
    """Shuffle as avdialog 0.1.0 did, regardless of what the options say."""
    return option_rng(group, options).shuffled(sorted(options))


def wrongly_shuffled(items: Iterable[Item]) -> list[Item]:
    """Return the items with order-dependent options, if avdialog 0.1.0 shuffled them anyway."""
    dependent, orders = [], {}
    for item in items:
        options = item.hidden["options"]
        if _refers_to_positions(options, "") or any(map(is_summary, options)):
            if options != legacy_shuffle(options, item.group):
                return []
            dependent.append(item)
            orders[item.group] = factorial(len(options))
    # A few rows may have that order by chance.
    return dependent if prod(orders.values()) > 100 else []


@lru_cache(maxsize=4096)
def is_summary(option: str) -> bool:
    """Return whether an option refers to all those before or after it, like "None of the above"."""
    return bool(_SUMMARY.search(_normalise_text(option)))


def _refers_to_positions(options: Sequence[str], question: str) -> bool:
    """Return whether an option or the question refers to options by letter or position."""
    letters = ascii_uppercase[: len(options)]
    texts = [_normalise_text(option) for option in options]
    if any(_refers_to_options(text, letters) for text in texts):
        return True
    # Options that bring their own labels, or that the question lists under labels.
    labels = {(match[1] or match[2]).upper() for match in map(_LABEL.match, texts) if match}
    listed = set(re.findall(r"(?<![A-Za-z0-9.])([A-Z])(?:[)、:]|\.\s)", _normalise_text(question)))
    spoken_of = re.search(rf"\b(?i:{_OPTION}) \(?[{letters}]\b|选项 ?[{letters}]", question)
    # "A:" and "B:" in a question's context are more often speakers than options.
    lists_all = set(letters) <= listed and all(text in _normalise_text(question) for text in texts)
    return {"A", "B"} <= labels or {"1", "2"} <= labels or lists_all or bool(spoken_of)


@lru_cache(maxsize=4096)
def _refers_to_options(option: str, letters: str) -> bool:
    capital = rf"(?<![A-Za-z0-9'-])[{letters}](?![A-Za-z0-9'#-])"
    letter = rf"(?:\(?{capital}\)?|\([{letters.lower()}]\))"
    named = rf"{letter}(?: ?(?i:{_LINK}) ?)+{letter}|(?:\b(?i:{_OPTION})|选项|選項) ?{letter}"
    named += rf"|\b(?i:same as|as in|except) {letter}(?! [a-z])"
    # What is left of "A only", "both a and b" or "AB都对" is letters alone.
    rest = _FILLER.sub(" ", option).split()
    bare = all(_is_letters(word, letters) for word in rest)
    joined = any(_is_letters(run, letters) for run in re.findall("([A-Z]{2,})[都均皆]", option))
    places = re.search(named, option) or _BY_POSITION.search(option)
    return bool(places) or joined or (bool(rest) and bare)


def _is_letters(word: str, letters: str) -> bool:
    """Return whether a word is one of `letters`, or several in order: "ABD", but not "BAD"."""
    if len(word) == 1:
        return word.upper() in letters
    return word == "".join(letter for letter in letters if letter in word)


def _normalise_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())
