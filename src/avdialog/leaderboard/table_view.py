"""One table of a board as its page shows it: columns, cells, ranks, and the reasons for each."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import ChanceLevel
from avdialog.leaderboard.ranking import (
    BoardEntry,
    Judging,
    Rank,
    column_judging,
    rank_entries,
    unlike_roles,
)
from avdialog.leaderboard.tables import EntryGroup, column_names, default_column
from avdialog.leaderboard.view_types import Cell, Column, Row
from avdialog.reports.chance import chance_text
from avdialog.reports.conditions import describe_part, without_digest
from avdialog.reports.contradictions import MARK
from avdialog.reports.legend import MARKS, ScoreInfo, describe, mid_sentence, sentence
from avdialog.scoring.statistics import FEWEST_GROUPS

SUBMITTERS, OTHER_JUDGE, APPROXIMATE = "†", "‡", "≈"
PARTIAL, BASELINE, BY_OWNER = "partial", "baseline", "judged by the owner"
_MEANINGS = {
    SUBMITTERS: "It rests on the submitter's own verdicts, which the owner has not replaced.",
    OTHER_JUDGE: "It was judged otherwise than the column's ranked scores, so it has no rank.",
    MARK: MARKS[MARK],
    PARTIAL: "It lacks some replies or verdicts, so it shows only its whole tasks and has no rank.",
    BASELINE: "A fixed rule that understands nothing, as a point of reference.",
    BY_OWNER: "All the verdicts behind its scores were made again by the board's owner.",
}
_RANK = (
    "The places that an entry can have, such as 2–4. It is placed below another only where a "
    "comparison of the two shows that too. Entries whose places overlap are not shown to differ "
    "here, though a comparison, which pairs their replies, may still tell them apart."
)
_CODE = re.compile(r"\b(?:[A-Z]{2,}|\w+_\w+)\b")
_INTERVAL = "The range beside a score is its 95% confidence interval."

#: Gives a score's chance level and its text, from an entry that has the score.
Chance = Callable[[BoardEntry, str], tuple[ChanceLevel | None, str]]


class GroupView:
    """A group's entries with their cells and ranks, each worked out once."""

    def __init__(
        self,
        benchmark: type[Benchmark],
        group: EntryGroup,
        labels: Mapping[str, str],
        judge: str | None = None,
        rank_by: str | None = None,
    ) -> None:
        """`judge` and `rank_by` are those that the owner states."""
        self.benchmark, self.group, self._labels = benchmark, group, labels
        self._judge, self._rank_by = judge, rank_by
        self.names = column_names(benchmark, group.entries)
        self._judging: dict[str, Judging] = {}
        self._ranks: dict[str, dict[str, Rank]] = {}
        self._rows: dict[str, list[Row]] = {}

    @cached_property
    def by(self) -> str:
        """The column that it is ranked by unless a visitor chooses another."""
        if self._rank_by in self.names:
            return str(self._rank_by)
        return default_column(self.benchmark, self.group)

    def judging(self, name: str) -> Judging:
        if name not in self._judging:
            self._judging[name] = column_judging(self.group.entries, name, self._judge)
        return self._judging[name]

    def comparable(self, name: str) -> list[BoardEntry]:
        """Return the entries that have a score which was judged as the column's ranked ones."""
        judging, entries = self.judging(name), self.group.entries
        return [e for e in entries if e.score(name) and not unlike_roles(e, name, judging)]

    def ranks(self, name: str) -> dict[str, Rank]:
        if name not in self._ranks:
            lower = not self.benchmark.get_metric(name).higher_is_better
            self._ranks[name] = rank_entries(self.comparable(name), name, lower)
        return self._ranks[name]

    def rows(self, by: str) -> list[Row]:
        """Return the rows: first those with a rank, best first, and partial entries last."""
        if by not in self._rows:
            ranks = self.ranks(by)
            signs = {
                name: -1 if self.benchmark.get_metric(name).higher_is_better else 1
                for name in (by, *self.names)
            }

            def order(entry: BoardEntry) -> tuple[bool, bool, list[float], str]:
                # Entries without this score, such as text models, go by those that they have.
                names = [by] if entry.score(by) else signs
                values = [signs[n] * s.value if (s := entry.score(n)) else math.inf for n in names]
                return entry.id not in ranks, not entry.complete, values, self._labels[entry.id]

            self._rows[by] = [self._row(e, by) for e in sorted(self.group.entries, key=order)]
        return self._rows[by]

    def column(self, name: str, chance: Chance) -> Column:
        info, judging = describe(self.benchmark, name), self.judging(name)
        having = self.comparable(name) or [e for e in self.group.entries if e.score(name)]
        sample = max(having, key=lambda entry: (entry.complete, len(entry.scores), entry.id))
        level, level_text = chance(sample, name)
        return Column(
            name=name,
            heading=f"{APPROXIMATE} {info.heading}" if info.metric.approximate else info.heading,
            description=" ".join(map(sentence, filter(None, (info.description, info.measure)))),
            unit=info.unit,
            scale=info.scale,
            higher_is_better=info.metric.higher_is_better,
            decimals=decimals(info, is_figure=name in sample.figures),
            items=max(entry.items.get(name, 0) for entry in having) or None,
            chance=level.value if level else None,
            chance_most=level.most if level else None,
            chance_figure=chance_text(level) if level else "",
            chance_text=level_text,
            rankable=bool(self.ranks(name)),
            judged_by="; ".join(self._assessor(role, judging[role]) for role in judging),
        )

    def by_reason(self, by: str) -> str:
        """Say why the table is ranked by a column, and what limits its ranks."""
        if not by:
            return "No entry has a score yet." if self.group.entries else ""
        title, ranks = describe(self.benchmark, by).title, self.ranks(by)
        headline = next(iter(self.benchmark.display.headline), by)
        if not ranks:
            return f"It is sorted by {title}. No entry has a rank, and each row says why."
        reason = f"It is ranked by {title}"
        if by != self.by:
            reason += ", as you chose."
        elif by == self._rank_by:
            reason += ", as the board's owner states."
        elif by == headline:
            reason += ", the benchmark's headline score."
        else:
            entries = self.group.contenders
            lacking = [entry for entry in entries if headline not in entry.scores]
            whys = Counter(self.why_missing(entry, headline) for entry in lacking)
            why, count = next(iter(whys.most_common(1)), ("", 0))
            why = f"in {count} of them, {why}" if len(whys) > 1 else why
            some = f"{len(lacking)} of its {len(entries)} complete entries"
            who = "no complete entry has a" if len(lacking) == len(entries) else f"{some} lack a"
            reason += f", since {who} score in {describe(self.benchmark, headline).title}: {why}."
        ranked = (entry for entry in self.group.entries if entry.id in ranks)
        if len(ranks) > 1 and all(entry.groups.get(by, 0) < FEWEST_GROUPS for entry in ranked):
            reason += (
                f" It rests on a task with under {FEWEST_GROUPS} independent items, which is too "
                "few to tell entries apart."
            )
        return reason

    def why_missing(self, entry: BoardEntry, name: str) -> str:
        task = name.partition(".")[0]
        fallback = "the board's data or the entry's settings give no such score"
        why = entry.reasons.get(name) or entry.reasons.get(task) or fallback
        # The table may have no column that spells out a task's code.
        return _CODE.sub(lambda code: self._title(code[0]), why)

    def _title(self, code: str) -> str:
        return describe(self.benchmark, code).title if code in self.benchmark.task_names else code

    def label(self, entry: BoardEntry) -> str:
        return self._labels[entry.id]

    def _assessor(self, role: str, label: str | None) -> str:
        part = describe_part(role, label, self.benchmark)
        return f"{part.label}: {part.text}"

    def _how_unlike(self, entry: BoardEntry, name: str) -> str:
        judging, phrases = self.judging(name), []
        for role in unlike_roles(entry, name, judging):
            own, usual = entry.assessors[role], judging[role]
            part, other = (describe_part(role, each, self.benchmark) for each in (own, usual))
            same_name = own and usual and without_digest(own) == without_digest(usual)
            how = "with other settings or instructions" if same_name else f"not {other.text}"
            phrases.append(f"its {mid_sentence(part.label)} is {part.text}, {how}")
        return "; ".join(phrases)

    def cell(self, entry: BoardEntry, name: str) -> Cell:
        if not (score := entry.score(name)):
            return Cell(None, note=sentence(self.why_missing(entry, name)))
        unlike = self._how_unlike(entry, name)
        marks = {
            SUBMITTERS: name in entry.submitter_judged,
            OTHER_JUDGE: unlike,
            MARK: name in entry.contradicted,
        }
        shown = "".join(mark for mark, holds in marks.items() if holds)
        return Cell(score.value, score.low, score.high, shown, unlike and sentence(unlike))

    def _why_unranked(self, entry: BoardEntry, by: str) -> str:
        if not entry.complete:
            titles = (
                " ".join([*words, describe(self.benchmark, task).title])
                for *words, task in map(str.split, entry.lacks)
            )
            return f"It is partial: it lacks {', '.join(titles)}."
        if not by:
            return "It has no score."
        title = describe(self.benchmark, by).title
        if not entry.score(by):
            return f"It has no score in {title}: {self.why_missing(entry, by)}."
        if unlike := self._how_unlike(entry, by):
            return f"Its score in {title} is not comparable: {unlike}."
        return f"{title} has no confidence interval, so it gives no rank."

    def _row(self, entry: BoardEntry, by: str) -> Row:
        rank = self.ranks(by).get(entry.id)
        badges = {
            PARTIAL: not entry.complete,
            BASELINE: entry.baseline,
            BY_OWNER: entry.judged_by_owner and not entry.submitter_judged,
        }
        notes = list(entry.notes)
        if entry.missing_replies and entry.complete:
            notes.insert(
                0,
                f"{entry.missing_replies:,} of its {entry.replies:,} replies are missing or were "
                "refused, and earn nothing.",
            )
        return Row(
            id=entry.id,
            name=entry.name,
            user=entry.user,
            label=self._labels[entry.id],
            rank=rank.best if rank else None,
            rank_text=str(rank or ""),
            why_unranked="" if rank else self._why_unranked(entry, by),
            complete=entry.complete,
            baseline=entry.baseline,
            badges=[badge for badge, holds in badges.items() if holds],
            cells={name: self.cell(entry, name) for name in self.names},
            missing_replies=entry.missing_replies,
            replies=entry.replies,
            cost=entry.cost,
            notes=notes,
            signature=str(entry.signature),
            lacks=entry.lacks,
        )


def legend(
    columns: Sequence[Column], cells: Iterable[Cell], badges: Iterable[str]
) -> dict[str, str]:
    """Explain the ranks and intervals, and each mark and badge that is in use."""
    used = {*"".join(cell.marks for cell in cells), *badges}
    terms = {"Rank": _RANK, "Interval": _INTERVAL}
    terms |= {term: meaning for term, meaning in _MEANINGS.items() if term in used}
    approximate = []
    if any(APPROXIMATE in column.heading for column in columns):
        approximate.append(
            "Before a heading: the benchmark's authors have not confirmed its formula."
        )
    if any(APPROXIMATE in column.chance_text for column in columns):
        approximate.append("Before a chance level: it is estimated or rounded.")
    if approximate:
        terms[APPROXIMATE] = " ".join(approximate)
    if any("≥" in column.chance_text for column in columns):
        terms["≥"] = MARKS["≥"]
    return terms


def decimals(info: ScoreInfo, *, is_figure: bool) -> int:
    """Return how many decimals a score is shown with. A figure is a percentile or a count."""
    if info.unit == "s" or info.metric.high <= 10:
        return 2
    return 0 if is_figure else 1
