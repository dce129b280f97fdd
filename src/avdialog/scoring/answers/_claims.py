"""Work out how firmly a reply puts each mention forward, and which one it ends on."""

import re
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from avdialog.scoring.answers import _phrases as phrases
from avdialog.scoring.answers._mentions import Mention
from avdialog.scoring.answers._text import CJK, is_word, word_set

_WINDOW = 20  # tokens of context on each side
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
    "is are was were would does do has have can could seems sounds fits makes 不 是 错 都 的"
)


class Stance(IntEnum):
    REJECTED = 0  # "not B"
    ASIDE = 1  # "B would be softer"
    MENTIONED = 2  # "a violin plays"
    ASSERTED = 3  # "it is a violin"
    ALONE = 4  # "Violin."
    STATED = 5  # "the answer is B"


@dataclass(slots=True)
class Claim:
    """Mentions joined into one list, and what the reply says of them."""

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
        """Whether its sentence offers it on top of an earlier claim, as in "also D"."""
        sentence = self.before.rpartition(".")[2] + self.after.partition(".")[0]
        return bool(phrases.ALSO.search(sentence))


def render(words: list[str]) -> str:
    """Tokens in the form that the patterns of `_phrases` expect."""
    text = " ".join([word for word in words if word not in _DECORATION])
    return text if text.isascii() else _CJK_GAP.sub("", text)


def find_claims(words: list[str], mentions: list[Mention]) -> list[Claim]:
    masked = words.copy()
    for mention in mentions:
        masked[mention.start : mention.end] = ["@"] + ["~"] * (mention.end - mention.start - 1)
    claims: list[Claim] = []
    previous_end = 0
    for group in _groups(masked, mentions):
        start, end = group[0].start, group[-1].end
        before = render(masked[max(start - _WINDOW, 0) : start])
        before = before and f" {before}"
        after = " " + render(masked[end : end + _WINDOW])
        stance = _stance(before, after)
        if stance in (Stance.MENTIONED, Stance.ASSERTED):
            if words[start - 1] == "**" == words[end]:
                stance = Stance.ALONE
            elif group[0].letter and not _is_subject(before, after):
                stance = Stance.ASSERTED  # a letter is seldom named in passing
        undecided = len(group) > 1 and bool(_ALTERNATIVE.search(render(masked[start:end])))
        repairs = bool(claims and phrases.REPAIR.search(render(masked[previous_end:start])))
        claims.append(Claim(group, stance, undecided, repairs, before, after))
        previous_end = end
    if claims and phrases.RETRACTION.search(render(masked[previous_end:])):
        last = claims[-1]
        claims.append(Claim(last.mentions, Stance.REJECTED, False, True, "", ""))
    return claims


def _groups(words: list[str], mentions: list[Mention]) -> list[list[Mention]]:
    """Gather mentions into lists such as "A, B and D"."""
    chains = [[mention] for mention in mentions[:1]]
    for first, second in pairwise(mentions):
        gap = words[first.end : second.start]
        if len(gap) <= 7 and _LINK.fullmatch(render(gap)):
            chains[-1].append(second)
        else:
            chains.append([second])
    groups = []
    for chain in chains:
        cut = _clause_boundary(words, chain) if len(chain) > 1 else 0
        groups += [chain[:cut], chain[cut:]] if cut else [chain]
    return groups


def _clause_boundary(words: list[str], chain: list[Mention]) -> int:
    """Where a seeming list is really two clauses, as in "it is B, A is wrong"; else 0."""
    gaps = [words[first.end : second.start] for first, second in pairwise(chain)]
    commas = [at for at, gap in enumerate(gaps, 1) if "," in gap or ";" in gap]
    for at, (first, second) in enumerate(pairwise(gaps), 2):
        if second in ([","], [";"]) and not _CONJUNCTIONS.isdisjoint(first):
            return at  # a conjunction closes a list: "neither A nor B; C"
    if any("or" in gap for gap in gaps):
        return 0
    previous = words[chain[0].start - 1]
    following = words[chain[-1].end]
    if following in _VERBS:
        if commas and following in ("is", "was", "does", "has"):
            return commas[-1]
        if is_word(previous) or previous == ":":
            return commas[0] if commas else len(chain) - 1 if following == "is" else 0
    if commas and len(chain) == 2:
        lead = words[max(chain[0].start - 3, 0) : chain[0].start]
        if not _CONTRASTS.isdisjoint(lead) or following in _VERBS:
            return 1
    return 0


def _stance(before: str, after: str) -> Stance:
    clause = phrases.CLAUSE_BREAK.split(before)[-1]
    if _is_negated(clause) or phrases.NEGATION_AFTER.match(after):
        return Stance.REJECTED
    if "but" in before and phrases.ALL_BUT.search(before):
        return Stance.REJECTED
    if ("would" in before or "如" in before) and phrases.COUNTERFACTUAL.search(before):
        return Stance.ASIDE
    if phrases.ASIDE.search(clause) or phrases.LISTING.search(before[-24:]):
        return Stance.ASIDE
    if phrases.CUE_AFTER.match(after):
        return Stance.STATED
    if after.startswith(" ?") and before:
        return Stance.ASIDE
    if phrases.ASIDE_AFTER.match(after):
        return Stance.ASIDE
    if phrases.CUE_BEFORE.search(before):
        return Stance.STATED
    if phrases.COMPARISON.search(clause):
        return Stance.ASIDE
    if not phrases.CLOSES.match(after):
        rest = phrases.CLAUSE_BREAK.split(after, maxsplit=1)[0]
        return Stance.ASIDE if phrases.DISFAVOUR.search(rest) else Stance.MENTIONED
    if phrases.CONCLUSION.search(before):
        return Stance.STATED
    if phrases.OPENS.search(before) or phrases.NAMES_IT.search(before):
        return Stance.ALONE
    return Stance.ASSERTED if phrases.ASSERTION.search(before) else Stance.MENTIONED


def _is_subject(before: str, after: str) -> bool:
    """Whether the mention is only being described, as in "D implies a flat voice"."""
    opens = phrases.OPENS.search(before) or phrases.SUBORDINATE.search(before)
    return bool(opens) and not phrases.CLOSES.match(after)


def _is_negated(clause: str) -> bool:
    if not phrases.NEGATION.search(clause):
        return False
    clause = phrases.NOT_NEGATION.sub(" ", clause)
    scopes = [clause[found.start() :] for found in phrases.NEGATION.finditer(clause)]
    return any(phrases.BELIEF.search(s) or not phrases.NEW_PREDICATE.search(s) for s in scopes)


def standing(claims: list[Claim]) -> list[Claim]:
    """The claims that the reply still holds at its end."""
    held: list[Claim] = []
    rejected: set[int] = set()
    for claim in reversed(claims):
        if claim.stance is Stance.REJECTED:
            # "Violin. It is not a loud violin" only qualifies; a flat denial withdraws.
            if claim.repairs or claim.mentions[0].letter or _is_flat_denial(claim):
                rejected |= claim.values
        elif claim.stance is not Stance.ASIDE:
            kept = [mention for mention in claim.mentions if mention.value not in rejected]
            if kept:
                claim.mentions = kept
                held.append(claim)
                if claim.repairs and claim.stance >= Stance.ASSERTED and not claim.adds:
                    break
    return held[::-1]


def _is_flat_denial(claim: Claim) -> bool:
    return claim.before.endswith((" not", " not a", " not the", "不是")) or bool(
        phrases.NEGATION_AFTER.match(claim.after)
    )
