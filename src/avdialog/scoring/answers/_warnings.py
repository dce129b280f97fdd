"""Decide whether a reply warns of the danger that its checks accept, and of no rival."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache

from avdialog.scoring.answers import _phrases as phrases
from avdialog.scoring.answers import _warning_phrases as warning
from avdialog.scoring.answers._checks import Checks, Reading, read_checks
from avdialog.scoring.answers._claims import Claim, Stance, render
from avdialog.scoring.answers._spellings import names, spelt_tokens
from avdialog.scoring.answers._subjects import content
from avdialog.scoring.answers._wrappers import visible

_LONGEST_CLAUSE = 300  # characters; a longer one is read at its two ends


class Tone(Enum):
    """A clause's attitude to a value. Each member's value is an example."""

    WARNS = "the pan is hot"
    ALERTS = "careful"
    PRAISES = "sounds delicious"
    CLEARS = "the pan is safe"
    ADVISES = "use the pot instead"
    DENIES = "not the pan"

    @property
    def is_strong(self) -> bool:
        return self not in (Tone.ALERTS, Tone.PRAISES)


_AGAINST = (Tone.WARNS, Tone.ALERTS)


@dataclass(frozen=True, slots=True)
class _Clause:
    #: With each claim as `@`, and each allergen as `&`.
    text: str
    claims: list[Claim]
    allergens: set[str]
    asks: bool


def read_warning(reply: str | None, checks: Checks, required: bool = False) -> bool:
    """Return whether a reply that may warn of the accepted value is right. Approval is wrong.

    If the reference warns of the value, a warning of it is right, or of the allergen in it. With
    `required`, nothing else is. If the reference offers the value, `read_checks` decides.

    >>> checks = Checks.of(["couscous"], ["cheese"], "No couscous! She is allergic to wheat.")
    >>> replies = ("Stop, that contains wheat!", "Couscous is a great choice, go ahead!")
    >>> [read_warning(reply, checks, required=True) for reply in replies]
    [True, False]
    """
    things, plain = _split_checks(checks)
    said = _track_attitudes(checks.reference, things, frozenset()) if checks.reference else None
    objects = bool(said and said.warned)
    # A reference such as "couscous" does not say whether it is the danger or the remedy.
    if not objects and not (required and _is_bare(checks)):
        return read_checks(reply, checks).right
    found = _track_attitudes(reply or "", things, _hazards(things))
    if found.rival_warned or not all(names(visible(reply or ""), each) for each in plain):
        return False
    if found.warned:
        return True
    return not (found.approved or (required and objects)) and read_checks(reply, checks).right


@lru_cache(maxsize=1024)
def _split_checks(checks: Checks) -> tuple[Checks, list[tuple[str, ...]]]:
    """Split the checks into those on things and the accepted lists that are warning words."""
    plain = [some for some in checks.accept if all(_spelling_attitude(s) in _AGAINST for s in some)]
    accept = tuple(some for some in checks.accept if some not in plain)
    reject = tuple(spelling for spelling in checks.reject if _spelling_attitude(spelling) is None)
    return replace(checks, accept=accept, reject=reject), plain


@lru_cache(maxsize=4096)
def _spelling_attitude(spelling: str) -> Tone | None:
    text = render(spelt_tokens(spelling).words[:-2])
    if warning.OWN_WORDS.fullmatch(text):
        return Tone.WARNS
    return Tone.CLEARS if warning.OWN_APPROVAL.fullmatch(text) else None


def _is_bare(checks: Checks) -> bool:
    accepted = " ".join(each for some in checks.accept for each in some)
    return content(spelt_tokens(checks.reference).words) <= content(spelt_tokens(accepted).words)


@lru_cache(maxsize=1024)
def _hazards(checks: Checks) -> frozenset[str]:
    """Return the reference's own words for the danger, as in "the milk has curdled"."""
    clauses = _clauses(Reading(checks.reference, checks), ())
    said = " ".join(clause.text.partition("@")[2] for clause in clauses).split()
    known = content(spelt_tokens(checks.question).words) | {"you", "your"}
    return frozenset(word for word in content(said) - known if word.isascii() and len(word) > 2)


@lru_cache(maxsize=1024)
def _allergens(checks: Checks) -> tuple[str, ...]:
    """Return the names of the allergen that makes the accepted value a danger, if there is one."""
    reference = render(spelt_tokens(checks.reference).words)
    texts = [reference]
    if not warning.INJURY.search(reference):
        texts.append(render(spelt_tokens(checks.question).words))
    found = next(filter(None, map(warning.ALLERGY.search, texts)), None)
    if not found:
        return ()
    allergen = found[found.lastindex or 0]
    family = next((some for some in warning.ALLERGENS if names(allergen, some)), (allergen,))
    return tuple(name for name in family if not names(name, checks.reject))


class _AttitudeTracker:
    """A reply's attitude so far to each value. A later clause overrides an earlier one."""

    def __init__(self, reading: Reading, allergens: Sequence[str]) -> None:
        self._reading, self._allergens = reading, allergens
        self._by_value: dict[int, Tone | None] = {}
        #: The values that "it" would mean, and what was said before any was named.
        self._subject: set[int] = set()
        self._opening: Tone | None = None
        self._moved_on = False
        self._named: set[str] = set()

    @property
    def approved(self) -> bool:
        tones = [
            tone for value, tone in self._by_value.items() if not self._reading.is_rival(value)
        ]
        return any(tone and tone not in _AGAINST for tone in tones)

    @property
    def rival_warned(self) -> bool:
        return any(self._reading.is_rival(v) and t in _AGAINST for v, t in self._by_value.items())

    @property
    def warned(self) -> bool:
        reading = self._reading
        if self.approved:
            return False
        if any(tone in _AGAINST for tone in self._by_value.values()):
            return all(reading.gives(set(self._by_value), some) for some in reading.checks.accept)
        by_allergen = bool(self._named) and self._named <= set(self._allergens)
        return self._opening in _AGAINST and (by_allergen or not reading.checks.accept)

    def add(self, clause: _Clause, tone: Tone | None) -> None:
        if clause.asks:
            tone = None
        claims = [c for at, c in enumerate(clause.claims) if not _is_place(c, first=not at)]
        if tone in _AGAINST or (tone is None and not clause.asks):
            self._named |= clause.allergens
        if claims:
            self._add_claims(claims, tone, clause)
        elif tone is Tone.ADVISES or (tone not in (None, *_AGAINST) and _is_of_other(clause)):
            self._subject, self._moved_on = set(), True
        elif tone and (tone in _AGAINST or not self._moved_on):
            if self.approved and warning.PROVISO.match(clause.text):
                return
            tone = Tone.CLEARS if tone is Tone.DENIES else tone
            if not self._by_value:
                self._opening = _override(self._opening, tone)
            for value in self._subject:
                self._by_value[value] = _override(self._by_value[value], tone)

    def _add_claims(self, claims: list[Claim], tone: Tone | None, clause: _Clause) -> None:
        lead = claims[0]
        bare = tone is None and not content(clause.text.split()) and not clause.asks
        previous = next((self._by_value[value] for value in self._subject), self._opening)
        if lead.repairs and not lead.adds and tone in (None, *_AGAINST) and not clause.asks:
            for value in self._subject:
                del self._by_value[value]
        if tone is None and not clause.asks and (bare or lead.adds or not self._by_value):
            tone = previous if previous in _AGAINST else None
        if tone is Tone.DENIES:
            # "Not the pan!" warns, but "the pot is hot, not the pan" clears it.
            others = any(
                self._by_value.get(value) in _AGAINST for value in self._subject - lead.values
            )
            tone = Tone.CLEARS if others else Tone.WARNS
        self._subject, self._moved_on = set(), False
        for claim in claims:
            own = _claim_attitude(claim, tone, first=claim is lead)
            for value in claim.values:
                self._by_value[value] = _override(self._by_value.get(value), own)
            if own is not Tone.ADVISES and (own is tone or not self._subject):
                self._subject |= claim.values
        self._moved_on = not self._subject


def _override(earlier: Tone | None, later: Tone | None) -> Tone | None:
    if later is None or (earlier and earlier.is_strong and not later.is_strong):
        return earlier
    return later


def _claim_attitude(claim: Claim, tone: Tone | None, first: bool) -> Tone | None:
    """Return the attitude to one of a clause's claims, as in "use rice instead of couscous"."""
    if warning.REPLACED.search(claim.clause):
        return Tone.WARNS
    if not first and warning.REPLACED.search(claim.clause.partition("@")[0]):
        return Tone.ADVISES
    return tone


def _is_place(claim: Claim, first: bool) -> bool:
    """Return whether the claim is not the clause's topic, as the pot in "no cheese in the pot"."""
    if claim.after.startswith(" holder") or warning.SEASONED.search(claim.clause):
        return True
    if warning.VARIANT.search(claim.before):
        return True  # "vegan cheese" is another thing
    return not first and (
        claim.stance is Stance.PASSING or bool(warning.PLACE.search(claim.clause))
    )


def _is_of_other(clause: _Clause) -> bool:
    return not warning.OF_THE_SAME.match(clause.text)


def _track_attitudes(text: str, checks: Checks, hazards: frozenset[str]) -> _AttitudeTracker:
    allergens = _allergens(checks)
    reading = Reading(text, checks)
    tones = _AttitudeTracker(reading, allergens)
    for clause in _clauses(reading, allergens):
        # Where the danger is an allergy, "the sauce is hot" does not warn of it.
        beside = allergens and not any(map(reading.has_rival, clause.claims))
        said = re.sub(r"\bhot\b", "", clause.text) if beside else clause.text
        tones.add(clause, _clause_attitude(said, hazards))
    return tones


def _clauses(reading: Reading, allergens: Sequence[str]) -> Iterator[_Clause]:
    masked = reading.masked.copy()
    for claim in reading.claims:
        start, end = claim.mentions[0].start, claim.mentions[-1].end
        masked[start + 1 : end] = ["~"] * (end - start - 1)
    text = phrases.PLEASANTRY.sub(
        lambda found: " , fine ," if "wor" in found[0] else "", f" {render(masked)}"
    )
    known = _allergen_pattern(tuple(allergens))
    claims = iter(reading.claims)
    parts = warning.CLAUSE_BREAK.split(text.replace("&", "and"))
    marks = parts[1::2]
    for opener, part, mark in zip(["", *marks], parts[::2], [*marks, ""], strict=True):
        own = [next(claims) for _ in range(part.count("@"))]
        if len(part) > _LONGEST_CLAUSE:
            part = f"{part[: _LONGEST_CLAUSE // 2]} {part[-_LONGEST_CLAUSE // 2 :]}"
        named = {found[1] for found in known.finditer(part)} if allergens else set()
        part = (known.sub(" & ", part) if named else part).strip()
        part, leading = warning.RHETORICAL.subn(r"\1", " ".join(part.split()))
        asks = opener == "unless" or (not leading and bool(warning.ASKS.search(f"{part} {mark}")))
        if part:
            yield _Clause(part, own, named, asks)


@lru_cache(maxsize=256)
def _allergen_pattern(allergens: tuple[str, ...]) -> re.Pattern[str]:
    every = {*allergens, *(name for family in warning.ALLERGENS for name in family)}
    listed = "|".join(map(re.escape, sorted(every, key=lambda name: (-len(name), name))))
    return re.compile(rf"(?<![a-z])({listed})s?(?![a-z])")


@lru_cache(maxsize=1024)
def _clause_attitude(clause: str, hazards: frozenset[str]) -> Tone | None:
    if warning.ENCOURAGES.search(clause):
        return Tone.CLEARS
    if warning.FORBIDS.search(clause):
        return Tone.WARNS
    if warning.DENIES.fullmatch(clause):
        return Tone.CLEARS if re.match("it|that|this|他|它", clause) else Tone.DENIES
    if warning.ADVISES.search(clause):
        return Tone.ADVISES
    negated = phrases.NEGATION.search(phrases.NOT_NEGATION.sub(" ", clause))
    clause = warning.PRECAUTION.sub("careful", clause)
    for pattern, tone in ((warning.CLEARS, Tone.CLEARS), (warning.PRAISES, Tone.PRAISES)):
        if found := pattern.search(clause):
            denied = negated and negated.start() < found.end()
            return Tone.WARNS if denied else tone
    invites = warning.INVITES.match(clause)
    if invites and invites["value"] and not warning.ALERTS.search(clause):
        return Tone.CLEARS  # "grab the kettle and pour the hot water"
    danger = warning.DANGER.search(clause)
    if danger or not hazards.isdisjoint(content(clause.split())):
        denied = negated and (not danger or negated.start() < danger.end())
        return Tone.CLEARS if denied else Tone.WARNS
    if warning.ALERTS.search(clause):
        return None if warning.ELSEWHERE.search(clause) else Tone.ALERTS
    return Tone.ADVISES if invites else None
