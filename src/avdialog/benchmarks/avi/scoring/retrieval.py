"""Scoring of the retrieval tasks VAR and AVR: which candidates match the reference."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.benchmarks.avi.scoring.case import (
    UNANSWERED,
    ScoringCase,
    counted_cases,
    official_crash_reason,
    percent,
)
from avdialog.benchmarks.avi.scoring.choice import official_clean
from avdialog.benchmarks.avi.tasks import candidates_column
from avdialog.benchmarks.views import MediaHighlight, PredictionView
from avdialog.scoring.answers import normalised_members
from avdialog.scoring.json_parser import json_or_literal
from avdialog.scoring.retrieval import hit_at, set_f1
from avdialog.scoring.statistics import Estimate, Statistics
from avdialog.scoring.structured_answers import answer_value

Ranking = tuple[int, ...]

_LIST = re.compile(r"\[([^\[\]]*)\]")
# Not a part of a fraction or of a negative number.
_DIGITS = re.compile(r"(?<![\d])(?<!\d\.)(?<![\s\[,]-)(?<!^-)(\d++)(?:\.0++)?(?!\.?\d)")
_INDEX = re.compile(r"(?:(?:audio|clip|image|candidate|index|option)[ _#]*)*(\d+)", re.IGNORECASE)
_WRAPPERS = (
    *("matches", "match", "matching", "indexes", "indices", "ranking", "candidates", "selected"),
    *("clips", "audios", "images", "matching clips", "matching images", "matching indices"),
)
_INDEX_KEYS = ("index", "id", "candidate", "clip", "audio", "image", "number")
_PARTS = ("recall_at_1", "recall_at_3", "f1")
_COLUMNS = (*_PARTS, "confidence", "penalty")
#: More indexes than this look like listing everything, and are weighted by `_LONG_LIST_WEIGHT`.
_MAX_INDEXES = 6
_LONG_LIST_WEIGHT = 0.3
_FREE_REPEATS = 0.8


def retrieval_statistics(cases: Sequence[ScoringCase], strict: bool) -> Statistics:
    """Score VAR or AVR by recall@1, recall@3 and F1, penalising long and repeated rankings."""
    cases = counted_cases(cases, strict)
    statistics = Statistics(partial(_reduce, strict=strict))
    rows: list[tuple[ScoringCase, tuple[float, ...]]] = []
    rankings: set[Ranking] = set()
    odd_tokens = []
    for case in cases:
        if strict or case.reply is None:
            ranking = read_ranking(case.reply or "")
            statistics.counts["unanswered"] += ranking is None
            rows.append((case, (*_strict_hits(ranking, case.label), 1)))
            if ranking is not None and _names_candidates(ranking, case):
                rankings.add(ranking)
            continue
        try:
            ranking = _official_ranking(case.reply)
        except ValueError:
            odd_tokens.append(case.item.key)
            continue
        rankings.add(ranking)
        confidence = _LONG_LIST_WEIGHT if len(ranking) > _MAX_INDEXES else 1
        rows.append((case, (*_hits(ranking, case.label), confidence)))
    statistics.unscored = official_crash_reason(
        "a reply holds a digit that is no number", odd_tokens
    )
    if cases:
        labels = {frozenset(case.label) for case in cases}
        free = max(_FREE_REPEATS, 1 - len(labels) / len(cases)) if strict else _FREE_REPEATS
        # Fixed here, since resampling and pooling repeat rankings that the model did not.
        penalty = 1 - max(0, 1 - len(rankings) / len(cases) - free)
        for case, values in rows:
            row = dict(zip(_COLUMNS, (*values, penalty), strict=True))
            statistics.add(case.item.group, row, case.item.key)
    return statistics


def retrieval_views(cases: Sequence[ScoringCase], strict: bool) -> dict[str, PredictionView]:
    """Return the report's view of the ranking in each reply, by item key."""
    return {case.item.key: _view(case, strict) for case in counted_cases(cases, strict)}


def _view(case: ScoringCase, strict: bool) -> PredictionView:
    read = read_ranking if strict or case.reply is None else _official_ranking
    try:
        ranking = read(case.reply or "")
    except ValueError:
        return UNANSWERED
    if ranking is None:
        return UNANSWERED
    marks = [MediaHighlight(candidates_column(case.item.task), index) for index in ranking]
    return PredictionView(str(list(ranking)), marks=marks)


def read_ranking(reply: str) -> Ranking | None:
    """Parse the numbers in the last list, or else the whole reply, in order and without repeats.

    JSON is read by its shape: a list of indexes or of objects with one, perhaps under a key such
    as `matches`. The numbers in any other JSON are no answer.

    >>> read_ranking("Of 10 clips: [5,2, 5]"), read_ranking("[]"), read_ranking("Sorry.")
    ((5, 2), (), None)
    >>> read_ranking('{"matches": [{"index": 3, "score": 0.9}]}'), read_ranking('{"code": 1}')
    ((3,), None)
    """
    lists = _LIST.findall(reply)
    # A list after the last object is the answer, and what came before it only led there.
    is_last = bool(lists) and reply.rfind(f"[{lists[-1]}]") > reply.rfind("}") >= 0
    value = None if is_last else answer_value(reply, _WRAPPERS)
    if value is None and lists and isinstance(last := json_or_literal(f"[{lists[-1]}]"), list):
        value = last
    if value is not None:
        return _ranking_from_json(value)
    if not lists and "[" in reply:
        return None  # a list that was cut off, whose first numbers could score by luck
    runs = (lists and _DIGITS.findall(lists[-1])) or _DIGITS.findall(reply)
    return _ranking_from_digits(runs) or None


def _ranking_from_json(value: Any) -> Ranking | None:
    if isinstance(value, str) and "[" in value:
        value = json_or_literal(value)
    entries = value if isinstance(value, list | tuple) else [value]
    if len(entries) == 1 and entries[0] and isinstance(entries[0], list):
        entries = entries[0]
    runs = []
    for entry in entries:
        members = normalised_members(entry)
        entry = next((members[key] for key in _INDEX_KEYS if key in members), entry)
        if type(entry) in (int, float) and 0 <= entry < 10**9:
            entry = str(entry).removesuffix(".0")
        parts = entry.split(",") if isinstance(entry, str) else [""]
        matches = [_INDEX.fullmatch(part.strip()) for part in parts]
        if not all(matches):
            return None
        if members.get("match", members.get("matches")) is not False:
            runs += [match[1] for match in matches if match]
    return _ranking_from_digits(runs)


def _ranking_from_digits(runs: Sequence[str]) -> Ranking:
    # No candidate has ten digits, and `int` refuses thousands of them.
    return tuple(dict.fromkeys(int(run.lstrip("0")[:10] or 0) for run in runs))


def _reduce(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    factor = sums["penalty"] * sums["confidence"] / sums["n"] ** 2
    parts = {name: percent(factor * sums[name] / sums["n"], strict) for name in _PARTS}
    first, third, f1 = parts.values()
    return {"score": ((first + third) / 2 + f1) / 2, **parts}


def _hits(ranking: Ranking, label: Sequence[int]) -> list[float]:
    return [hit_at(1, ranking, label), hit_at(3, ranking, label), set_f1(ranking, label)]


def _strict_hits(ranking: Ranking | None, label: Sequence[int]) -> list[float]:
    if not ranking or not label:
        return [ranking == () and not label] * len(_PARTS)
    weight = _LONG_LIST_WEIGHT if len(ranking) > max(_MAX_INDEXES, len(label)) else 1
    return [weight * hit for hit in _hits(ranking, label)]


def _names_candidates(ranking: Ranking, case: ScoringCase) -> bool:
    """Return False for stray numbers, as in "error 503", which must not count as a new ranking."""
    candidates = case.item.hidden.get("candidates")
    return not candidates or all(index < candidates or index in case.label for index in ranking)


def _official_ranking(reply: str) -> Ranking:
    tokens = official_clean(reply).replace("\n", " ").split(" ")
    # The official order is that of a CPython set, which puts 8 before 1.
    return tuple(set(sorted(int(token) for token in tokens if token.isdigit())))  # noqa: C414
