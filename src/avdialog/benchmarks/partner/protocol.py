"""A spoken turn, but for the real next turn and for a history that is too long."""

import asyncio
from dataclasses import replace
from string import ascii_uppercase

from avdialog.base.errors import ContextError
from avdialog.benchmarks.partner.context import is_arm
from avdialog.data.items import Item
from avdialog.media.audio import load_sound
from avdialog.models.turn import Request
from avdialog.protocols import Rehearsal, Sitting
from avdialog.protocols.spoken_turn import SpokenTurn
from avdialog.runs.jobs import Job
from avdialog.runs.journal import UNASKED, Line
from avdialog.runs.own_answers import without_turns_of

#: The arm in which the reply is the real next turn.
HUMAN = "human"
OVERFLOW = "overflow"


class NextTurn(SpokenTurn):
    """One spoken turn, with special cases for the real next turn and for context overflow."""

    async def play(self, job: Job, sitting: Sitting) -> Line:
        if job.variant == HUMAN:
            files = sitting.files(job.item)["reference_audio"]
            wavs = await asyncio.to_thread(lambda: [load_sound(file).wav() for file in files])
            return human_line(job.item, *(sitting.audio.save(job, "reply", wav) for wav in wavs))
        try:
            return without_turns_of(other_speakers(job.item), await super().play(job, sitting))
        except ContextError as error:
            output = {"error": str(error), OVERFLOW: True, UNASKED: True}
            line = Line(job.item.key, output=output, usage=dict(error.usage))
            # In the context experiment an overflow is a result, which a retry would not change.
            return line if is_arm(job.variant) else replace(line, status="failed")

    def rehearse(self, job: Job, request: Request) -> Rehearsal:
        rehearsal = super().rehearse(job, request)
        return replace(rehearsal, exchanges=[]) if job.variant == HUMAN else rehearsal


def other_speakers(item: Item) -> set[str]:
    """Return the speaker labels other than the model's role.

    A metric's reference has no inputs, so for one any capital letter counts as a label.
    """
    if not item.inputs:
        return set(ascii_uppercase)
    return {turn["speaker"] for turn in item.inputs["history"]} - {item.inputs["role"]}


def human_line(item: Item, audio: str | None = None) -> Line:
    """Return a journal record that holds the real next turn as the reply."""
    output = {"text": item.hidden["reference"], "spoken": bool(audio), UNASKED: True}
    return Line(item.key, HUMAN, output={**output, **({"audio": audio} if audio else {})})
