"""Leaderboard entries: which may be ranked together, and their ranks."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from avdialog.benchmarks.base import Benchmark


class EntryScore(NamedTuple):
    value: float
    low: float
    high: float
    #: Whether it rests on the submitter's verdicts.
    submitters: bool


@dataclass(frozen=True)
class BoardEntry:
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
    scores: dict[str, EntryScore]
    judged_by_owner: bool
    cost: float | None
    notes: list[str]


def rankable_signatures(entries: Sequence[BoardEntry]) -> list[str]:
    """The largest group first. A partial entry has one of its own only if it fits no other."""
    found = [each for each, _ in Counter(e.signature for e in entries if e.complete).most_common()]
    partial = {entry.signature: entry for entry in entries if not entry.complete}
    for signature in sorted(partial, key=len, reverse=True):
        if not any(_belongs(partial[signature], other) for other in found):
            found.append(signature)
    return found


def ranking_columns(benchmark: type[Benchmark], entries: Iterable[BoardEntry]) -> list[str]:
    """The first is the one to rank by."""
    entries = sorted(entries, key=lambda entry: -len(entry.scores))
    present = dict.fromkeys(name for entry in entries for name in entry.scores)
    rankable = {name for entry in entries if entry.complete for name in entry.scores}
    first = [name for name in benchmark.headline if name in (rankable or present)][:1]
    place = {task: number for number, task in enumerate(benchmark.tasks)}
    rest = sorted(present, key=lambda name: place.get(name.partition(".")[0], -1))
    return list(dict.fromkeys([*first, *rest]))


def rank_entries(
    entries: Iterable[BoardEntry], signature: str, column: str, lower_is_better: bool = False
) -> list[tuple[int | None, BoardEntry]]:
    """Best first. A rank is 1 plus the number of entries whose interval is wholly better."""

    def turned(entry: BoardEntry) -> EntryScore:
        score = entry.scores[column]
        return (
            EntryScore(-score.value, -score.high, -score.low, False) if lower_is_better else score
        )

    def order(entry: BoardEntry) -> tuple[float, str, str]:
        return (
            -turned(entry).value if column in entry.scores else float("inf"),
            entry.name,
            entry.id,
        )

    shown = sorted((entry for entry in entries if _belongs(entry, signature)), key=order)
    rivals = {e.id: turned(e) for e in shown if e.complete and column in e.scores}
    lows = sorted(score.low for score in rivals.values())
    ranks = {key: 1 + len(lows) - bisect_right(lows, score.high) for key, score in rivals.items()}
    shown.sort(key=lambda entry: (entry.id not in ranks, not entry.complete))
    return [(ranks.get(entry.id), entry) for entry in shown]


def _belongs(entry: BoardEntry, signature: str) -> bool:
    """A partial entry lacks the assessors and conditions of the tasks that it lacks."""
    if entry.complete:
        return entry.signature == signature
    return set(entry.signature.split("|")) <= set(signature.split("|"))
