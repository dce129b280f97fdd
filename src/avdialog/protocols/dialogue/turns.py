"""The turns of a dialogue, as its final journal record stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord

DialogueState = Literal["continue", "ended", "relieved"]


@dataclass(frozen=True)
class DialogueTurn:
    """A user's line and the model's reply. Recordings are named by their paths in the run."""

    user: str
    emotion: str
    reply: str
    user_audio: str | None = None
    reply_audio: str | None = None
    #: Seconds from the request to the whole reply.
    latency: float | None = None
    #: The recogniser that wrote `reply`, if the model answered in speech alone.
    transcribed: str | None = None
    #: The reply as it was written, if `reply` is only a part of that.
    raw: str | None = None


def turns_of(record: JournalRecord) -> list[DialogueTurn]:
    """Return the turns in a dialogue's final record."""
    return [DialogueTurn(**turn) for turn in record.output["turns"]]


def dialogue_output(
    turns: list[DialogueTurn], stop_reason: str, *, spoken: bool
) -> Mapping[str, Any]:
    """Build a dialogue's final output. If `spoken`, a turn without speech counts as empty."""
    stored = [{k: v for k, v in vars(turn).items() if k != "raw" or v} for turn in turns]
    return {"turns": stored, "stop_reason": stop_reason, "spoken": spoken}


def script_lines(item: Item) -> Sequence[Mapping[str, Any]]:
    """Return the user's lines that a dialogue fixes: its script, its opening alone, or none."""
    opening = item.inputs.get("opening")
    return item.inputs.get("script") or ([opening] if opening else [])


def played_lines(item: Item, simulated: bool, turns: int) -> list[Mapping[str, Any]]:
    """Return the item's own user lines that are played: only its opening, for a simulated user."""
    lines = [item.inputs["opening"]] if simulated else item.inputs["script"][:turns]
    return [line for line in lines if line]


def turn_step(number: int) -> str:
    """Return the step name by which assessors know a turn, counted from 1."""
    return f"turn-{number}"
