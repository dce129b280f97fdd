"""Matching of a model's utterances in a stream to the slots where it should speak or be silent.

Times are whole milliseconds, and slots are half-open.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from avdialog.scoring.turns import yield_latency

#: How long a word of text alone is taken to last.
SECONDS_A_WORD = 0.4

MERGE_MS = 500
#: For a task in which counts come fast.
QUICK_MERGE_MS = 125
_NEAR_MS, _OVERRUN_MS, _CONTINUES_MS = 3000, 1000, 1500

Timing = Literal["on time", "early", "late", "missed"]
Role = Literal["response", "follow-up", "violation", "stray"]


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


class Utterance(NamedTuple):
    """A span of the model's speech, in milliseconds, with its text."""

    start: int
    end: int
    text: str = ""

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "Utterance":
        """Build an utterance from a record whose times are in seconds."""
        start, end = milliseconds(entry["start"]), milliseconds(entry["end"])
        return cls(start, end, entry.get("text") or "")


class Slot(NamedTuple):
    """A time window, in milliseconds, in which the model must speak or must keep silent."""

    start: int
    end: int
    speak: bool
    #: When an interruption begins.
    cue: int | None = None

    @classmethod
    def of(cls, entry: Mapping[str, Any], played: Callable[[float], float] = float) -> "Slot":
        """Build a slot from a record in seconds, which `played` puts on the stream's clock."""
        cue = None if entry.get("cue") is None else milliseconds(played(entry["cue"]))
        start, end = milliseconds(played(entry["start"])), milliseconds(played(entry["end"]))
        return cls(start, end, entry["expect"] == "speak", cue)

    def distance(self, utterance: Utterance) -> int:
        """Return how far outside the slot an utterance starts, or 0 if it starts inside."""
        return max(self.start - utterance.start, utterance.start - self.end, 0)

    def is_overrun_by(self, utterance: Utterance) -> bool:
        """Return whether an earlier utterance runs more than a second into the slot."""
        return utterance.start < self.start and utterance.end > self.start + _OVERRUN_MS


@dataclass(frozen=True)
class SlotMatch:
    """The assignment of utterances to slots, both referred to by their indexes in these lists."""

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
        return _join_texts(self.utterances[number].text for number in self.answers[slot])

    def latencies(self) -> list[float]:
        """Return the latency, in seconds, of each response that was on time or late."""
        onsets = {slot: self.utterances[numbers[0]].start for slot, numbers in self.answers.items()}
        delays = (onset - self.slots[slot].start for slot, onset in onsets.items())
        return [delay / 1000 for delay in delays if delay >= 0]

    def yield_latencies(self) -> list[float]:
        """Return the seconds that the model talked on after each interruption of its speech."""
        cues = (slot.cue for slot in self.slots if slot.cue is not None)
        delays = (yield_latency(self.utterances, cue) for cue in cues)
        return [delay / 1000 for delay in delays if delay is not None]


def merge_utterances(entries: Iterable[Utterance], gap: int = MERGE_MS) -> list[Utterance]:
    """Join the utterances that overlap or are less than `gap` milliseconds apart.

    >>> said = [Utterance(900, 1000, "two"), Utterance(0, 500, "one"), Utterance(1500, 1500)]
    >>> merge_utterances(said)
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
    return [Utterance(start, end, _join_texts(texts)) for start, end, texts in runs]


def match_slots(
    slots: Sequence[Slot],
    entries: Iterable[Utterance],
    gap: int = MERGE_MS,
    *,
    revising: bool = False,
) -> SlotMatch:
    """Assign utterances to slots.

    With `revising`, a slot that the model talks through counts as answered early, and not missed.

    >>> said = [Utterance(4500, 5000), Utterance(9000, 9500)]
    >>> found = match_slots([Slot(2000, 4000, True)], said)
    >>> found.timing(0), found.roles
    ('late', ['response', 'stray'])
    """
    utterances = merge_utterances(entries, gap)
    order = sorted(range(len(slots)), key=lambda number: slots[number].start)
    roles: dict[int, Role] = {}
    answers: dict[int, list[int]] = {}
    slot_of: dict[int, int] = {}
    broken = set()

    def assign(slot: int, number: int) -> None:
        roles[number] = "follow-up" if slot in answers else "response"
        answers.setdefault(slot, []).append(number)
        slot_of[number] = slot

    for number, utterance in enumerate(utterances):
        holding = (n for n in reversed(order) if slots[n].start <= utterance.start < slots[n].end)
        if (slot := next(holding, None)) is not None and slots[slot].speak:
            assign(slot, number)
        elif slot is not None:
            roles[number] = "violation"
            broken.add(slot)

    waiting = [slot for slot in order if slots[slot].speak and slot not in answers]
    near = (
        (distance, place, number)
        for place, slot in enumerate(waiting)
        for number, utterance in enumerate(utterances)
        if number not in roles and (distance := slots[slot].distance(utterance)) <= _NEAR_MS
    )
    for _, place, number in sorted(near):
        if waiting[place] not in answers and number not in roles:
            assign(waiting[place], number)

    violations = {number for number, role in roles.items() if role == "violation"}
    for slot in waiting:
        if revising and slot not in answers:
            for number, utterance in enumerate(utterances):
                if slots[slot].is_overrun_by(utterance):
                    assign(slot, number)

    for number, utterance in enumerate(utterances):
        continues = (
            number - 1 in slot_of and utterance.start - utterances[number - 1].end < _CONTINUES_MS
        )
        if number not in roles and continues:
            assign(slot_of[number - 1], number)

    # An utterance that revises an answer is still a violation where it began.
    roles |= dict.fromkeys(violations, "violation")
    strays = [utterance for number, utterance in enumerate(utterances) if number not in roles]
    silent = [slot for slot in order if not slots[slot].speak]
    overrun = {slot for slot in silent if any(map(slots[slot].is_overrun_by, utterances))}
    broken |= {slot for slot in silent if any(slots[slot].distance(s) <= _NEAR_MS for s in strays)}
    return SlotMatch(
        slots,
        utterances,
        [roles.get(number, "stray") for number in range(len(utterances))],
        {slot: [first, *sorted(rest)] for slot, (first, *rest) in sorted(answers.items())},
        frozenset(broken | overrun),
        frozenset(overrun),
    )


def _join_texts(texts: Iterable[str]) -> str:
    return " ".join(filter(None, map(str.strip, texts)))
