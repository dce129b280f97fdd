"""Deciding which options a reply chooses, or which count it states."""

import re
from collections.abc import Sequence
from functools import lru_cache

from avdialog.scoring.answers import phrases
from avdialog.scoring.answers.claims import (
    Claim,
    Stance,
    drop_overridden_claims,
    find_claims,
    firmest_claims,
    held_claims,
    is_reopened,
    is_verdict,
    join_tokens,
    mask_mentions,
    without_guesses,
)
from avdialog.scoring.answers.mentions import (
    INVALID,
    RANGE,
    Mention,
    OptionIndex,
    chinese_number,
    find_mentions,
    is_measurement,
    is_pronoun_one,
    limit_mentions,
)
from avdialog.scoring.answers.text import TENS, Tokens, is_word, word_set
from avdialog.scoring.answers.wrappers import unwrap, visible_text

_vocabulary = lru_cache(maxsize=512)(OptionIndex)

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


def parse_choices(
    reply: str | None, options: Sequence[str], multiple: bool = False, lettered: bool = True
) -> list[int]:
    """Return the sorted 0-based indexes of the options a reply chooses; `[]` is no answer.

    The last stated choice counts. Thinking text, rejected options and an echoed list of options
    do not. A refusal, a hedge between options, or a letter given with another option's text is no
    answer, and so are several choices unless `multiple` is set. With `lettered=False` the options
    were shown without letters and only their text counts. Of equal options the first is returned.

    >>> moods = ["happy", "sad", "angry", "neutral"]
    >>> parse_choices("At first I picked A, but the answer is **C**.", moods)
    [2]
    >>> parse_choices("He isn't angry; he is sad.", moods)
    [1]
    >>> parse_choices("It could be A or B.", moods)
    []
    >>> parse_choices("B and C, but not D.", moods, multiple=True)
    [1, 2]
    >>> parse_choices("I have no way to hear it.", ["yes", "no"], lettered=False)
    []
    """
    text = visible_text(reply or "")
    if not text:
        return []
    bare = text.strip("*. ").lower()
    if text.islower() and text in (texts := [option.strip() for option in options]):
        return [texts.index(text)]  # labels are capitals, so "a" is the word
    if lettered and len(bare) == 1 and 0 <= ord(bare) - ord("a") < min(len(options), 26):
        return [ord(bare) - ord("a")]
    vocabulary = _vocabulary(tuple(options))
    if bare and bare in vocabulary.exact:
        return [vocabulary.exact[bare]]

    tokens = vocabulary.tokens(unwrap(text))
    words, mentions = limit_mentions(tokens.words, find_mentions(tokens, vocabulary, lettered))
    mentions = _without_echo(words, mentions, vocabulary)
    claims = find_claims(words, mentions)
    held = _without_doubts(held_claims(claims), words, vocabulary)
    if held and ("answer" in words or vocabulary.numeric):
        held = drop_overridden_claims(held, mask_mentions(words, mentions), vocabulary.numeric)
    if multiple:
        chosen = _multiple_choices(held, claims, words, vocabulary.size)
    else:
        chosen = _single_choice(held)
    return [] if INVALID in chosen else sorted(chosen)


def _without_echo(words: list[str], mentions: list[Mention], options: OptionIndex) -> list[Mention]:
    """Drop each run that merely lists every option in order."""
    size = options.size
    kept: list[Mention] = []
    run = 0
    for mention in mentions:
        gap = words[kept[-1].end : mention.start] if kept else []
        # Plain text on one line may be a real answer that picks every option.
        listed = mention.text and (mention.letter or "\n" in gap or mention.value == 0)
        if listed and mention.value == run and not any(is_word(w) or w == "✓" for w in gap):
            run += 1
        else:
            run = int(listed and mention.value == 0)
        kept.append(mention)
        if run == size > 1:
            lead = join_tokens(words[max(kept[-size].start - 8, 0) : kept[-size].start])
            if not phrases.CUE_BEFORE.search(lead) or phrases.LISTING.search(lead):
                after = join_tokens(words[mention.end : mention.end + 4])
                kept[-size:] = [mention] if phrases.CUE_AFTER.match(f" {after}") else []
            run = 0
    return kept


def _without_doubts(held: list[Claim], words: list[str], options: OptionIndex) -> list[Claim]:
    """Drop "I'm not sure" before a real choice, and options that a refusal happens to name."""
    held = without_guesses(held, words, options.hedges)
    if len(held) > 1 and options.hedges:
        firm = [c for c in held if c.stance is Stance.STATED or not c.values <= options.hedges]
        if any(claim.stance >= Stance.ASSERTED and not claim.undecided for claim in firm):
            return firm
    return held


def _single_choice(held: list[Claim]) -> set[int]:
    if not held:
        return set()
    firmest = firmest_claims(held)
    if firmest[0].stance < Stance.STATED and _is_walkthrough(held):
        concludes = not _is_heading(held[-1]) and held[-1].stance is Stance.ALONE
        firmest = held[-1:] if concludes else []
    firmest = _likeliest(firmest)
    chosen = {value for claim in firmest for value in claim.values}
    return chosen if len(chosen) == 1 and not is_reopened(held, firmest[-1]) else set()


def _likeliest(claims: list[Claim]) -> list[Claim]:
    """Keep the claims with the highest stated probability, if every claim states one."""
    shares = []
    for claim in claims:
        if not (share := phrases.SHARE.match(claim.after)):
            return claims
        shares.append(float(share[1] or share[2]))
    highest = max(shares, default=0)
    return [claim for claim, share in zip(claims, shares, strict=True) if share == highest > 0]


def _is_heading(claim: Claim) -> bool:
    first = claim.mentions[0]
    return first.letter and first.text and _is_list_item(claim)


def _is_list_item(claim: Claim) -> bool:
    named = claim.stance is Stance.ALONE or claim.mentions[0].letter
    return named and bool(phrases.STARTS_LINE.search(claim.before))


def _is_walkthrough(held: list[Claim]) -> bool:
    """Return whether the reply gives each option a heading, and chooses none up front."""
    return (
        len(held) > 1
        and _is_heading(held[0])
        and len({c.mentions[0].value for c in held if _is_heading(c)}) > 1
    )


def _multiple_choices(
    held: list[Claim], claims: list[Claim], words: list[str], size: int
) -> set[int]:
    stated = [at for at, c in enumerate(held) if c.stance is Stance.STATED and not is_verdict(c)]
    if stated:
        first, *rest = held[stated[-1] :]
        listed = phrases.STARTS_LINE.search(first.before)
        held = [first] + [
            claim
            for claim in rest
            if (listed and _is_list_item(claim))
            or (claim.stance is Stance.ALONE and claim.before.endswith("@ ."))  # "B. D."
            or claim.stance is Stance.STATED
            or claim.adds
        ]
    elif not held and phrases.EVERYTHING.search(text := join_tokens(words)):
        excepted = {v for c in claims if c.stance is Stance.REJECTED for v in c.values}
        denied = not claims and (phrases.NEGATION.search(text) or "wrong" in text or "错" in text)
        return set() if denied else set(range(size)) - excepted
    elif any(claim.stance is Stance.STATED for claim in held):
        held = [claim for claim in held if claim.stance >= Stance.ALONE or claim.adds]
    elif held and held[0].mentions[0].letter:
        # Option text in the reasons for a lettered answer is not a further choice.
        held = [claim for claim in held if claim.mentions[0].letter or claim.adds]
    if any(claim.undecided for claim in held):
        return set()
    return {value for claim in held for value in claim.values}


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
    numbers: list[Mention] = []
    resume = 0
    for at in range(len(words) - 2):
        number = _number(tokens, at) if at >= resume else None
        if number is None:
            continue
        changes = words[at - 1] == "from" and phrases.CHANGED_FROM.search(
            join_tokens(words[max(at - 6, 0) : at])
        )
        is_range = not changes and words[number.end] in RANGE
        if is_range and (upper := _number(tokens, number.end + 1)):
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
            numbers.append(number)
    return numbers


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
