"""Parsing of the count that a reply states."""

import re

from avdialog.scoring.answers import phrases
from avdialog.scoring.answers.claims import Claim, Stance, find_claims, held_claims, join_tokens
from avdialog.scoring.answers.mentions import (
    INVALID,
    RANGE,
    Mention,
    chinese_number,
    is_measurement,
    is_pronoun_one,
    limit_mentions,
)
from avdialog.scoring.answers.text import TENS, Tokens, word_set
from avdialog.scoring.answers.wrappers import unwrap, visible_text

_WHOLE = re.compile(r"0*(\d{1,15})(?:\.0+)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_NOT_A_COUNT = re.compile(
    r"\b\d{1,2}:\d\d(?::\d\d)?\b"  # a timestamp
    r"|(?<!\S)(?<!\d )-\d+"  # a negative number
    r"|^ *\d{1,2}[.)] +(?=\w.*\n *\d{1,2}[.)] )",  # the label of a list item
    re.M,
)
_ADVERBS = {"once": 1, "twice": 2, "thrice": 3}
_NUMBERED = word_set("clip video audio image frame speaker track question step figure # 第")
_BOUND = re.compile(r"(?:\b(?:than|at least|at most|up to|over|between)|至少|最多|超过) ?$")
_NONE = re.compile(
    r"(?!.*\b(?:attached|provided|available|but|only|(?:image|file|frame|clip|video)s)\b)"
    r"(?:none [.!\n]|(?:there (?:are|were)|i (?:see|hear|count)) (?:none|no \w+s)\b)"
)
_TOTAL_BEFORE = re.compile(
    r"(?:\btotal(?: \w+){0,4}? (?:of|is|:)|\btotal(?: :)?|\b(?:count|number) (?:is|:)"
    r"|\b(?:in total|altogether)(?: ,)?(?: there are| i (?:count|hear|see))?|\bmak(?:es|ing)|="
    r"|共有?(?:听到|看到)?了?|总数[是为]?) ?$"
)
_TOTAL_AFTER = re.compile(
    r"(?: [a-z]+){0,2} (?:in total|total|altogether|in all)\b(?! (?:of|is|:))"
)


def parse_count(reply: str | None) -> int | None:
    """Return the count a reply states: its final answer or total, otherwise its first count.

    A range, a fraction, a denied number and a refusal give None.

    >>> parse_count("There are three beats in the 10 second clip.")
    3
    >>> parse_count("2 on the left and 3 on the right, so the answer is 5.")
    5
    >>> parse_count("3 or 4") is None
    True
    """
    text = visible_text(reply or "")
    if whole := len(text) < 20 and _WHOLE.fullmatch(text):
        return int(whole[1])
    tokens = Tokens(_NOT_A_COUNT.sub(" ", _THOUSANDS.sub("", unwrap(text))))
    numbers = _numbers(tokens)
    if not numbers:
        text = join_tokens(tokens.words)
        return 0 if _NONE.match(text) and not phrases.REFUSAL.search(text) else None
    held = held_claims(find_claims(*limit_mentions(tokens.words, numbers)))
    stated = [claim for claim in held if claim.stance is Stance.STATED or _is_total(claim)]
    if not stated and held and phrases.REFUSAL.search(join_tokens(tokens.words)):
        held = [claim for claim in held if claim.stance > Stance.MENTIONED]
    if not held:
        return None
    claim = stated[-1] if stated else next((c for c in held if c.stance > Stance.PASSING), held[0])
    reopened = any(phrases.OTHERWISE.search(later.before) for later in held[1:] if not stated)
    if len(claim.values) > 1 or INVALID in claim.values or reopened or _BOUND.search(claim.before):
        return None
    return claim.mentions[0].value


def _is_total(claim: Claim) -> bool:
    return bool(_TOTAL_BEFORE.search(claim.before) or _TOTAL_AFTER.match(claim.after))


def _numbers(tokens: Tokens) -> list[Mention]:
    words = tokens.words
    found: list[Mention] = []
    resume = 0
    for at in range(len(words) - 2):
        number = _number(tokens, at) if at >= resume else None
        if number is None:
            continue
        changes = words[at - 1] == "from" and phrases.CHANGED_FROM.search(
            join_tokens(words[max(at - 6, 0) : at])
        )
        if (
            not changes
            and words[number.end] in RANGE
            and (upper := _number(tokens, number.end + 1))
        ):
            number.end, number.value = upper.end, INVALID
        elif words[number.end] in ("hundred", "thousand", "million", "dozen"):
            number.value = INVALID
        resume = number.end
        if not (
            is_measurement(words, number.end - 1)
            or is_pronoun_one(tokens, at)
            or (words[at - 1] in _NUMBERED and tokens.raw[at].isdigit())
            or words[at - 1] == "第"
        ):
            found.append(number)
    return found


def _number(tokens: Tokens, at: int) -> Mention | None:
    words = tokens.words
    word = words[at]
    if tens := TENS.get(tokens.raw[at].lower()):
        unit = at + 2 if words[at + 1] == "-" else at + 1
        if tokens.raw[unit].isalpha() and len(words[unit]) == 1 and words[unit] in "123456789":
            return Mention(at, unit + 1, tens + int(words[unit]))
        return Mention(at, at + 1, tens)
    if word[0].isdecimal() and word[-1].isdecimal():
        whole = _WHOLE.fullmatch(word) if len(word) < 40 else None
        return Mention(at, at + 1, int(whole[1]) if whole else INVALID)
    if word in _ADVERBS and words[at - 1] != "at" and words[at + 1] not in ("again", "more", "i"):
        return Mention(at, at + 1, _ADVERBS[word])
    return chinese_number(words, at)
