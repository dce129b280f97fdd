"""Claims: how firmly a reply asserts each value that it mentions, and which ones it ends on."""

import re
from collections.abc import Set
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

from avdialog.base.unicode_scripts import CJK
from avdialog.scoring.answers import phrases
from avdialog.scoring.answers.mentions import Mention
from avdialog.scoring.answers.text import is_word, word_set

_WINDOW = 20  # tokens of context on each side
_LONGEST_WORD = 40  # so that the context is bounded in characters too
_DECORATION = word_set("** ( ) [ ] { } < | ~")
_CJK_GAP = re.compile(rf"(?<=[{CJK}]) (?=[{CJK}])")
_LINK = re.compile(
    r"(?:[,/&+、;] ?)?(?:(?:and|or|nor|and / or|plus|as well as"
    r"|和|与|及|以及|跟|还有|或者?|还是) ?)?"
    r"(?:(?:maybe|possibly|perhaps|also|the|an?|option|选项|是) ?)*"
)
_ALTERNATIVE = re.compile(r"\bor\b|或|还是")
_CONJUNCTIONS = word_set("and or nor 和 或")
_CONTRASTS = word_set("not unlike compared than instead 不")
_VERBS = word_set(
    "is are was were would does do has have can could seems sounds fits makes never stays "
    "stayed 不 是 错 都 的"
)
_PUNCTUATION = word_set(". , ; : ! ?")
_COPULAS = word_set("is are was were")
_AUXILIARIES = word_set("is are do did would could can shall have")
# In a transcript without punctuation, a clause ends between a mention and one of these...
_STARTS_CLAUSE = word_set("it i you they he she we there then sorry wait no oh okay now")
# ...and between "no" and a mention that is followed by one of these...
_DIRECTS = word_set("goes belongs comes should")
# ...and after these.
_ENDS_CLAUSE = re.compile(r"not (?:right|correct|there|quite|yet|sure)|(?:that|this) 1|\S+ sorry")


class Stance(IntEnum):
    """How firmly a reply asserts a value, from weakest to strongest."""

    REJECTED = 0  # "not B"
    ASIDE = 1  # "B would be softer"
    PASSING = 2  # "next to the violin"
    MENTIONED = 3  # "a violin plays"
    ASSERTED = 4  # "it is a violin"
    ALONE = 5  # "Violin."
    STATED = 6  # "the answer is B"


@dataclass(slots=True)
class Claim:
    """One mention or a list of mentions, with the reply's stance and the text around it."""

    mentions: list[Mention]
    stance: Stance
    undecided: bool
    repairs: bool  # takes back what came before
    before: str
    after: str

    @property
    def values(self) -> set[int]:
        return {mention.value for mention in self.mentions}

    @property
    def adds(self) -> bool:
        """Whether the claim adds to an earlier one, as in "also D"."""
        sentence = self.before.rpartition(".")[2] + self.after.partition(".")[0]
        return bool(phrases.ALSO.search(sentence))

    @property
    def clause(self) -> str:
        """The text of the claim's clause that precedes the claim."""
        return phrases.CLAUSE_BREAK.split(self.before)[-1]

    @property
    def asks(self) -> bool:
        return _is_question(self.before, self.after)

    @property
    def reopens(self) -> bool:
        """Whether the claim turns the previous one into a hedge, as "or maybe C" does."""
        if self.repairs or self.stance in (Stance.REJECTED, Stance.STATED):
            return False
        return bool(phrases.OTHERWISE.search(self.before) or phrases.RIVAL.match(self.after))


def join_tokens(words: list[str]) -> str:
    """Join tokens into the form of text that the patterns of `phrases` expect."""
    text = " ".join([word for word in words if word not in _DECORATION])
    return text if text.isascii() else _CJK_GAP.sub("", text)


def mask_mentions(words: list[str], mentions: list[Mention]) -> list[str]:
    """Replace each mention in `words` with `@`, and add commas to a transcript that has none."""
    masked = ["at" if word == "@" else word[:_LONGEST_WORD] for word in words]
    for mention in mentions:
        masked[mention.start : mention.end] = ["@"] + ["~"] * (mention.end - mention.start - 1)
    if _PUNCTUATION.isdisjoint(words):
        ends = {mention.end for mention in mentions}
        for at in range(1, len(words) - 2):
            if masked[at] == "~" or not _starts_clause(words, at, at in ends):
                continue
            if masked[at] == "@":
                masked[at - 1] += " ,"
            else:
                masked[at] = f", {masked[at]}"
    return masked


def _starts_clause(words: list[str], at: int, after_mention: bool) -> bool:
    word, following = words[at], words[at + 1]
    if not after_mention:
        interjects = at == 1 and words[0] == "no" and following in _DIRECTS
        return interjects or bool(_ENDS_CLAUSE.fullmatch(f"{words[at - 2]} {words[at - 1]}"))
    return (
        word in _STARTS_CLAUSE
        or (word in ("that", "this") and following in _COPULAS)
        or (word in _AUXILIARIES and following in ("you", "i", "there"))
        or (word == "the" and words[at + 2] in _COPULAS)
        or (words[at - 2] == "not" and following == "\n" and len(word) > 1)  # "not red blue"
    )


def find_claims(words: list[str], mentions: list[Mention]) -> list[Claim]:
    """Group mentions into claims, and find each one's stance from the tokens near it."""
    masked = mask_mentions(words, mentions)
    claims: list[Claim] = []
    previous_end = 0
    for group in _group_mentions(masked, mentions):
        start, end = group[0].start, group[-1].end
        before = join_tokens(masked[max(start - _WINDOW, 0) : start])
        before = _without_pleasantries(before and f" {before}")
        after = _without_pleasantries(" " + join_tokens(masked[end : end + _WINDOW]))
        stance = _stance(before, after)
        if words[start][0].isdigit():
            stance = _number_stance(stance, before, after)
        elif words[start] == "right" and not before and phrases.GOES_ON.match(after):
            stance = Stance.ASIDE
        if stance in (Stance.MENTIONED, Stance.ASSERTED):
            if words[start - 1] == "**" == words[end]:
                stance = Stance.ALONE
            elif group[0].letter and not _is_subject(before, after):
                stance = Stance.ASSERTED  # a letter is seldom named in passing
        undecided = len(group) > 1 and bool(_ALTERNATIVE.search(join_tokens(masked[start:end])))
        repairs = bool(claims and phrases.REPAIR.search(join_tokens(masked[previous_end:start])))
        claims.append(Claim(group, stance, undecided, repairs, before, after))
        previous_end = end
    if claims and phrases.RETRACTION.search(join_tokens(masked[previous_end:])):
        last = claims[-1]
        claims.append(Claim(last.mentions, Stance.REJECTED, False, True, "", ""))
    return claims


@lru_cache(maxsize=1024)
def _without_pleasantries(text: str) -> str:
    return phrases.PLEASANTRY.sub("", text)


def _number_stance(stance: Stance, before: str, after: str) -> Stance:
    """Weaken a number that is a bound, a part or a given, and so not the count."""
    if phrases.BOUND.search(before[-16:]) or phrases.BOUND_AFTER.match(after):
        return min(stance, Stance.ASIDE)
    if stance is Stance.MENTIONED and phrases.PART.search(before):
        return Stance.ASIDE
    if phrases.DEFINITE.search(before[-8:]) and (
        stance is Stance.MENTIONED or " of th" in before[-9:]
    ):
        return min(stance, Stance.PASSING)
    return stance


def _group_mentions(words: list[str], mentions: list[Mention]) -> list[list[Mention]]:
    """Gather mentions into lists such as "A, B and D"."""
    chains = [[mention] for mention in mentions[:1]]
    for first, second in pairwise(mentions):
        gap = words[first.end : second.start]
        remark = "(" in gap and first.text and not (first.letter or second.letter)
        if len(gap) <= 7 and not remark and _LINK.fullmatch(join_tokens(gap)):
            chains[-1].append(second)
        else:
            chains.append([second])
    groups = []
    for chain in chains:
        cut = _clause_boundary(words, chain) if len(chain) > 1 else 0
        parts = [chain[:cut], chain[cut:]] if cut else [chain]
        for part in parts:
            groups += _noun_phrases(words, part) if len(part) > 2 else [part]
    return groups


def _noun_phrases(words: list[str], chain: list[Mention]) -> list[list[Mention]]:
    """Split a list of described things, as in "a red circle and a blue star"."""
    start, end = chain[0].start, chain[-1].end
    described = words[start - 1] in ("a", "an", "the") and chain[0].end == chain[1].start
    if not described or chain[0].letter or "or" in words[start:end]:
        return [chain]
    parts = [[chain[0]]]
    for first, second in pairwise(chain):
        if first.end < second.start:
            parts.append([])
        parts[-1].append(second)
    return parts


def _clause_boundary(words: list[str], chain: list[Mention]) -> int:
    """Return where an apparent list splits into two clauses ("it is B, A is wrong"), or 0."""
    gaps = [words[first.end : second.start] for first, second in pairwise(chain)]
    commas = [at for at, gap in enumerate(gaps, 1) if "," in gap or ";" in gap]
    for at, (first, second) in enumerate(pairwise(gaps), 2):
        if second in ([","], [";"], [",", "the"]) and not _CONJUNCTIONS.isdisjoint(first):
            return at  # a conjunction closes a list: "neither A nor B; C"
    if any("or" in gap for gap in gaps):
        return 0
    previous = words[chain[0].start - 1]
    following = words[chain[-1].end]
    # Mentions side by side are one phrase, as in "the orange square".
    last_phrase = max((at for at, gap in enumerate(gaps, 1) if gap), default=len(chain) - 1)
    if commas and following in ("more", "to"):
        return commas[-1]  # "three, two more to go"
    if following in _VERBS:
        if commas and following in ("is", "was", "does", "has"):
            return commas[-1]
        if is_word(previous) or previous == ":":
            return commas[0] if commas else last_phrase if following == "is" else 0
    if previous in _COPULAS and "the" in gaps[0] and is_word(following) and last_phrase == 1:
        return 1  # "it is blue and the orange square stands beside it"
    if words[chain[0].end - 1].endswith(","):
        return 1
    if commas and len(chain) == 2:
        lead = words[max(chain[0].start - 3, 0) : chain[0].start]
        if not _CONTRASTS.isdisjoint(lead) or following in _VERBS:
            return 1
    return 0


@lru_cache(maxsize=1024)  # a runaway reply repeats itself
def _stance(before: str, after: str) -> Stance:
    clause = phrases.CLAUSE_BREAK.split(before)[-1]
    if _is_question(before, after) and not phrases.NEGATION_AFTER.match(after):
        confirmed = phrases.CONFIRMED.match(after) and not _is_negated(clause)
        return Stance.ASSERTED if confirmed else Stance.ASIDE
    if _is_negated(clause) or phrases.NEGATION_AFTER.match(after):
        return Stance.REJECTED
    if "but" in before and phrases.ALL_BUT.search(before):
        return Stance.REJECTED
    if ("would" in before or "如" in before) and phrases.COUNTERFACTUAL.search(before):
        return Stance.ASIDE
    if "would" in clause and phrases.CONDITION.match(after):
        return Stance.ASIDE
    if phrases.ASIDE.search(clause) or phrases.LISTING.search(before[-24:]):
        return Stance.ASIDE
    if _is_superseded(before, clause, after):
        return Stance.ASIDE
    if phrases.CUE_AFTER.match(after):
        return Stance.STATED
    if after.startswith(" ?"):
        return Stance.MENTIONED  # "Violin?"
    if phrases.ASIDE_AFTER.match(after):
        return Stance.ASIDE
    if phrases.CUE_BEFORE.search(before):
        return Stance.STATED
    if phrases.COMPARISON.search(clause):
        return Stance.ASIDE
    closes = phrases.CLOSES.match(after)
    if not closes and phrases.DISFAVOUR.search(phrases.CLAUSE_BREAK.split(after, maxsplit=1)[0]):
        return Stance.ASIDE
    if is_beside(clause, after) or _is_former(before, clause, after):
        return Stance.PASSING
    if not closes:
        cleft = after.startswith((" that ", " who ")) and phrases.NAMES_IT.search(before)
        return Stance.ALONE if cleft else Stance.MENTIONED  # "it was the star that moved"
    if phrases.CONCLUSION.search(before):
        return Stance.STATED
    if phrases.OPENS.search(before) or phrases.NAMES_IT.search(before):
        return Stance.ALONE
    return Stance.ASSERTED if phrases.ASSERTION.search(before) else Stance.MENTIONED


def is_beside(clause: str, after: str) -> bool:
    """Return whether the mention is only a landmark or a comparison for something else."""
    return bool(phrases.BESIDE.search(clause) or phrases.BESIDE_AFTER.match(after))


def _is_question(before: str, after: str) -> bool:
    if ("you" in before or " i " in before) and phrases.REQUEST.search(before.rpartition(".")[2]):
        return False
    if phrases.QUESTION.search(before):
        return True
    if not before and after.startswith(" ?"):
        return False  # a reply of one hesitant word
    return bool(phrases.ASKS_AFTER.match(after)) and not phrases.TAG_AFTER.match(after)


def _is_former(before: str, clause: str, after: str) -> bool:
    formerly = phrases.FORMERLY.search(clause) or phrases.FORMERLY_AFTER.match(after)
    return bool(formerly) and not phrases.RECALL.search(before.rpartition(".")[2])


def _is_superseded(before: str, clause: str, after: str) -> bool:
    """Return whether the mention is a former value, or what the speaker said at first."""
    if phrases.CHANGED_TO.match(after) and phrases.CHANGED_FROM.search(clause):
        return True
    if phrases.WAS.search(clause) and (
        phrases.NOW.match(after) or phrases.NOW_BEFORE.search(before)
    ):
        return True
    own = " i " in f"{clause} " or " my " in clause or "我" in clause
    return own and _is_former(before, clause, after)


def _is_subject(before: str, after: str) -> bool:
    """Return whether the mention is only being described, as in "D implies a flat voice"."""
    opens = phrases.OPENS.search(before) or phrases.SUBORDINATE.search(before)
    return bool(opens) and not phrases.CLOSES.match(after)


def _is_negated(clause: str) -> bool:
    if not phrases.NEGATION.search(clause):
        return False
    clause = phrases.NOT_NEGATION.sub(" ", clause)
    if phrases.NEGATED_SUBJECT.match(clause):
        return True
    scopes = [clause[match.start() :] for match in phrases.NEGATION.finditer(clause)]
    return any(phrases.BELIEF.search(s) or not phrases.NEW_PREDICATE.search(s) for s in scopes)


def held_claims(claims: list[Claim]) -> list[Claim]:
    """Return the claims that the reply has not withdrawn by its end."""
    held: list[Claim] = []
    rejected: set[int] = set()
    weakest = Stance.PASSING
    for claim in reversed(claims):
        if claim.stance is Stance.ASIDE and claim is not claims[0] and claim.reopens:
            claim.stance = Stance.MENTIONED  # "or is it C?"
        if claim.stance is Stance.REJECTED:
            # "Violin. It is not a loud violin" only qualifies; a flat denial withdraws.
            if claim.repairs or claim.mentions[0].letter or _is_flat_denial(claim):
                rejected |= claim.values
        elif claim.stance >= weakest:
            kept = [mention for mention in claim.mentions if mention.value not in rejected]
            if kept:
                claim.mentions = kept
                held.append(claim)
                if claim.repairs and claim.stance >= Stance.MENTIONED and not claim.adds:
                    if claim.stance >= Stance.ASSERTED:
                        break
                    weakest = Stance.ASSERTED  # it takes back what was no firmer than itself
    return held[::-1]


def without_guesses(
    held: list[Claim], words: list[str], kept: Set[int] = frozenset()
) -> list[Claim]:
    """Drop the values that a refusal happens to name, except those in `kept`."""
    text = join_tokens(words) if any(map(_is_weak, held)) else ""
    if phrases.REFUSAL.search(text):
        held = [claim for claim in held if not _is_weak(claim) or claim.values <= kept]
    elif phrases.UNSEEN.search(text):
        held = [claim for claim in held if not phrases.GUESS.search(claim.clause)]
    return [claim for claim in held if not _declines(claim, words)]


def _is_weak(claim: Claim) -> bool:
    clause = claim.clause
    weak = claim.stance <= Stance.MENTIONED or phrases.GUESS.search(clause)
    return bool(weak) and not phrases.RECALL.search(clause)


def _declines(claim: Claim, words: list[str]) -> bool:
    """Return whether the claim is the "no" of "No, I can't access the audio"."""
    rest = claim.after.partition(".")[0]
    return (
        claim.stance is Stance.ALONE
        and words[claim.mentions[0].start] in ("no", "nope", "yeah")
        and (bool(phrases.REFUSAL.search(rest)) or "am not sure" in rest)
    )


def drop_overridden_claims(
    held: list[Claim], masked: list[str], numeric: bool = False
) -> list[Claim]:
    """Drop the claims overridden by a stated answer that is none of the known values."""
    declared = _last_match(masked, "answer", phrases.DECLARED)
    counted = _last_match(masked, "there", phrases.COUNTED) if numeric else -1
    return [
        claim
        for claim in held
        if claim.mentions[0].start > declared
        and (
            claim.stance >= Stance.ASSERTED or (declared < 0 and claim.mentions[0].start > counted)
        )
    ]


def _last_match(words: list[str], first: str, phrase: re.Pattern[str]) -> int:
    """Return the last index at which `phrase`, whose first word is `first`, starts, or -1."""
    starts = (at for at in reversed(range(len(words))) if words[at] == first)
    return next((at for at in starts if phrase.match(join_tokens(words[at : at + 12]))), -1)


def is_verdict(claim: Claim) -> bool:
    """Return whether the claim reads "B is correct", which allows more, not "the answer is B"."""
    cued = phrases.CUE_BEFORE.search(claim.before)
    return not cued and bool(phrases.CUE_AFTER.match(claim.after))


def firmest_claims(held: list[Claim]) -> list[Claim]:
    """Return the most firmly asserted claims. `held` must not be empty."""
    top = max(claim.stance for claim in held)
    firmest = [claim for claim in held if claim.stance is top]
    if top is Stance.STATED:
        # Calling two options correct is not a change of mind.
        if not all(map(is_verdict, firmest)):
            firmest = firmest[-1:]
    elif len(held) > 1:
        others = [claim for claim in held if not phrases.COMPARATIVE.match(claim.after)]
        best = [claim for claim in others if phrases.SUPERLATIVE.match(claim.after)]
        if len(best) == 1 and (best == others or best[0].stance is top):
            firmest = best
        elif others == held[:1] and phrases.FRAGMENT.match(held[0].after):
            firmest = others
    return firmest


def is_reopened(held: list[Claim], claim: Claim) -> bool:
    """Return whether `claim`, or a later one, is offered as a second possibility."""
    start = claim.mentions[0].start
    return any(other.mentions[0].start >= start and other.reopens for other in held[1:])


def _is_flat_denial(claim: Claim) -> bool:
    negated = claim.before.endswith((" not", " not a", " not the", "不是"))
    return negated or bool(phrases.NEGATION_AFTER.match(claim.after))
