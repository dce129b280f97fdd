"""Parsing of multiple-choice replies."""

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
    Mention,
    OptionIndex,
    find_mentions,
    limit_mentions,
)
from avdialog.scoring.answers.text import is_word
from avdialog.scoring.answers.wrappers import unwrap, visible_text

_vocabulary = lru_cache(maxsize=512)(OptionIndex)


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
    vocabulary = _vocabulary(tuple(options))
    bare = text.strip("*. ").lower()
    if text.islower() and text in vocabulary.texts:
        return [vocabulary.texts.index(text)]  # labels are capitals, so "a" is the word
    if lettered and len(bare) == 1 and 0 <= ord(bare) - ord("a") < min(vocabulary.size, 26):
        return [ord(bare) - ord("a")]
    if bare and bare in vocabulary.exact:
        return [vocabulary.exact[bare]]

    tokens = vocabulary.tokens(unwrap(text))
    words, mentions = limit_mentions(tokens.words, find_mentions(tokens, vocabulary, lettered))
    mentions = _without_echo(words, mentions, vocabulary)
    claims = find_claims(words, mentions)
    held = _without_doubts(held_claims(claims), words, vocabulary)
    if held and ("answer" in words or vocabulary.numeric):
        held = drop_overridden_claims(held, mask_mentions(words, mentions), vocabulary.numeric)
    chosen = (
        _multiple_choices(held, claims, words, vocabulary.size)
        if multiple
        else _single_choice(held)
    )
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
                marked = phrases.CUE_AFTER.match(
                    " " + join_tokens(words[mention.end : mention.end + 4])
                )
                kept[-size:] = [mention] if marked else []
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
    found = firmest_claims(held)
    if found[0].stance < Stance.STATED and _is_walkthrough(held):
        concludes = not _is_heading(held[-1]) and held[-1].stance is Stance.ALONE
        found = held[-1:] if concludes else []
    found = _likeliest(found)
    chosen = {value for claim in found for value in claim.values}
    return chosen if len(chosen) == 1 and not is_reopened(held, found[-1]) else set()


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
