"""Decide which options a reply chooses."""

from collections.abc import Sequence
from functools import lru_cache

from avdialog.scoring.answers import _phrases as phrases
from avdialog.scoring.answers._claims import Claim, Stance, find_claims, render, standing
from avdialog.scoring.answers._mentions import INVALID, Mention, Vocabulary, find_mentions
from avdialog.scoring.answers._text import Tokens, is_word
from avdialog.scoring.answers._wrappers import unwrap, visible

_vocabulary = lru_cache(maxsize=512)(Vocabulary)


def parse_choices(
    reply: str | None, options: Sequence[str], multiple: bool = False, lettered: bool = True
) -> list[int]:
    """The sorted 0-based indexes of the options a reply chooses; `[]` is no answer.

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
    text = visible(reply or "")
    if not text:
        return []
    vocabulary = _vocabulary(tuple(options))
    bare = text.strip("*. ").lower()
    if lettered and len(bare) == 1 and 0 <= ord(bare) - ord("a") < min(vocabulary.size, 26):
        return [ord(bare) - ord("a")]
    if bare and bare in vocabulary.exact:
        return [vocabulary.exact[bare]]

    tokens = Tokens(unwrap(text))
    mentions = _without_echo(tokens.words, find_mentions(tokens, vocabulary, lettered), vocabulary)
    claims = find_claims(tokens.words, mentions)
    held = _without_passing_remarks(standing(claims), tokens.words, vocabulary)
    chosen = _several(held, claims, tokens.words, vocabulary.size) if multiple else _one(held)
    return [] if INVALID in chosen else sorted(chosen)


def _without_echo(words: list[str], mentions: list[Mention], options: Vocabulary) -> list[Mention]:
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
            lead = render(words[max(kept[-size].start - 8, 0) : kept[-size].start])
            if not phrases.CUE_BEFORE.search(lead) or phrases.LISTING.search(lead):
                marked = phrases.CUE_AFTER.match(" " + render(words[mention.end : mention.end + 4]))
                kept[-size:] = [mention] if marked else []
            run = 0
    return kept


def _without_passing_remarks(
    held: list[Claim], words: list[str], options: Vocabulary
) -> list[Claim]:
    """Drop "I'm not sure" before a real choice, and options that a refusal happens to name."""
    weak = any(claim.stance is Stance.MENTIONED for claim in held)
    if weak and phrases.REFUSAL.search(render(words)):
        held = [c for c in held if c.stance > Stance.MENTIONED or c.values <= options.hedges]
    held = [claim for claim in held if not _declines(claim, words)]
    if len(held) > 1 and options.hedges:
        firm = [c for c in held if c.stance is Stance.STATED or not c.values <= options.hedges]
        if any(claim.stance >= Stance.ASSERTED and not claim.undecided for claim in firm):
            return firm
    return held


def _declines(claim: Claim, words: list[str]) -> bool:
    """Whether this is the "no" of "No, I can't access the audio"."""
    return (
        claim.stance is Stance.ALONE
        and words[claim.mentions[0].start] == "no"
        and bool(phrases.REFUSAL.search(claim.after.partition(".")[0]))
    )


def _one(held: list[Claim]) -> set[int]:
    if not held:
        return set()
    top = max(claim.stance for claim in held)
    firmest = [claim for claim in held if claim.stance is top]
    if top is Stance.STATED:
        # Calling two options correct is not a change of mind.
        if not all(_is_verdict(claim) for claim in firmest):
            firmest = firmest[-1:]
    elif _is_walkthrough(held):
        concludes = not _is_heading(held[-1]) and held[-1].stance is Stance.ALONE
        firmest = held[-1:] if concludes else []
    chosen = {value for claim in firmest for value in claim.values}
    if len(chosen) != 1:
        return set()
    rivals = held[max(held.index(firmest[-1]), 1) :]
    hedged = any(claim.stance < Stance.STATED and _reopens(claim) for claim in rivals)
    return set() if hedged else chosen


def _is_verdict(claim: Claim) -> bool:
    """Whether it reads "B is correct", which leaves room for more, not "the answer is B"."""
    return not phrases.CUE_BEFORE.search(claim.before) and bool(
        phrases.CUE_AFTER.match(claim.after)
    )


def _is_heading(claim: Claim) -> bool:
    first = claim.mentions[0]
    return first.letter and first.text and _is_list_item(claim)


def _is_list_item(claim: Claim) -> bool:
    named = claim.stance is Stance.ALONE or claim.mentions[0].letter
    return named and bool(phrases.STARTS_LINE.search(claim.before))


def _is_walkthrough(held: list[Claim]) -> bool:
    """Whether the reply goes through the options under a heading each, choosing none up front."""
    return (
        len(held) > 1
        and _is_heading(held[0])
        and len({c.mentions[0].value for c in held if _is_heading(c)}) > 1
    )


def _reopens(claim: Claim) -> bool:
    """Whether it turns the choice before it into a hedge, as "or maybe C" does."""
    if claim.repairs:
        return False
    return bool(phrases.OTHERWISE.search(claim.before) or phrases.RIVAL.match(claim.after))


def _several(held: list[Claim], claims: list[Claim], words: list[str], size: int) -> set[int]:
    stated = [at for at, c in enumerate(held) if c.stance is Stance.STATED and not _is_verdict(c)]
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
    elif not held and phrases.EVERYTHING.search(text := render(words)):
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
