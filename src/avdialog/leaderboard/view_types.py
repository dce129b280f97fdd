"""What the leaderboard's page is given: plain data, whose text is never markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from avdialog.reports.conditions import Condition

#: The id of a benchmark's main table.
MAIN = "main"


@dataclass(frozen=True)
class Column:
    """A score that a table shows."""

    name: str
    #: The full name, with its code where it has one.
    heading: str
    description: str
    unit: str
    #: Such as "0 to 100 points, higher is better".
    scale: str
    higher_is_better: bool
    decimals: int
    #: How many items the score rests on, where that is known.
    items: int | None
    #: As exact as it may be shown.
    chance: float | None
    #: Where chance is known only to lie in a range that starts at `chance`, the end of that range.
    chance_most: float | None
    #: As a table shows it, such as "≈21 to 29"; or "".
    chance_figure: str
    #: The chance level and how it was found, or why there is none.
    chance_text: str
    #: Whether the table can be ranked by it.
    rankable: bool
    #: Who judged the scores that are ranked in it, or "".
    judged_by: str = ""


@dataclass(frozen=True)
class Cell:
    """One score of one entry. Without a `value`, the `note` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    #: The symbols that follow the value. The `legend` of its view explains each.
    marks: str = ""
    note: str = ""


@dataclass(frozen=True)
class Row:
    """An entry in a table."""

    id: str
    name: str
    user: str | None
    #: Its name, with whatever tells it from the benchmark's other entries.
    label: str
    #: The best place that it can have. None if it has no rank, and `why_unranked` says why.
    rank: int | None
    #: The places that it can have, such as "1" or "2–4"; or "".
    rank_text: str
    why_unranked: str
    complete: bool
    baseline: bool
    #: Such as "partial", "baseline" and "judged by the owner". The `legend` explains each.
    badges: Sequence[str]
    #: By column name, for every column.
    cells: Mapping[str, Cell]
    #: The replies that are absent, empty for lack of one, or refused; and all that are asked for.
    missing_replies: int
    replies: int
    cost: float | None
    notes: Sequence[str]
    signature: str
    #: What a partial entry is missing, with its tasks by their codes.
    lacks: Sequence[str] = ()


@dataclass(frozen=True)
class DataView:
    """The data that a table is scored against."""

    #: Sentences on what it is, its size and seed, and who can read its labels.
    text: str
    items: int
    private: bool
    #: The command that builds the same data, or "".
    build_command: str


@dataclass(frozen=True)
class TableChoice:
    """One of a benchmark's tables, for a list of them."""

    #: For URLs only: `MAIN`, or an id that lasts as long as the conditions have an entry.
    id: str
    #: In words, and unlike that of the benchmark's other tables.
    title: str
    entries: int


@dataclass(frozen=True)
class Table:
    """The entries of a benchmark that were run on the same data under the same conditions."""

    benchmark: str
    id: str
    title: str
    #: Why this is the main table, or that it is not.
    status: str
    data: DataView
    conditions: Sequence[Condition]
    #: A sentence for each condition that is not the main table's.
    differences: Sequence[str]
    #: `avdialog run ... && avdialog submit ...`, and what else it takes to enter.
    command: str
    command_notes: Sequence[str]
    #: The name of the column that it is ranked by, which comes first; or "".
    by: str
    #: Why it is ranked by that column, or by none.
    by_reason: str
    columns: Sequence[Column]
    #: Best first.
    rows: Sequence[Row]
    #: By symbol, badge or term that the table shows: its meaning.
    legend: Mapping[str, str]


@dataclass(frozen=True)
class BenchmarkView:
    """A benchmark that the board takes."""

    name: str
    title: str
    description: str
    entries: int


@dataclass(frozen=True)
class OverviewColumn:
    """A benchmark's headline, as its main table has it."""

    benchmark: BenchmarkView
    column: Column
    #: Why this score is the headline.
    reason: str


@dataclass(frozen=True)
class OverviewRow:
    """One model's headline scores."""

    label: str
    baseline: bool
    #: By benchmark, for every column.
    cells: Mapping[str, Cell]
    #: By benchmark, its `rank_text` where it has a rank.
    ranks: Mapping[str, str]


@dataclass(frozen=True)
class Overview:
    """Models across the benchmarks that have entries."""

    columns: Sequence[OverviewColumn]
    rows: Sequence[OverviewRow]
    legend: Mapping[str, str]


@dataclass(frozen=True)
class Found:
    """An entry, with the table that lists it."""

    benchmark: str
    table: TableChoice
    row: Row
    #: The heading of the column that its table is ranked by, and its cell there.
    heading: str
    cell: Cell


@dataclass(frozen=True)
class ComparedScore:
    """One score of two entries. The difference is the second minus the first."""

    name: str
    heading: str
    unit: str
    decimals: int
    first: float | None
    second: float | None
    difference: float | None
    low: float | None
    high: float | None
    #: "first" or "second", if that entry is shown to be the better model in this score.
    better: str | None
    #: In words: which is better, or why that cannot be said.
    verdict: str


@dataclass(frozen=True)
class ComparisonView:
    """The paired comparison of two entries of a benchmark, from any of its tables."""

    first: str
    second: str
    #: A sentence for each condition that differs.
    differences: Sequence[str]
    #: What cannot be concluded because of those, or "".
    caution: str
    scores: Sequence[ComparedScore]
    notes: Sequence[str] = field(default_factory=list)
