"""Find where a text names a value, given the list of its spellings."""

import re
from collections.abc import Sequence
from functools import lru_cache

from avdialog.scoring.answers._folding import fold
from avdialog.scoring.answers._mentions import (
    CHINESE_DIGITS,
    Mention,
    chinese_number,
    has_other_sense,
    is_pronoun_one,
    list_numbers,
    significant,
)
from avdialog.scoring.answers._text import Tokens, is_cjk, is_word, word_set

#: The most spellings in one list of accepted or rejected values.
MAX_SPELLINGS = 200

_ENDS_SENTENCE = word_set(". ! ? ;") | {"\n"}
_POINTS_AT = word_set("the that this your")
_NUMBERED = word_set("number bin box row shelf step")
_SCALES = word_set("hundred thousand million billion")
_LONGEST_GAP = 3


def spelt_tokens(text: str) -> Tokens:
    """Tokenise `text` in the same way as spellings are indexed."""
    return Tokens(fold(text))


class Spellings:
    """A list of spellings, indexed for matching. A mention's value is its spelling's position."""

    def __init__(self, spellings: tuple[str, ...]) -> None:
        self._forms: dict[str, list[tuple[tuple[str, ...], int, bool]]] = {}
        parsed = [(at, *_parse_spelling(spelling)) for at, spelling in enumerate(spellings)]
        # A spelling as it is written comes before another's plural.
        forms = [(words, at, punctuated) for at, words, punctuated in parsed if words]
        forms += [
            ((*words[:-1], plural), at, punctuated)
            for words, at, punctuated in forms
            for plural in _plurals(words[-1])
        ]
        for form in sorted(forms, key=lambda form: -len(form[0])):
            self._forms.setdefault(form[0][0], []).append(form)

    def find(self, tokens: Tokens, in_any_sense: bool = False) -> list[Mention]:
        """Return every mention in order. Where several start together, the longest counts."""
        words, found, resume = tokens.words, [], 0
        numbering = list_numbers(words)
        for at, word in enumerate(words):
            if at < resume or not (word in self._forms or word in CHINESE_DIGITS):
                continue
            mention = self._match(words, at)
            if mention and (in_any_sense or not _is_incidental(tokens, mention, numbering)):
                found.append(mention)
                resume = mention.end
        return found

    def _match(self, words: list[str], start: int) -> Mention | None:
        for form, value, punctuated in self._forms.get(words[start], ()):
            if end := _match_end(form, punctuated, words, start):
                return Mention(start, end, value, text=True)
        if words[start - 1] not in CHINESE_DIGITS and (number := chinese_number(words, start)):
            for form, value, _ in self._forms.get(str(number.value), ()):
                if len(form) == 1:
                    return Mention(start, number.end, value, text=True)
        return None


indexed = lru_cache(maxsize=512)(Spellings)


def names(text: str, spellings: Sequence[str]) -> bool:
    """Return whether `text` contains one of `spellings`: as whole words, or anywhere in Chinese.

    Plurals and possessives count. So does a denial: to score a reply, use `read_checks`.

    >>> names("Those are Milo's puppies.", ["puppy"])
    True
    >>> names("A category.", ["cat"])
    False
    >>> names("你的貓叫Milo吧", ["猫"]), names("你的貓叫Milo吧", ["milo"])
    (True, True)
    """
    return bool(indexed(tuple(spellings)).find(spelt_tokens(text), in_any_sense=True))


def are_spellings(values: Sequence[str]) -> bool:
    """Return whether `values` are at most `MAX_SPELLINGS`, each with a word or number to match."""
    return len(values) <= MAX_SPELLINGS and all(_parse_spelling(value)[0] for value in values)


@lru_cache(maxsize=4096)
def _parse_spelling(spelling: str) -> tuple[tuple[str, ...], bool]:
    """Return a spelling's words, and whether it has punctuation of its own."""
    tokens = spelt_tokens(spelling.strip()).words[:-2]
    words = significant(tokens)
    return tuple(words), len(words) < len(tokens)


def _plurals(word: str) -> list[str]:
    if is_cjk(word) or not word[-1].isalpha() or len(word) == 1:
        return []
    if re.search(r"[^aeiou]y$", word):
        return [f"{word}s", f"{word[:-1]}ies"]
    if stem := re.fullmatch(r"(.+[^f])fe?", word):
        return [f"{word}s", f"{stem[1]}ves"]
    takes_es = word.endswith(("s", "x", "z", "ch", "sh", "o"))
    return [f"{word}s", f"{word}es"] if takes_es else [f"{word}s"]


def _match_end(form: tuple[str, ...], punctuated: bool, words: list[str], start: int) -> int:
    """Return where the spelling ends if it starts at `start`, else 0."""
    at = start + 1
    for wanted in form[1:]:
        previous, limit = words[at - 1], at + _LONGEST_GAP
        while (word := words[at]) != wanted:
            abbreviated = word == "." and len(previous) <= 2 and previous.isalpha()  # "St. Louis"
            stops = word in _ENDS_SENTENCE or (is_cjk(previous) and is_cjk(wanted))
            if is_word(word) or word == "\n" or at == limit or not is_word(wanted):
                return 0
            if stops and not (punctuated or abbreviated):
                return 0
            at += 1
        at += 1
    return at


def _is_incidental(tokens: Tokens, mention: Mention, numbering: set[int]) -> bool:
    """Return whether a one-word spelling is used here in another sense."""
    words, at = tokens.words, mention.start
    if mention.end > at + 1:
        return False
    if words[at] in CHINESE_DIGITS:
        return words[at - 1] in CHINESE_DIGITS or words[at + 1] in CHINESE_DIGITS
    if not words[at].isdecimal():
        return has_other_sense(tokens, at)
    described = at > 1 and words[at - 2] in _POINTS_AT and words[at - 1] not in _NUMBERED
    if described and tokens.raw[at].lower() == "one" and words[at - 1] not in ("is", "was"):
        return words[at - 1] != "makes" and is_word(words[at - 1])  # "the red one"
    other_number = words[at + 1] in _SCALES or words[at - 1] == "negative"
    return at in numbering or other_number or is_pronoun_one(tokens, at)
