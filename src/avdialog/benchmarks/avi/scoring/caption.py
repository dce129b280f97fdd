"""Scoring of AVC captions with FENSE, from the stored measures of its two models."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.benchmarks.avi.scoring.case import UNANSWERED, ScoringCase, counted_cases, percent
from avdialog.benchmarks.views import PredictionView
from avdialog.scoring.statistics import Estimate, Statistics

_ERROR_THRESHOLD = 0.9
_PENALTY = 0.9


def reference_captions(label: Any) -> list[str]:
    """Return a label's non-empty reference captions."""
    return [text for text in (label if isinstance(label, list) else [label]) if text]


def caption_statistics(cases: Sequence[ScoringCase], strict: bool) -> Statistics:
    """Score AVC: similarity to the references, with a penalty for disfluency."""
    statistics = Statistics(partial(_reduce, strict=strict))
    for case in counted_cases(cases, strict):
        if not reference_captions(case.label):
            statistics.counts["without_reference"] += 1
            continue
        has_words = _has_words(case)
        statistics.counts["unanswered"] += not has_words
        similarity, disfluent = 0.0, False
        if case.verdict is not None and case.reply and (has_words or not strict):
            similarity = case.verdict["similarity"]
            disfluent = (case.verdict["error_probability"] or 0) > _ERROR_THRESHOLD
        elif not strict and not case.forfeited:
            continue
        if strict:
            # Below 0, saying nothing would beat a wrong caption.
            similarity = min(max(similarity, 0), 1)
        fense = similarity * (1 - _PENALTY * disfluent)
        statistics.add(case.item.group, {"score": fense, "similarity": similarity}, case.item.key)
    return statistics


def caption_views(cases: Sequence[ScoringCase], strict: bool) -> dict[str, PredictionView]:
    """Return the report's view of each caption, by item key."""
    return {
        case.item.key: PredictionView(case.reply) if _has_words(case) else UNANSWERED
        for case in counted_cases(cases, strict)
    }


def _has_words(case: ScoringCase) -> bool:
    return any(map(str.isalnum, case.reply or ""))


def _reduce(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    return {name: percent(sums[name] / sums["n"], strict) for name in ("score", "similarity")}
