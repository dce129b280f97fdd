"""The tables that a benchmark declares for `report --layout paper`, and their columns' sources."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.benchmarks.breakdowns import NO_CATEGORY, categories_of, in_order
from avdialog.benchmarks.metric import SCORE
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.scoring.figures import DetailTable, IntervalEstimate, score_row
from avdialog.scoring.statistics import Statistics

_KEYS = ("caption", "columns", "note", "unranked")
_EXAMPLE = 'write paper_tables = [{"caption": "Results", "columns": {"Overall": "overall"}}].'


class ScoredRun(Protocol):
    """What a table's own code may read of a run."""

    @property
    def inputs(self) -> ScoringInputs: ...
    @property
    def statistics(self) -> Mapping[str, Statistics]: ...
    @property
    def details(self) -> Mapping[str, DetailTable]: ...


@dataclass(frozen=True)
class Figure:
    """One run's figure in a column that depends on the data, such as a language's."""

    heading: str
    #: The score that it breaks down, whose unit, direction and marks it takes.
    score: str
    estimate: IntervalEstimate
    _: KW_ONLY
    #: Its place among the columns of its series.
    order: tuple[Any, ...] = ()
    #: The heading above its own, in place of the series'.
    group: str = ""
    ranked: bool = True
    #: Whether it lacks items for a reason of its own. None leaves that to its task.
    partial: bool | None = None
    #: What identifies its items, where runs of one signature may have others.
    items: frozenset[str] = frozenset()


Series = Callable[[ScoredRun], Iterable[Figure]]
#: By heading: the name of a score, a series of columns, or a group of those.
Columns = Mapping[str, "str | Series | Mapping[str, str | Series]"]


@dataclass(frozen=True)
class Reference:
    """A row that is no model, such as people's own replies. It is never ranked."""

    label: str
    scores: Mapping[str, IntervalEstimate]
    note: str
    partial: bool = False


@dataclass(frozen=True)
class PaperTable:
    """One table, with a row for each model."""

    caption: str
    columns: Columns
    note: str = ""
    #: The scores of which neither more nor less is better.
    unranked: Collection[str] = ()
    _: KW_ONLY
    #: Whether cascades stand apart from end-to-end models.
    by_system: bool = False
    reference: Callable[[ScoredRun], Reference | None] = lambda run: None
    run_notes: Callable[[ScoredRun], Iterable[str]] = lambda run: ()

    def sources(self) -> Iterator[tuple[str, str, str | Series]]:
        """Yield each declared column's group, heading and source. A series has only a group."""
        for outer, entry in self.columns.items():
            if isinstance(entry, Mapping):
                yield from ((outer, heading, source) for heading, source in entry.items())
            else:
                yield ("", outer, entry) if isinstance(entry, str) else (outer, "", entry)


@dataclass(frozen=True)
class ByCategory:
    """A series with a column for each value of a field of the items' labels."""

    score: str
    column: str
    #: The headings of values. Any other value is its own heading.
    headings: Mapping[str, str] = field(default_factory=dict)
    #: The heading of a last column for all the items, where they differ.
    total: str = ""

    def __call__(self, run: ScoredRun) -> Iterator[Figure]:
        task, _, part = self.score.partition(".")
        if task not in run.inputs.items:
            return
        keys: dict[str, set[str]] = defaultdict(set)
        for item in run.inputs.items[task]:
            own = [str(item.hidden.get(self.column) or NO_CATEGORY)]
            for name in categories_of(item.hidden).get(self.column, own):
                keys[name].add(item.key)

        def estimate(statistics: Statistics) -> IntervalEstimate:
            row = {} if statistics.unscored else score_row(statistics, task, {part or SCORE: ""})
            return row.get("", IntervalEstimate())

        whole = run.statistics[task]
        for name, some in keys.items():
            heading, order = self.headings.get(name, name), (0, *in_order(name))
            yield Figure(heading, self.score, estimate(whole.of(some)), order=order)
        if self.total and len(keys) > 1:
            yield Figure(self.total, self.score, estimate(whole), order=(1,))


def read_declaration(declared: object, scores: Mapping[str, bool]) -> tuple[PaperTable, ...]:
    """Check a benchmark's `paper_tables`. `scores` says by name whether each is of one task."""
    if not isinstance(declared, list | tuple):
        raise InputError("it is no list of tables.", _EXAMPLE)
    return tuple(
        each if isinstance(each, PaperTable) else _read_table(each, scores) for each in declared
    )


def _read_table(table: object, scores: Mapping[str, bool]) -> PaperTable:
    if not (isinstance(table, Mapping) and table.get("caption") and table.get("columns")):
        raise InputError('a table is no dict with a "caption" and "columns".', _EXAMPLE)
    for key in table.keys() - set(_KEYS):
        raise unknown_name_error("key", str(key), _KEYS)
    caption, note, unranked = table["caption"], table.get("note", ""), table.get("unranked", ())
    if not (isinstance(caption, str) and isinstance(note, str)):
        raise InputError('a "caption" or a "note" is no text.', _EXAMPLE)
    if not isinstance(unranked, list | tuple | set):
        raise InputError('"unranked" is no list.', 'write "unranked": ["TASK.METRIC"].')
    for name in (name for name in map(str, unranked) if name not in scores):
        raise unknown_name_error("score", name, scores)
    return PaperTable(caption, _read_columns(table["columns"], scores), note, tuple(unranked))


def _read_columns(columns: object, scores: Mapping[str, bool], group: str = "") -> dict[str, Any]:
    if not (isinstance(columns, Mapping) and all(isinstance(h, str) and h for h in columns)):
        raise InputError("a table's columns are no dict by heading.", _EXAMPLE)
    read: dict[str, Any] = {}
    for heading, source in columns.items():
        if isinstance(source, Mapping) and not group:
            read[heading] = _read_columns(source, scores, heading)
        elif not isinstance(source, str):
            raise InputError(
                f'the column "{heading}" names no score.',
                "give a score's name, or outside a group a dict of such names by heading.",
            )
        elif source in scores:
            read[heading] = source
        else:
            read[heading] = _read_breakdown(source, scores, group)
    return read


def _read_breakdown(source: str, scores: Mapping[str, bool], group: str) -> ByCategory:
    score, _, column = source.partition(" by ")
    if score not in scores or not column.strip():
        raise unknown_name_error("score", score, scores)
    if not scores[score]:
        raise InputError(f'"{score}" is an aggregate, and has no categories.', "name a task.")
    if group:
        raise InputError(f'"{source}" is a group of its own.', f'move it out of "{group}".')
    return ByCategory(score, column.strip())
