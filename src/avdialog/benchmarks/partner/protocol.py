"""Partner-Bench's protocol: one spoken turn, with the whole history or a shortened one."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from avdialog.base.errors import ContextLengthError
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE
from avdialog.data.items import Item
from avdialog.media.audio import load_sound
from avdialog.models.base import Request
from avdialog.protocols.base import CostEstimate, RunContext
from avdialog.protocols.single_turn import SpokenTurn
from avdialog.runs.journal import UNASKED, Job, JournalRecord
from avdialog.runs.replies import without_turns_of

LENGTHS = (1, 2, 4, 8, 16)
#: By default a length is tested if this many items reach it, or half of them if that is fewer.
_MIN_ITEMS = 20
#: How much of the pause before a turn is kept, so that its first sound is not clipped.
_LEAD_SECONDS = 0.2
_VARIANT_PREFIX = "context="

HistoryTurn = Mapping[str, Any]

#: The arm in which the reply is the real next turn.
HUMAN = "human"
OVERFLOW = "overflow"


@dataclass(frozen=True)
class ContextSweep:
    """The history lengths that the context experiment tests, and the items it tests them on."""

    lengths: Sequence[int]
    items: Sequence[Item]
    #: How many items are left out, by the reason.
    excluded: Mapping[str, int]


def plan_context_sweep(
    task: str, items: Sequence[Item], setting: bool | Sequence[int]
) -> ContextSweep:
    """Choose the lengths and the items. Each length gets the same items, so only length differs."""
    early = task == EARLY_EVIDENCE
    lengths = [n for n in (LENGTHS if isinstance(setting, bool) else setting) if n > early]
    eligible = [item for item in items if _keeps_evidence(item)]
    sizes = [len(item.inputs["history"]) for item in eligible]
    if isinstance(setting, bool):
        enough = max(1, min(_MIN_ITEMS, len(eligible) / 2))
        lengths = [n for n in lengths if sum(size >= n for size in sizes) >= enough]
    longest = max(lengths, default=0)
    chosen = [item for item, size in zip(eligible, sizes, strict=True) if size >= longest]
    excluded = Counter(
        {
            f"evidence outside the {'first' if early else 'last'} turn": len(items) - len(eligible),
            f"fewer than {longest} turns": len(eligible) - len(chosen),
        }
    )
    return ContextSweep(lengths, chosen if len(lengths) > 1 else [], +excluded)


def variant_for(item: Item, length: int) -> str:
    """Return the variant for a history length; "" for the whole history, to avoid asking twice."""
    return "" if length == len(item.inputs["history"]) else f"{_VARIANT_PREFIX}{length}"


def visible_history(
    item: Item, variant: str
) -> tuple[list[HistoryTurn], list[tuple[float, float]]]:
    """Return the turns that a variant keeps, and the spans of the video that hold them."""
    history, cut = list(item.inputs["history"]), item.inputs["cut_s"]
    if not variant.startswith(_VARIANT_PREFIX):
        return history, [(0, cut)]
    kept = history[:1] if item.task == EARLY_EVIDENCE else []
    first = len(history) - int(variant.removeprefix(_VARIANT_PREFIX)) + len(kept)
    opening = [(0.0, clip_start(history, 1))] if kept else []
    return kept + history[first:], [*opening, (clip_start(history, first), cut)]


def clip_start(history: Sequence[HistoryTurn], number: int) -> float:
    """Return the time at which a clip should start for turn `number` to be its first."""
    start = float(history[number]["start"])
    before = history[number - 1]["end"] if number else 0.0
    return min(start, max(start - _LEAD_SECONDS, float(before)))


def _keeps_evidence(item: Item) -> bool:
    """Return whether the item's evidence, if any, is in the turn that every length keeps."""
    history = item.inputs["history"]
    times = [each["time_s"] for each in item.hidden.get("evidence") or ()]
    if item.task == EARLY_EVIDENCE:
        return len(history) > 1 and all(t < clip_start(history, 1) for t in times)
    return all(t >= history[-1]["start"] for t in times)


class NextTurnProtocol(SpokenTurn):
    """One spoken turn, with special cases for the real next turn and for context overflow."""

    async def run_job(self, job: Job, context: RunContext) -> JournalRecord:
        if job.variant == HUMAN:
            files = context.files(job.item)["reference_audio"]
            wavs = await asyncio.to_thread(lambda: [load_sound(file).wav() for file in files])
            return human_record(job.item, *(context.audio.save(job, "reply", wav) for wav in wavs))
        try:
            return without_turns_of(other_speakers(job.item), await super().run_job(job, context))
        except ContextLengthError as error:
            output = {"error": str(error), OVERFLOW: True, UNASKED: True}
            record = JournalRecord(job.item.key, output=output, usage=dict(error.usage))
            # In the context experiment an overflow is a result, which a retry would not change.
            is_result = job.variant.startswith(_VARIANT_PREFIX)
            return record if is_result else replace(record, status="failed")

    def estimate(self, job: Job, request: Request) -> CostEstimate:
        estimate = super().estimate(job, request)
        return replace(estimate, exchanges=[]) if job.variant == HUMAN else estimate


def other_speakers(item: Item) -> set[str]:
    """Return the speaker labels other than the model's role.

    A metric's reference has no inputs, so for one any capital letter counts as a label.
    """
    if not item.inputs:
        return set(ascii_uppercase)
    return {turn["speaker"] for turn in item.inputs["history"]} - {item.inputs["role"]}


def human_record(item: Item, audio: str | None = None) -> JournalRecord:
    """Return a journal record that holds the real next turn as the reply."""
    output = {"text": item.hidden["reference"], "spoken": bool(audio), UNASKED: True}
    return JournalRecord(item.key, HUMAN, output={**output, **({"audio": audio} if audio else {})})
