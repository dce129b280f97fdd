"""Leaderboard entries: whose scores in a column are comparable, and their ranks."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from avdialog.reports.result import Score
from avdialog.reports.signature import Signature
from avdialog.scoring.differences import bonferroni_level
from avdialog.scoring.statistics import FEWEST_GROUPS, t_quantile

#: By role, the label of the assessor whose verdicts count. None stands for no assessor.
Judging = Mapping[str, str | None]


@dataclass(frozen=True)
class BoardEntry:
    """A submission as the board scored it."""

    id: str
    name: str
    user: str | None
    benchmark: str
    #: The signature that a complete run with the same settings would have.
    signature: Signature
    complete: bool
    #: What a partial entry is missing: tasks, replies or verdicts.
    lacks: list[str]
    #: By aggregate, task or `TASK.PART`. A missing score is absent.
    scores: dict[str, Score]
    #: The names of the scores that rest on the submitter's verdicts.
    submitter_judged: list[str]
    judged_by_owner: bool
    cost: float | None
    notes: list[str]
    #: The names of the judged scores whose verdicts contradict the items' checks.
    contradicted: list[str] = field(default_factory=list)
    #: The key of the data that it was scored against.
    data: str = ""
    baseline: bool = False
    #: The aggregates that have no interval: counts and percentiles.
    figures: dict[str, float] = field(default_factory=dict)
    #: By name, why a score is missing.
    reasons: dict[str, str] = field(default_factory=dict)
    #: By score, how many items it rests on.
    items: dict[str, int] = field(default_factory=dict)
    #: By score, the effective number of independent groups in its thinnest task.
    groups: dict[str, float] = field(default_factory=dict)
    #: How many replies are asked for, and how many of them are absent or refused.
    replies: int = 0
    missing_replies: int = 0
    #: By role in which some reply needs a verdict, the label of its assessor if it has one.
    assessors: dict[str, str | None] = field(default_factory=dict)
    #: By role, the scores that would change without its verdicts.
    decided_by: dict[str, list[str]] = field(default_factory=dict)
    #: By role, the model spec of each judge that gave verdicts.
    judges: dict[str, str] = field(default_factory=dict)
    #: The roles in which the verdicts are the owner's.
    owners_roles: list[str] = field(default_factory=list)
    #: Its benchmark's settings that hold no free text and are not the default.
    settings: dict[str, Any] = field(default_factory=dict)

    def score(self, name: str) -> Score | None:
        return Score(self.figures[name]) if name in self.figures else self.scores.get(name)


class Rank(NamedTuple):
    """The best and the worst place that an entry can have."""

    best: int
    worst: int

    def __str__(self) -> str:
        return str(self.best) if self.best == self.worst else f"{self.best}–{self.worst}"


def deciding_roles(entries: Iterable[BoardEntry], column: str) -> list[str]:
    """Return the roles whose verdicts change some entry's score in a column."""
    return sorted({r for e in entries for r, names in e.decided_by.items() if column in names})


def unlike_roles(entry: BoardEntry, column: str, judging: Judging) -> list[str]:
    """Return the roles in which an entry's score was not judged as `judging` says.

    A role makes no difference to an entry that gave it nothing to assess.
    """
    return [
        role
        for role, label in judging.items()
        if entry.assessors.get(role, label) != label
        and (label is not None or column in entry.decided_by.get(role, ()))
    ]


def column_judging(entries: Sequence[BoardEntry], column: str, judge: str | None = None) -> Judging:
    """Choose the assessors by whose verdicts a column is ranked.

    They are the `judge` that the owner states, or else those of the owner's own verdicts, or else
    those that the most models share.
    """
    having = [entry for entry in entries if entry.score(column)]
    roles = deciding_roles(having, column)
    choices = [{role: entry.assessors.get(role) for role in roles} for entry in having]
    # Those with the most assessors first, since an entry with nothing to assess fits any choice.
    choices.sort(key=lambda each: (-sum(map(bool, each.values())), str(each)))
    owners = {(r, e.assessors.get(r)) for e in having for r in e.owners_roles}
    stated = {(r, e.assessors.get(r)) for e in having for r in e.judges if e.judges[r] == judge}

    def merit(choice: Judging) -> tuple[int, ...]:
        alike = [e for e in having if e.complete and not unlike_roles(e, column, choice)]
        models = Counter(entry.baseline for entry in alike)
        return len(stated & choice.items()), len(owners & choice.items()), models[False], len(alike)

    best = max({str(each): each for each in choices}.values(), key=merit, default={})
    if judge is None:
        return best
    # With a stated judge, no other one's verdicts are ranked.
    others = {role for entry in having for role in entry.judges if role in best}
    return best | {role: judge for role in others if (role, best[role]) not in stated}


def rank_entries(
    entries: Iterable[BoardEntry], column: str, lower_is_better: bool = False
) -> dict[str, Rank]:
    """Rank by id those comparable entries that are complete and have an interval in a column."""
    sign = -1 if lower_is_better else 1
    complete = [entry for entry in entries if entry.complete]
    # One level for all, or equal scores would rank apart. No pair has more scores to test.
    level = bonferroni_level(max((len(entry.scores) for entry in complete), default=1))
    intervals = {
        entry.id: sorted(sign * end for end in interval)
        for entry in complete
        if (interval := _joint_interval(entry, column, level))
    }
    lows, highs = (sorted(each[end] for each in intervals.values()) for end in range(2))
    return {
        key: Rank(1 + len(lows) - bisect_right(lows, high), len(highs) - bisect_left(highs, low))
        for key, (low, high) in intervals.items()
    }


def _joint_interval(entry: BoardEntry, column: str, level: float) -> tuple[float, float] | None:
    """Widen a score's interval to the level at which a comparison tests it.

    A difference varies by no more than its two scores together. So two such intervals lie apart
    only where the paired comparison, which needs both entries' replies, shows a difference too.
    """
    score = entry.scores.get(column)
    if not score or score.low is None or score.high is None:
        return None
    if (groups := entry.groups.get(column, 0)) < FEWEST_GROUPS:
        return float("-inf"), float("inf")
    scale = t_quantile(groups - 1, level) / t_quantile(groups - 1)
    down, up = score.value - score.low, score.high - score.value
    return score.value - scale * down, score.value + scale * up
