"""Matching what a model said in a stream to the slots in which it should speak or keep silent.

Times are whole milliseconds, and slots are half-open.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

MERGE_MS = 500
#: For a task in which counts come fast.
QUICK_MERGE_MS = 125
_NEAR_MS, _OVERRUN_MS, _CONTINUES_MS = 3000, 1000, 1500

Timing = Literal["on time", "early", "late", "missed"]
Role = Literal["response", "follow-up", "violation", "stray"]


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


class Utterance(NamedTuple):
    start: int
    end: int
    text: str = ""

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "Utterance":
        """From seconds."""
        start, end = milliseconds(entry["start"]), milliseconds(entry["end"])
        return cls(start, end, entry.get("text") or "")


class Slot(NamedTuple):
    start: int
    end: int
    speak: bool
    #: When an interruption begins.
    cue: int | None = None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "Slot":
        """From seconds."""
        cue = None if entry.get("cue") is None else milliseconds(entry["cue"])
        start, end = milliseconds(entry["start"]), milliseconds(entry["end"])
        return cls(start, end, entry["expect"] == "speak", cue)

    def distance(self, said: Utterance) -> int:
        return max(self.start - said.start, said.start - self.end, 0)

    def is_overrun_by(self, said: Utterance) -> bool:
        return said.start < self.start and said.end > self.start + _OVERRUN_MS


@dataclass(frozen=True)
class Match:
    """Slots and utterances are named by their places in these lists."""

    slots: Sequence[Slot]
    #: Merged, in order.
    utterances: Sequence[Utterance]
    roles: Sequence[Role]
    #: For each answered slot: its response, then its follow-ups.
    answers: Mapping[int, Sequence[int]] = field(default_factory=dict)
    #: The silent slots that were broken, and those of them that were overrun.
    broken: frozenset[int] = frozenset()
    overrun: frozenset[int] = frozenset()

    @property
    def false_alarms(self) -> int:
        return sum(role in ("violation", "stray") for role in self.roles) + len(self.overrun)

    def timing(self, slot: int) -> Timing:
        if slot not in self.answers:
            return "missed"
        onset, (start, end, *_) = self.utterances[self.answers[slot][0]].start, self.slots[slot]
        return "early" if onset < start else "on time" if onset < end else "late"

    def text(self, slot: int) -> str:
        return _joined(self.utterances[number].text for number in self.answers[slot])

    def latencies(self) -> list[float]:
        """In seconds, of the responses that were on time or late."""
        delays = (
            self.utterances[said[0]].start - self.slots[n].start for n, said in self.answers.items()
        )
        return [delay / 1000 for delay in delays if delay >= 0]

    def yield_latencies(self) -> list[float]:
        """In seconds: how long it talked on, for each interruption that found it talking."""
        return [
            (said.end - slot.cue) / 1000
            for slot in self.slots
            for said in self.utterances
            if slot.cue is not None and said.start <= slot.cue < said.end
        ]


def merged(entries: Iterable[Utterance], gap: int = MERGE_MS) -> list[Utterance]:
    """Entries that overlap or are less than `gap` apart, joined.

    >>> merged([Utterance(900, 1000, "two"), Utterance(0, 500, "one"), Utterance(1500, 1500)])
    [Utterance(start=0, end=1000, text='one two'), Utterance(start=1500, end=1500, text='')]
    """
    runs: list[tuple[int, int, list[str]]] = []
    for entry in sorted(entries, key=lambda entry: entry[:2]):
        start, end = entry.start, entry.end
        texts: list[str] = []
        if runs and entry.start - runs[-1][1] < gap:
            start, before, texts = runs.pop()
            end = max(before, end)
        texts.append(entry.text)
        runs.append((start, end, texts))
    return [Utterance(start, end, _joined(texts)) for start, end, texts in runs]


def match(
    slots: Sequence[Slot],
    entries: Iterable[Utterance],
    gap: int = MERGE_MS,
    *,
    revising: bool = False,
) -> Match:
    """With `revising`, a slot that is talked through is answered early, and not missed.

    >>> found = match([Slot(2000, 4000, True)], [Utterance(4500, 5000), Utterance(9000, 9500)])
    >>> found.timing(0), found.roles
    ('late', ['response', 'stray'])
    """
    said = merged(entries, gap)
    order = sorted(range(len(slots)), key=lambda number: slots[number].start)
    roles: dict[int, Role] = {}
    answers: dict[int, list[int]] = {}
    homes: dict[int, int] = {}
    broken = set()

    def take(slot: int, number: int) -> None:
        roles[number] = "follow-up" if slot in answers else "response"
        answers.setdefault(slot, []).append(number)
        homes[number] = slot

    for number, each in enumerate(said):
        holding = (n for n in reversed(order) if slots[n].start <= each.start < slots[n].end)
        if (slot := next(holding, None)) is not None and slots[slot].speak:
            take(slot, number)
        elif slot is not None:
            roles[number] = "violation"
            broken.add(slot)

    waiting = [slot for slot in order if slots[slot].speak and slot not in answers]
    near = (
        (distance, place, number)
        for place, slot in enumerate(waiting)
        for number, each in enumerate(said)
        if number not in roles and (distance := slots[slot].distance(each)) <= _NEAR_MS
    )
    for _, place, number in sorted(near):
        if waiting[place] not in answers and number not in roles:
            take(waiting[place], number)

    violations = {number for number, role in roles.items() if role == "violation"}
    for slot in (slot for slot in waiting if revising and slot not in answers):
        for number in (n for n, each in enumerate(said) if slots[slot].is_overrun_by(each)):
            take(slot, number)

    for number, each in enumerate(said):
        continues = number - 1 in homes and each.start - said[number - 1].end < _CONTINUES_MS
        if number not in roles and continues:
            take(homes[number - 1], number)

    # An utterance that revises an answer is still a violation where it began.
    roles |= dict.fromkeys(violations, "violation")
    strays = [each for number, each in enumerate(said) if number not in roles]
    silent = [slot for slot in order if not slots[slot].speak]
    overrun = {slot for slot in silent if any(map(slots[slot].is_overrun_by, said))}
    broken |= {slot for slot in silent if any(slots[slot].distance(s) <= _NEAR_MS for s in strays)}
    return Match(
        slots,
        said,
        [roles.get(number, "stray") for number in range(len(said))],
        {slot: [first, *sorted(rest)] for slot, (first, *rest) in sorted(answers.items())},
        frozenset(broken | overrun),
        frozenset(overrun),
    )


def _joined(texts: Iterable[str]) -> str:
    return " ".join(filter(None, map(str.strip, texts)))
