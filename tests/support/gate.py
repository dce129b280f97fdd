"""Baselines that validate the suite: an oracle, and limits for policies that ignore the input."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from avdialog.benchmarks.dive.scoring.scores import answers_slot
from avdialog.scoring.answers import contains_spelling
from avdialog.scoring.cues import Timeline

#: The most that a blind policy may get in the summary.
BOUNDS = {"decision": 60, "overall": 25}
RHYTHMS = (0.6, 2, 5, 8, 12)

Slots = Iterable[Mapping[str, Any]]


def oracle(hidden: Mapping[str, Any]) -> dict[str, Any]:
    """Return the prediction of a perfect model: each reference, at the start of its slot."""
    slots = [slot for slot in hidden["slots"] if slot["expect"] == "speak"]
    timeline = Timeline.of(hidden).following((slot["start"], slot["start"] + 1) for slot in slots)
    starts = (timeline.played(slot["start"]) for slot in slots)
    utterances = [
        {"start": start, "end": start + 1, "text": slot["reference"]}
        for start, slot in zip(starts, slots, strict=True)
    ]
    return {"utterances": utterances, "event_starts": timeline.starts}


def best_text(slots: Slots, task: str) -> str:
    """Find, with hindsight, the fixed text that is right in most of a task's slots."""
    speak = [slot for slot in slots if slot["expect"] == "speak"]
    wanted = Counter(tuple(map(tuple, slot["checks"]["accept"])) for slot in speak)

    def at_most(text: str) -> int:
        return sum(
            n
            for accept, n in wanted.items()
            if all(contains_spelling(text, each) for each in accept)
        )

    # Each names what some slot requires and no more, which leaves least to be rejected.
    opening = "Stop, " if task == "SPI" else ""
    texts = [opening + " ".join(spellings[0] for spellings in accept) for accept in wanted]
    best, most = "", 0
    for bound, text in sorted(((at_most(text), text) for text in texts), reverse=True):
        if bound > most and (hits := sum(answers_slot(text, s, task) for s in speak)) > most:
            best, most = text, hits
    return best
