"""A submission's row on a board."""

from dataclasses import dataclass
from typing import NamedTuple


class Score(NamedTuple):
    value: float
    low: float
    high: float
    #: Whether it rests on the submitter's verdicts.
    submitters: bool


@dataclass(frozen=True)
class Entry:
    id: str
    name: str
    user: str | None
    benchmark: str
    #: That of a complete run with its settings.
    signature: str
    complete: bool
    #: Why it is partial.
    lacks: list[str]
    #: By aggregate, task or `TASK.PART`. A missing score is absent.
    scores: dict[str, Score]
    judged_by_owner: bool
    cost: float | None
    notes: list[str]
