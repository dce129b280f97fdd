"""Clause subjects, which tell a reply's answer from its remarks about other things."""

import re
from collections.abc import Set
from dataclasses import dataclass

from avdialog.scoring.answers import phrases
from avdialog.scoring.answers.claims import Claim, Stance, firmest_claims, join_tokens
from avdialog.scoring.answers.mentions import stem
from avdialog.scoring.answers.text import is_word, word_set

_REACH = 12  # tokens of a clause on each side of a mention
_BREAKS = word_set(". ! ? ; : , — - ( ) but so because since and or while whereas which 但 而 和")
_BREAKS |= {"\n"}
_JOINS = word_set("and which ,")
_UNFINISHED = word_set("is was are were a an very also quite")
# Words that any answer may hold, whatever it is about.
_PLAIN = word_set(
    """
    a an the this that these those it they them there here i me we am is are was were be been being
    do does did have has had will would should must can could might may to of in on at by for from
    as with not no yes yeah oh ah well okay ok um uh hmm sure course then now still just only also
    too very quite really actually definitely clearly certainly probably likely maybe perhaps
    possibly exactly currently again all both each what who right wait sorry mean about earlier
    think believe guess say said see saw seen hear heard tell told mention mentioned remember recall
    look looks looked seem seems seemed appear appears sound sounds like love likes make makes get
    answer choice option number count total altogether colour color coloured colored shape shapes
    thing things object objects 1 kind sort shade name called slide screen picture image video
    show shows showed shown left remain remains remaining remained
    nice bright lovely beautiful pretty dark light deep pale vivid
    的 了 是 在 有 个 一 这 那 它 我 就 也 还 都 很 吧 呀 啊 呢 哦 嗯 啦
    色 颜 形 状 说 过 记 得 看 到 剩 下 应 该 可 能 当 然 喜 欢 共 总
    """
)
# Said of what a question is seldom about: whatever kept still, or has gone.
_STILL = re.compile(
    r"\b(?:(?<!not )(?:(?:stay|remain|kept|keep|stood|stand|sat|sit|held)\w* (?:\w+ly )?"
    r"(?:still|put|in place|where)|stationary|static|motionless)|(?:sits|sitting) there"
    r"|(?:is|are|was|were) still(?! \w)|(?:not|never|stopped) mov\w+)\b|静 ?止|不 ?动"
)
_GONE = re.compile(
    r"\b(?<!not )(?:vanish\w*|disappear\w*|gone|(?:went|taken|flew|ran) away|removed|missing|lost)"
    r"\b|消 ?失"
)
_WHEN = re.compile(r" (?=(?:after|once|when|now that) )")
_BACKGROUND = re.compile(rf"{_STILL.pattern}|{_GONE.pattern}|\b(?:started|began)\b")
_ATTACHES = re.compile(
    r"\b(?:with|(?<!you )(?<!also )(?<!really )like|from|of|on|by|has|have|had|against|around|over"
    r"|for|after|as|towards?)"
    r"(?: (?:an?|the|its|it is|some))?(?: (?!is\b|are\b)\w+)?$|[带像].{0,4}$"
    r"|@(?: \w+){1,2} \w+ing(?: to| at| about)? (?:an?|the)$"
)
_LIST_GAP = re.compile(r"(?:\w+ )?(?:,|(?:, )?(?:and|or)|、|和)(?: (?:an?|the))?(?: \w+)?")
_PRESENT = re.compile(r"\b(?:is|are)\b(?!.*\b(?:was|were)\b)")
_PAST = re.compile(r"\b(?:was|were)\b(?!.*\b(?:is|are)\b)")
_UNLISTED = re.compile(
    r"\bthe (\w+)(?: of \w+| shape| 1)? (?:is|was) (?:an? )?\w+ (?:[.,;!]|and|but|while)"
    r"|\b(?:not (?:see|find|make out) (?:the|an?|any)|is no) (\w+)"
)
_PREDICATE = re.compile(r"(?: \w+)? (?:is|are|was|were)\b")
_PART = re.compile(r" \w+ (?:,|and|, and) (?:an?|@|\d+) \w+(?: [.,!\n]| and\b| are\b)")


@dataclass(frozen=True, slots=True)
class _Statement:
    """A claim, and what else its clause says."""

    claim: Claim
    #: Stems of its clause that the question or the reference has too, and the others.
    shared: frozenset[str]
    other: frozenset[str]

    @property
    def is_bare(self) -> bool:
        return not (self.shared or self.other)

    @property
    def is_firm(self) -> bool:
        claim = self.claim
        if claim.stance >= Stance.ASSERTED:
            return True
        return bool(phrases.ASSERTION.search(claim.before)) and "there" not in claim.clause


def content_stems(words: list[str]) -> frozenset[str]:
    """Return the stems of the content words, which show what a text is about."""
    main, *when = _WHEN.split(" ".join(words), maxsplit=1)
    # One word for all the ways to say each, so that "never moved" shares nothing with "moved".
    main = _GONE.sub(" absent ", _STILL.sub(" static ", main))
    words = " ".join([main, *when]).split()
    return frozenset(stem(word) for word in words if is_word(word) and word not in _PLAIN)


def is_attached(claim: Claim) -> bool:
    """Return whether the claim only describes something else, as in "an apple from a tree"."""
    return claim.stance is Stance.PASSING or bool(_ATTACHES.search(claim.clause))


def answer_claims(
    held: list[Claim], words: list[str], masked: list[str], topic: Set[str] | None
) -> list[Claim]:
    """Return the claim that answers the question, followed by those that compete with it.

    `topic` holds the question's content words. If it is None or does not decide, the first
    statement is the answer.
    """
    top = firmest_claims(held)
    if top[0].stance is Stance.STATED:
        return top[::-1]
    statements = [
        _statement(c, words, masked, topic or set()) for c in held if c.stance > Stance.PASSING
    ]
    if not statements:
        return [] if topic and _says_otherwise(masked, topic) else held
    statements = _drop_background(statements)
    lead = _main_statement(statements, top)
    if topic is not None and not lead.shared:
        # "Two stayed put" may count what is left, and "the star vanished" may tell what changed.
        counts = words[lead.claim.mentions[0].start].isdecimal()
        if ("absent" if counts else "static") in lead.other or (
            counts and _is_part(lead.claim, words)
        ):
            return []
    if topic and lead.other and not lead.shared and _says_otherwise(masked, topic):
        return []
    rivals = (s for s in statements if s is not lead and _competes(s, lead, masked))
    return [lead.claim, *(s.claim for s in rivals)]


def _drop_background(statements: list[_Statement]) -> list[_Statement]:
    """Drop statements on what kept still or has gone, and on the past if the present is given."""
    statements = [s for s in statements if s.shared or not _is_background(s.claim)] or statements
    if len(statements) > 1 and _lists_candidates(statements[0], statements[1]):
        statements = statements[1:]
    if any(_PRESENT.search(s.claim.clause) and not s.other for s in statements):
        return [s for s in statements if s.other or not _PAST.search(s.claim.clause)]
    return statements


def _lists_candidates(first: _Statement, second: _Statement) -> bool:
    """Return whether `first` only lists the candidates, and `second` picks one of them."""
    picks = second.is_firm or second.shared or second.is_bare
    listed = (
        len(first.claim.values) > 2
        or first.claim.undecided
        or first.claim.stance < second.claim.stance
    )
    return bool(picks) and listed and second.claim.values < first.claim.values


def _main_statement(statements: list[_Statement], top: list[Claim]) -> _Statement:
    """Return the first firm statement about the question, or else the first firm one of all."""
    statements = [
        s for s in statements if s is statements[0] or s.shared or not is_attached(s.claim)
    ]
    pool = [s for s in statements if s.shared or s.is_bare]
    if not any(s.shared for s in pool):
        pool = [s for s in statements if s.is_bare or s.is_firm] or statements
    if len(top) == 1 and phrases.SUPERLATIVE.match(top[0].after):
        pool = [s for s in pool if s.claim is top[0]] or pool
    lead = pool[0] if pool[0].is_bare else next((s for s in pool if s.is_firm), pool[0])
    if lead.is_firm or lead.shared:
        return lead
    return next((s for s in statements if s.claim.stance is Stance.ALONE), lead)


def _statement(claim: Claim, words: list[str], masked: list[str], topic: Set[str]) -> _Statement:
    start, end = claim.mentions[0].start, claim.mentions[-1].end
    before = _clause(words, masked, range(start - 1, max(start - _REACH, 0) - 1, -1))[::-1]
    after = _clause(words, masked, range(end, min(end + _REACH, len(words))))
    # In "the square behind the star is red", the star is not what is red.
    verb = next((at for at, word in enumerate(before) if word in ("is", "was")), 0)
    subject = " ".join(before[:verb])
    if place := phrases.BESIDE.search(subject):
        before = subject[: place.start()].split()
    phrase = len(claim.mentions) == 2 and claim.mentions[0].end == claim.mentions[1].start
    stems = content_stems([*before, *after, *(words[start:end] if phrase else ())])
    return _Statement(claim, stems & topic, stems - topic)


def _clause(words: list[str], masked: list[str], places: range) -> list[str]:
    """Return the words at `places`, up to the clause's edge or through the next mention."""
    clause: list[str] = []
    backwards = places.step < 0
    for at in places:
        # A transcript's commas are joined to the tokens beside them.
        opens, closes = masked[at].startswith(", "), masked[at].endswith(" ,")
        if words[at] in _BREAKS:
            # "The square is big and red" is still about the square.
            if backwards and words[at] in _JOINS and _continues(words, at, clause):
                continue
            break
        if closes if backwards else opens:
            break
        clause.append(words[at])
        if opens or closes or masked[at] == "@":
            break
    return clause


def _continues(words: list[str], at: int, clause: list[str]) -> bool:
    if words[at] == ",":
        return words[at + 1] == "which"
    new_thing = words[at] == "and" and not {"a", "an"}.isdisjoint(clause)
    return _UNFINISHED.issuperset(clause) and not new_thing


def _is_background(claim: Claim) -> bool:
    rest = phrases.CLAUSE_BREAK.split(claim.after, maxsplit=1)[0]
    return bool(_BACKGROUND.search(f"{claim.clause} @{_WHEN.split(rest)[0]}"))


def _says_otherwise(masked: list[str], topic: Set[str]) -> bool:
    """Return whether the reply says that the subject is not seen, or gives it an unlisted value."""
    return any(
        stem(match[1] or match[2]) in topic for match in _UNLISTED.finditer(join_tokens(masked))
    )


def _is_part(claim: Claim, words: list[str]) -> bool:
    """Return whether the claim counts one part of a whole, as in "two stars and a circle"."""
    return words[claim.mentions[-1].end] not in _PLAIN and bool(_PART.match(claim.after))


def _competes(rival: _Statement, lead: _Statement, masked: list[str]) -> bool:
    """Return whether `rival` is a second answer to the same question."""
    if is_attached(rival.claim):
        return rival.is_bare and bool(_PRESENT.search(rival.claim.clause))  # "a shade of red"
    if not rival.other:
        return True
    first, second = sorted((lead.claim, rival.claim), key=lambda claim: claim.mentions[0].start)
    start, end = first.mentions[-1].end, second.mentions[0].start
    after = rival.claim.after
    describes = after[1:2].isalnum() and not phrases.CLOSES.match(after)  # "two stars"
    if end - start <= _REACH:
        gap = join_tokens(masked[start:end])
        if not phrases.CLAUSE_BREAK.search(gap) and "(" not in masked[start:end]:
            return first is rival.claim or not describes
        predicated = second.stance >= Stance.ASSERTED or _PREDICATE.match(second.after)
        if _LIST_GAP.fullmatch(gap) and not predicated:
            return not (describes and (lead.shared or lead.is_bare or lead.is_firm))
    return rival.other <= lead.other
