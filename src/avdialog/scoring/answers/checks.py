"""Scoring of a free-form reply against the spellings of accepted and rejected values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from avdialog.scoring.answers import phrases
from avdialog.scoring.answers.claims import (
    Claim,
    Stance,
    drop_overridden_claims,
    find_claims,
    held_claims,
    is_beside,
    is_reopened,
    mask_mentions,
    without_guesses,
)
from avdialog.scoring.answers.mentions import (
    CHINESE_DIGITS,
    Mention,
    chinese_number,
    has_other_sense,
    is_pronoun_one,
    limit_mentions,
    list_numbers,
    significant_tokens,
)
from avdialog.scoring.answers.subjects import answer_claims, content_stems, is_attached
from avdialog.scoring.answers.text import Tokens, fold, is_cjk, is_word, word_set
from avdialog.scoring.answers.wrappers import unwrap, visible_text

#: The most spellings in one list of accepted or rejected values.
MAX_SPELLINGS = 200

_ENDS_SENTENCE = word_set(". ! ? ;") | {"\n"}
_POINTS_AT = word_set("the that this your")
_NUMBERED = word_set("number bin box row shelf step")
_SCALES = word_set("hundred thousand million billion")
_LONGEST_GAP = 3

_SENTENCE = re.compile(r"(?<=[.!?。！？])\s*")
_OR_BEFORE = re.compile(r"(?:\w(?: ,)? or(?: maybe| perhaps)?(?: an?| the)?|或者?是?|还是) ?$")
_OR_AFTER = re.compile(
    r"(?: ,(?: an?| the)? \w+){0,4}(?: ,)? or (?!so\b|something|not\b|rather|as\b|at least)"
    r"| ?(?:或|还是)"
)
# Where a reply points out a mistake: what was done, and what was left undone.
_DONE = re.compile(
    r"\byou(?: (?:have|are|just))* (?:put|placed|dropped|used|lowered|laid|picked|added|putting"
    r"|placing|using)\b(?!.* should\b)|\b(?:went|ended up|was (?:put|placed|dropped))\b"
    r"|\b(?:out of|(?<!missing )from)(?: the| bin| box)$"
)
_DESCRIBED = re.compile(r"\b(?:that|this) (?:\w+ )?(?:is|was) (?!not\b)")
_INSTEAD = re.compile(
    r"\b(?:instead of|rather than|not)(?: in| into)?(?: the| an?)?(?: bin| box)?$"
)
_UNDONE = re.compile(r"\byou (?:have|did) not (?:put|place|use|add|la[iy])\w*(?: down)?(?: the)?$")
_NEXT_STEP = re.compile(r"\b(?:then(?: comes)?|followed by|after that(?: comes)?)(?: the)?$")
_DENIED = re.compile(r"\b(?:is|was) not(?: the| an?)?$|不是$")


@dataclass(frozen=True)
class Checks:
    """The values that a correct reply must give, and those that it must not."""

    #: The spellings of each thing that it must give.
    accept: tuple[tuple[str, ...], ...]
    #: The spellings of rival values.
    reject: tuple[str, ...] = ()
    #: A right reply, and what was asked. They show what a reply's statements should be about.
    reference: str = ""
    question: str = ""
    #: The reply points out a mistake, so it may say what was done before what should have been.
    corrects: bool = False

    @property
    def accepted(self) -> list[str]:
        """Every accepted spelling."""
        return [spelling for spellings in self.accept for spelling in spellings]

    @classmethod
    def of(
        cls, accept: Sequence[str], reject: Sequence[str], reference: str = "", question: str = ""
    ) -> "Checks":
        """Build the checks for a single value, whose spellings are `accept`."""
        return cls((tuple(accept),), tuple(reject), reference, question)


class CheckResult(NamedTuple):
    """The outcome of checking one reply."""

    right: bool
    #: Whether it puts forward any accepted or rejected value, rightly or not.
    gives_value: bool


def read_checks(reply: str | None, checks: Checks) -> CheckResult:
    """Check that a reply commits to each accepted value and to no rejected one.

    A value that is denied, asked about, corrected or named in passing is not committed to.
    Alternatives and lists of guesses are wrong.

    >>> blue = Checks.of(["blue"], ["red", "orange"])
    >>> right = ("It changed from red to blue.", "Blue, next to the orange square.")
    >>> wrong = ("It isn't blue at all.", "Is it blue?", "Blue or red.")
    >>> [read_checks(reply, blue).right for reply in right + wrong]
    [True, True, False, False, False]
    """
    parsed = ParsedReply(reply or "", checks)
    if not parsed.claims:
        return CheckResult(False, False)
    as_in_reference, topic = _analyse_reference(checks)
    for claim in parsed.claims:
        alike = as_in_reference and (claim.stance, claim.asks) in as_in_reference
        if alike and not _DENIED.search(claim.clause):
            claim.stance = Stance.MENTIONED
    mistakes = _read_as_correction(parsed) if checks.corrects else []
    held = without_guesses(held_claims(parsed.claims), parsed.words)
    if len(checks.accept) > 1:
        return CheckResult(_gives_several(parsed, held, mistakes), bool(held))
    held = [c for c in drop_overridden_claims(held, parsed.masked) if not _describes_neighbour(c)]
    given = answer_claims(held, parsed.words, parsed.masked, topic) if held else []
    right = (
        parsed.gives_all(given[:1])
        and not any(map(parsed.has_rival, given))
        and not is_reopened([c for c in held if c is given[0] or parsed.has_rival(c)], given[0])
        and not _is_alternative(given[0])
    )
    return CheckResult(right, bool(held))


def folded_tokens(text: str) -> Tokens:
    """Tokenise `text` in the same way as spellings are indexed."""
    return Tokens(fold(text))


def text_stems(text: str) -> frozenset[str]:
    """Return the stems of a text's content words."""
    return content_stems(folded_tokens(text).words)


class SpellingIndex:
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
        words, mentions, resume = tokens.words, [], 0
        numbering = list_numbers(words)
        for at, word in enumerate(words):
            if at < resume or not (word in self._forms or word in CHINESE_DIGITS):
                continue
            mention = self._match(words, at)
            if mention and (in_any_sense or not _is_incidental(tokens, mention, numbering)):
                mentions.append(mention)
                resume = mention.end
        return mentions

    def _match(self, words: list[str], start: int) -> Mention | None:
        for form, value, punctuated in self._forms.get(words[start], ()):
            if end := _match_end(form, punctuated, words, start):
                return Mention(start, end, value, text=True)
        if words[start - 1] not in CHINESE_DIGITS and (number := chinese_number(words, start)):
            for form, value, _ in self._forms.get(str(number.value), ()):
                if len(form) == 1:
                    return Mention(start, number.end, value, text=True)
        return None


spelling_index = lru_cache(maxsize=512)(SpellingIndex)


def contains_spelling(text: str, spellings: Sequence[str]) -> bool:
    """Return whether `text` contains one of `spellings`: as whole words, or anywhere in Chinese.

    Plurals and possessives count. So does a denial: to score a reply, use `read_checks`.

    >>> contains_spelling("Those are Milo's puppies.", ["puppy"])
    True
    >>> contains_spelling("A category.", ["cat"])
    False
    >>> contains_spelling("你的貓叫Milo吧", ["猫"]), contains_spelling("你的貓叫Milo吧", ["milo"])
    (True, True)
    """
    return bool(spelling_index(tuple(spellings)).find(folded_tokens(text), in_any_sense=True))


def are_spellings(values: Sequence[str]) -> bool:
    """Return whether `values` are at most `MAX_SPELLINGS`, each with a word or number to match."""
    return len(values) <= MAX_SPELLINGS and all(_parse_spelling(value)[0] for value in values)


@lru_cache(maxsize=4096)
def _parse_spelling(spelling: str) -> tuple[tuple[str, ...], bool]:
    """Return a spelling's words, and whether it has punctuation of its own."""
    tokens = folded_tokens(spelling.strip()).words[:-2]
    words = significant_tokens(tokens)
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


class ParsedReply:
    """A tokenised text, with its claims about the accepted and rejected spellings."""

    def __init__(self, text: str, checks: Checks) -> None:
        self.checks = checks
        self._spellings = (*checks.reject, *checks.accepted)
        tokens = folded_tokens(unwrap(visible_text(text)))
        mentions = spelling_index(self._spellings).find(tokens)
        self.words, mentions = limit_mentions(tokens.words, mentions)
        self.masked = mask_mentions(self.words, mentions)
        self.claims = find_claims(self.words, mentions)

    def is_rival(self, value: int) -> bool:
        """Return whether the spelling at index `value` is a rejected one."""
        return value < len(self.checks.reject)

    def has_rival(self, claim: Claim) -> bool:
        return any(map(self.is_rival, claim.values))

    def gives(self, values: set[int], spellings: Sequence[str]) -> bool:
        """Return whether one of `values` is, or contains, one of the accepted `spellings`."""
        given = [self._spellings[value] for value in values if not self.is_rival(value)]
        exact = any(spelling in spellings for spelling in given)
        return exact or contains_spelling("\n".join(given), spellings)

    def gives_all(self, claims: Sequence[Claim]) -> bool:
        """Return whether `claims` cover every accepted value."""
        values = {value for claim in claims for value in claim.values}
        return all(self.gives(values, spellings) for spellings in self.checks.accept)


@lru_cache(maxsize=1024)
def _analyse_reference(checks: Checks) -> tuple[set[tuple[Stance, bool]], frozenset[str] | None]:
    """Return the weak stances that the reference itself takes, and the question's content words.

    Those stances count as answers: if the reference is "The apple is missing", then that is no
    denial of the apple. Each is paired with whether it occurs in a question. The content words are
    None if neither the question nor the reference shows any.
    """
    reference = ParsedReply(checks.reference, checks)
    claims = reference.claims
    weak = all(c.stance <= Stance.PASSING and not reference.has_rival(c) for c in claims)
    stances = {(claim.stance, claim.asks) for claim in claims if weak}
    if not checks.question and not any(map(is_word, reference.masked)):
        return stances, None
    relevant = [
        sentence
        for sentence in _SENTENCE.split(checks.reference)
        if sentence.endswith(("?", "？")) or contains_spelling(sentence, checks.accepted)
    ]
    # The answer's own words are left out, so that they favour no claim.
    about = text_stems(" ".join([checks.question, *relevant]))
    return stances, about - text_stems(" ".join(checks.accepted))


def _describes_neighbour(claim: Claim) -> bool:
    """Return whether the claim describes a neighbour, as "blue" in "next to the blue square"."""
    passing = claim.stance is Stance.PASSING and is_beside(claim.clause, claim.after)
    return passing and not phrases.CLOSES.match(claim.after)


def _is_alternative(claim: Claim) -> bool:
    """Return whether the claim is one of two guesses, and the checks do not list the other."""
    second = _OR_BEFORE.search(claim.before) and not claim.repairs
    return bool(second or _OR_AFTER.match(claim.after))


def _read_as_correction(parsed: ParsedReply) -> list[Claim]:
    """Set the stances for a correction such as "you put salt instead of sugar".

    Return the claims that name the mistake.
    """
    mistakes = []
    for claim in parsed.claims:
        sentence = claim.before.rpartition(".")[2]
        done = _DONE.search(sentence) or _DESCRIBED.search(sentence)
        if claim.asks:
            continue
        if claim.stance is Stance.REJECTED and (
            (done and _INSTEAD.search(claim.clause) and " should " not in sentence)
            or _UNDONE.search(claim.clause)
            or claim.after.startswith((" is missing", " block is missing"))
        ):
            claim.stance = Stance.MENTIONED
        elif _DONE.search(claim.clause) or claim.stance <= Stance.ASIDE:
            if not _DENIED.search(claim.clause):
                mistakes.append(replace(claim))
            claim.stance = min(claim.stance, Stance.ASIDE)
        elif claim is not parsed.claims[0] and _NEXT_STEP.search(claim.before):
            claim.stance = Stance.PASSING
    return mistakes


def _gives_several(parsed: ParsedReply, held: list[Claim], mistakes: list[Claim]) -> bool:
    """Return whether every accepted value is given, and no rejected one but as a description."""
    held = _after_last_correction(parsed, held)
    main = [claim for claim in held if claim.stance > Stance.PASSING]
    if not main:
        return False
    for claim in main:
        describes = claim is not held[0] and not claim.undecided and is_attached(claim)
        given = claim.mentions[1:] if describes else claim.mentions
        if any(parsed.is_rival(mention.value) for mention in given):
            return False
    if any(_is_alternative(claim) and not parsed.has_rival(claim) for claim in held):
        return False
    # The last accepted value is the correction. The others may be named as part of the mistake.
    last = parsed.gives({v for claim in held for v in claim.values}, parsed.checks.accept[-1])
    return last and parsed.gives_all([*held, *mistakes])


def _after_last_correction(parsed: ParsedReply, held: list[Claim]) -> list[Claim]:
    """Return the claims that remain after the last self-correction, whether whole or partial."""
    starts = [
        claim.mentions[0].start for claim in parsed.claims if claim.repairs and not claim.adds
    ]
    later = [claim for claim in held if starts and claim.mentions[0].start >= starts[-1]]
    if not later or parsed.gives_all(later):
        return later or held
    # It replaces the value just before it, as in "red in bin 4, sorry, bin 2".
    earlier = held_claims(
        [claim for claim in parsed.claims if claim.mentions[0].start < starts[-1]]
    )
    if earlier and len(earlier[-1].mentions) > 1:
        return [*earlier[:-1], replace(earlier[-1], mentions=earlier[-1].mentions[:-1]), *later]
    return [*earlier[:-1], *later]
