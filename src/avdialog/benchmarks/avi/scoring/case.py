"""The input type and helpers that AVI-Bench's scoring schemes share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from avdialog.base.errors import first_few
from avdialog.benchmarks.views import MediaHighlight, PredictionView
from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.statistics import Estimate

Row = dict[str, float]
UNANSWERED = PredictionView(outcome="unanswered")
format_keys = partial(first_few, most=5)


@dataclass(frozen=True, slots=True)
class ScoringCase:
    """An item with the reply to score."""

    item: Item
    #: None if the reply is missing, or is to earn nothing.
    reply: str | None
    #: Whether the official rules must count it as wrong, rather than drop it as missing.
    forfeited: bool = False
    #: True if the request failed or is not made yet. Unlike a missing reply, it enters no score.
    left_out: bool = False
    verdict: Mapping[str, Any] | None = None

    @property
    def label(self) -> Any:
        return self.item.hidden["label"]


def answer_text(reply: JournalRecord) -> str:
    """Return a record's reply text, or "" for a missing reply."""
    return reply.output["text"] or ""


def dict_view(parsed: Any, marks: Sequence[MediaHighlight] = ()) -> PredictionView:
    """Return the report's view of a parsed reply that should be a dict."""
    if not isinstance(parsed, dict):
        return UNANSWERED
    try:
        return PredictionView(json.dumps(parsed, ensure_ascii=False, default=repr), marks=marks)
    except (TypeError, ValueError):  # a Python literal can have keys and numbers that JSON cannot
        return PredictionView(f"{len(parsed)} entries that JSON cannot hold", marks=marks)


def counted_cases(cases: Iterable[ScoringCase], strict: bool) -> list[ScoringCase]:
    """Return the cases that enter a score. The official rules drop missing replies."""
    return [
        case
        for case in cases
        if not case.left_out and (strict or case.forfeited or case.reply is not None)
    ]


def percent(fraction: Estimate, strict: bool) -> Estimate:
    """Scale a fraction to 0-100. The official scorer rounds its fractions to five decimals."""
    return 100 * fraction if strict else np.round(100 * fraction, 3)


def instance_score(squared_error: Estimate, count: Estimate, steepness: float) -> Estimate:
    """Return 1 - tanh(steepness x RMSE)."""
    return 1 - np.tanh(steepness * np.sqrt(squared_error / np.maximum(count, 1)))


def official_crash_reason(cause: str, keys: Sequence[str]) -> str | None:
    """Return why a task has no official score, or None if no `keys` crash the official scorer."""
    if not keys:
        return None
    where = format_keys(keys)
    return f"the official scorer gives no score when {cause} ({where}); the strict rules do"
