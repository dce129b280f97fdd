"""The views of a board that its page shows. Nothing else of the board reaches a visitor."""

import inspect
import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import ChanceLevel
from avdialog.benchmarks.published import read_published
from avdialog.benchmarks.registry import benchmark_class, listed_benchmarks
from avdialog.judging.judge import Judge
from avdialog.leaderboard.board import NO_SUCH_ENTRY, Board
from avdialog.leaderboard.comparison_view import check_pair, compare_entries
from avdialog.leaderboard.main_conditions import (
    BY_MODEL,
    Recipe,
    RunOptions,
    recipe_of,
    usual_recipe,
)
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.leaderboard.references import ReferenceData
from avdialog.leaderboard.table_view import BASELINE, GroupView, legend
from avdialog.leaderboard.tables import (
    EntryGroup,
    as_seen,
    condition_differences,
    entry_labels,
    group_entries,
)
from avdialog.leaderboard.view_types import (
    MAIN,
    BenchmarkView,
    Cell,
    ComparisonView,
    DataView,
    Found,
    Overview,
    OverviewColumn,
    OverviewRow,
    Row,
    Table,
    TableChoice,
)
from avdialog.models.tts.settings import BUILT_IN_VOICES
from avdialog.reports.chance import chance_levels, chance_text, no_chance_reason
from avdialog.reports.conditions import conditions, describe_part
from avdialog.reports.legend import describe

_MAIN_TITLE = "Main table"
_DIFFERENCES_IN_TITLE = 3
_COMPARISONS_KEPT = 256
_PRIVATE_CHANCE = "what replies without understanding earn, rounded since the labels are private"
_Chances = Mapping[str, tuple[ChanceLevel | None, str]]


class BenchmarkTables:
    """One benchmark's tables at one revision of a board, the main one first."""

    def __init__(self, board: Board, name: str) -> None:
        self._board, self.kind = board, benchmark_class(name)
        self.stated, entries = board.stated.get(name), board.entries(name)
        labels = entry_labels(entries)
        groups = group_entries(self.kind, entries, self.stated)
        if not groups:
            usual = usual_recipe(board.data.of(name)[0], RunOptions())
            groups = [EntryGroup(usual.reference.key, usual.signature)]
        options = self.stated.options if self.stated else RunOptions()
        self.views = {MAIN: GroupView(self.kind, groups[0], labels, options.judge, options.rank_by)}
        self.views |= {group.id: GroupView(self.kind, group, labels) for group in groups[1:]}
        #: By entry id, the id of its table.
        self.table_of = {e.id: key for key, view in self.views.items() for e in view.group.entries}
        self.choices = dict(self._choices())

    def reference(self, view: GroupView) -> ReferenceData:
        if view.group.entries:
            return self._board.reference_of(view.group.entries[0])
        return next(r for r in self._board.data.of(self.kind.name) if r.key == view.group.data)

    def differences(self, view: GroupView) -> list[tuple[str, str, str]]:
        """Return the label of each condition that is not the main table's, and both values."""
        main = self.views[MAIN]
        signatures = main.group.signature, view.group.signature
        titles = self.reference(main).title, self.reference(view).title
        return [
            (each.label, each.second, each.first)
            for each in condition_differences(self.kind, signatures, titles)
            # An empty main table has no model yet that would decide these.
            if main.group.entries or each.name not in BY_MODEL or signatures[0].get(each.name)
        ]

    def recipe(self, view: GroupView) -> Recipe:
        """Return the options of a run that enters a table."""
        if self.stated and view is self.views[MAIN]:
            return self.stated
        group, reference = view.group, self.reference(view)
        if not group.entries:
            return usual_recipe(reference, RunOptions())
        ranked = view.comparable(view.by) if view.by else []
        judged = [e for e in ranked if e.judges.keys() & view.judging(view.by).keys()]
        entry = (group.contenders or group.entries)[0]
        judge = next(iter(judged[0].judges.values())) or "JUDGE" if judged else None
        return recipe_of(reference, group.signature, entry, judge)

    def _choices(self) -> Iterator[tuple[str, TableChoice]]:
        seen: Counter[str] = Counter()
        for key, view in self.views.items():
            title = _MAIN_TITLE
            if key != MAIN:
                parts = [f"{label}: {own}" for label, own, _ in self.differences(view)]
                title = "; ".join(parts[:_DIFFERENCES_IN_TITLE]) or "Other settings"
                if (more := len(parts) - _DIFFERENCES_IN_TITLE) > 0:
                    title += f"; and {more} more"
            seen[title] += 1
            title += f" (table {seen[title]} of this kind)" if seen[title] > 1 else ""
            yield key, TableChoice(key, title, len(view.group.entries))


class BoardViews:
    """A board's views, each worked out when it is first asked for. It is thread-safe."""

    def __init__(self, board: Board) -> None:
        self._board, self._lock = board, threading.RLock()
        self._revision = -1
        self._benchmarks: dict[str, BenchmarkTables] = {}
        self._tables: dict[tuple[str, str, str], Table] = {}
        # These outlast a revision, and have a lock of their own since they may take seconds.
        self._chances: dict[tuple[object, ...], _Chances] = {}
        self._chance_lock = threading.Lock()
        self._compared = lru_cache(_COMPARISONS_KEPT)(self._compare)

    def benchmarks(self) -> list[BenchmarkView]:
        """Return the benchmarks that the board takes."""
        return [
            BenchmarkView(k.name, k.title, k.description, len(self._board.entries(k.name)))
            for k in listed_benchmarks()
            if self._board.has_data_of(k.name)
        ]

    def tables(self, benchmark: str) -> list[TableChoice]:
        """Return a benchmark's tables. The main one is first, even if it has no entry."""
        return list(self._of(benchmark).choices.values())

    def table(self, benchmark: str, table: str = MAIN, by: str = "") -> Table:
        """Return a table, ranked by the column `by` or else by its own."""
        with self._lock:
            tables, cached = self._of(benchmark), self._tables
        key = table if table in tables.views else MAIN
        view = tables.views[key]
        name = by if by in view.names else view.by
        if (benchmark, key, name) not in cached:
            cached[benchmark, key, name] = self._table(tables, key, name)
        shown = cached[benchmark, key, name]
        if table and table not in (key, view.group.id):
            gone = "The table that was asked for is no longer on the board."
            shown = replace(shown, status=f"{gone} {shown.status}")
        if by and by != name:
            absent = "It has no such column as was asked for."
            shown = replace(shown, by_reason=f"{absent} {shown.by_reason}".strip())
        return shown

    def overview(self) -> Overview:
        """Return each model's headline score in the main table of each benchmark."""
        columns: list[OverviewColumn] = []
        found: defaultdict[tuple[str, str | None], dict[str, list[Found]]] = defaultdict(dict)
        for benchmark in (each for each in self.benchmarks() if each.entries):
            views = self._of(benchmark.name).views.values()
            # Before the main table has a score, another one names the column.
            if not (view := next((view for view in views if view.by), None)):
                continue
            column = view.column(view.by, self._chance)
            is_main = view is self._of(benchmark.name).views[MAIN]
            reason = view.by_reason(view.by) if is_main else "Its main table has no score yet."
            columns.append(OverviewColumn(benchmark, column, reason))
            for hit in self.search(benchmark=benchmark.name):
                found[hit.row.name, hit.row.user].setdefault(benchmark.name, []).append(hit)
        shared = Counter(as_seen(name) for name, _ in found)
        labels: Counter[str] = Counter()
        rows = []
        for (name, user), hits in found.items():
            label = f"{name} (by {user})" if user and shared[as_seen(name)] > 1 else name
            labels[as_seen(label)] += 1
            label += f" (model {n})" if (n := labels[as_seen(label)]) > 1 else ""
            rows.append(_overview_row(label, [each.benchmark.name for each in columns], hits))
        rows.sort(key=_overview_order)
        cells = (cell for row in rows for cell in row.cells.values())
        badges = [BASELINE for row in rows if row.baseline]
        return Overview(columns, rows, legend([each.column for each in columns], cells, badges))

    def search(self, text: str = "", benchmark: str = "") -> list[Found]:
        """Return the entries of every table whose label or user has each word of `text`."""
        words, hits = as_seen(text).split(), []
        names = [benchmark] if benchmark else [b.name for b in self.benchmarks() if b.entries]
        for name in names:
            tables = self._of(name)
            for key, view in tables.views.items():
                heading = describe(tables.kind, view.by).heading if view.by else "Score"
                for row in view.rows(view.by):
                    if all(word in as_seen(f"{row.label} {row.user or ''}") for word in words):
                        cell = row.cells.get(view.by) or Cell(None, note=row.why_unranked)
                        hits.append(Found(name, tables.choices[key], row, heading, cell))
        return hits

    def find(self, entry: str) -> Found:
        """Return the entry with this id, and the table that lists it."""
        hits = self.search(benchmark=self._board.entry(entry).benchmark)
        if hit := next((hit for hit in hits if hit.row.id == entry), None):
            return hit
        raise InputError(*NO_SUCH_ENTRY)

    def compare(self, first: str, second: str) -> ComparisonView:
        """Compare two entries by id, from any of their benchmark's tables."""
        return self._compared(first, second, self._board.revision)

    def _compare(self, first: str, second: str, revision: int) -> ComparisonView:
        one, other = self._board.entry(first), self._board.entry(second)
        check_pair(one, other)
        tables = self._of(one.benchmark)
        views = tables.views[tables.table_of[first]], tables.views[tables.table_of[second]]
        return compare_entries(self._board, one, other, views)

    def _of(self, benchmark: str) -> BenchmarkTables:
        if not self._board.has_data_of(benchmark):
            raise unknown_name_error("benchmark", benchmark[:80], self._board.data.benchmarks)
        with self._lock:
            if self._revision != (revision := self._board.revision):
                self._revision, self._benchmarks, self._tables = revision, {}, {}
            if benchmark not in self._benchmarks:
                self._benchmarks[benchmark] = BenchmarkTables(self._board, benchmark)
            return self._benchmarks[benchmark]

    def _table(self, tables: BenchmarkTables, key: str, by: str) -> Table:
        view, recipe = tables.views[key], tables.recipe(tables.views[key])
        reference, signature, rows = recipe.reference, view.group.signature, view.rows(by)
        columns = [view.column(n, self._chance) for n in dict.fromkeys([by, *view.names]) if n]
        judging = {r: label for n in view.names[::-1] for r, label in view.judging(n).items()}
        assessors = [describe_part(role, label, tables.kind) for role, label in judging.items()]
        cells = (cell for row in rows for cell in row.cells.values())
        dropped = signature.get("dropped") if not signature.get("dropped_by") else None
        drop = {"audio": "audio", "video": "video", "image,video": "video"}.get(dropped or "")
        build = reference.build
        if build and (voice := signature.get("voice")) in BUILT_IN_VOICES:
            build = replace(build, voice=voice)
        return Table(
            benchmark=tables.kind.name,
            id=key,
            title=tables.choices[key].title,
            status=_status(tables, key),
            data=DataView(
                reference.about,
                reference.items,
                reference.private,
                build.command if build else "",
            ),
            conditions=[*conditions(signature, tables.kind), *assessors],
            differences=[
                f"{label}: {own}. In the main table: {usual}."
                for label, own, usual in tables.differences(view)
            ],
            command=recipe.command(self._board.store.repo, drop),
            command_notes=list(self._command_notes(recipe, view, drop)),
            by=by,
            by_reason=view.by_reason(by),
            columns=columns,
            rows=rows,
            legend=legend(columns, cells, (badge for row in rows for badge in row.badges)),
        )

    def _command_notes(self, recipe: Recipe, view: GroupView, drop: str | None) -> Iterator[str]:
        options, reference, signature = recipe.options, recipe.reference, view.group.signature
        assessors = recipe.benchmark.declared_assessors().values()
        if recipe.imported:
            yield "REPLIES is the file or folder of the replies that your own code made."
        else:
            yield "MODEL is your model, such as openai:NAME, hf:OWNER/NAME or a model file."
        if not (options.handed_out or reference.public_name):
            yield f"For DATA, {reference.how_to_get}."
        if options.judge == "JUDGE":
            yield "JUDGE is the judge that the conditions name."
        elif options.judge and not any(entry.judged_by_owner for entry in view.group.entries):
            yield "The judge must have the same settings as that of the ranked entries."
        elif not options.judge and any(isinstance(each, Judge) for each in assessors):
            yield (
                "It names no judge, so scores that need one are missing until the board's owner "
                "judges the entry. To have them at once, add --judge to the first command."
            )
        if file := recipe.benchmark.source_file:
            yield f"{file.name} is the benchmark's own file, which the board's owner has."
        for name in recipe.unmet(signature):
            if name != "dropped" or not drop:
                part = describe_part(name, signature.get(name), view.benchmark)
                yield f"The command does not set this condition. {part.label}: {part.text}."
        if trigger := signature.get("trigger"):
            part = describe_part("trigger", trigger, view.benchmark)
            yield (
                f"In this table {part.text}. That depends on the model too, and one that is driven "
                "otherwise is listed in another table."
            )
        if not self._board.store.repo:
            yield "Then upload the file that it writes to the folder named submission."

    def _chance(self, entry: BoardEntry, name: str) -> tuple[ChanceLevel | None, str]:
        """Return a score's chance level and its text, which entries that are alike share."""
        key = entry.data, entry.signature, (*entry.scores, *entry.figures), tuple(entry.decided_by)
        with self._chance_lock:
            if key not in self._chances:
                try:
                    self._chances[key] = dict(self._find_chances(entry))
                except InputError:  # the store may answer at the next revision
                    return None, "it could not be worked out just now."
            return self._chances[key][name]

    def _find_chances(
        self, entry: BoardEntry
    ) -> Iterator[tuple[str, tuple[ChanceLevel | None, str]]]:
        result, reference = self._board.result(entry.id), self._board.reference_of(entry)
        levels = chance_levels(result)
        for name in (*entry.scores, *entry.figures):
            if not (level := levels.get(name)):
                # What follows is advice, or a scorer's error, which could quote a label.
                why = re.split(r";| \(", no_chance_reason(result, name) or "")[0]
                yield name, (None, f"{why}." if why.startswith("none") else f"none, as {why}.")
                continue
            metric = result.benchmark.get_metric(name)
            if reference.may_be_private and metric.chance is None:
                level = _rounded(level, metric.high - metric.low)
            yield name, (level, f"{chance_text(level)}: {level.how.rstrip('.')}.")


def _rounded(level: ChanceLevel, span: float) -> ChanceLevel:
    """Round a chance level to a hundredth of its scale, since its decimals tell of the labels."""
    digits = 2 - round(math.log10(span)) if math.isfinite(span) else 0
    most = None if level.most is None else float(round(level.most, digits))
    return ChanceLevel(float(round(level.value, digits)), _PRIVATE_CHANCE, True, most)


def _status(tables: BenchmarkTables, key: str) -> str:
    if key != MAIN:
        return "Its conditions are not the main table's, so it is ranked apart."
    if tables.stated:
        return "This is the main table, under the conditions that the board's owner states."
    if len(tables.views) > 1:
        return (
            "This is the main table, since no other conditions have more complete entries, "
            "baselines aside."
        )
    return "This is the main table."


def _overview_row(
    label: str, benchmarks: Sequence[str], hits: Mapping[str, Sequence[Found]]
) -> OverviewRow:
    cells, ranks = {}, {}
    for name in benchmarks:
        own = hits.get(name, ())
        if not (main := [hit for hit in own if hit.table.id == MAIN]):
            where = own and f"It was entered only under other conditions ({own[0].table.title})."
            cells[name] = Cell(None, note=where or "It was not entered.")
            continue
        row, cell = main[0].row, main[0].cell
        if row.rank is None:
            cells[name] = Cell(None, note=row.why_unranked)
            continue
        several = f"The best of its {len(main)} entries." if len(main) > 1 else ""
        cells[name], ranks[name] = replace(cell, note=several), row.rank_text
    rows: list[Row] = [hit.row for some in hits.values() for hit in some]
    return OverviewRow(label, all(row.baseline for row in rows), cells, ranks)


def _overview_order(row: OverviewRow) -> tuple[int, float]:
    """Put first the models that are ranked on the most benchmarks. Ties keep the tables' order."""
    places = [int(place) for text in row.ranks.values() for place in _ends(text)]
    return -len(row.ranks), sum(places)


def _ends(rank: str) -> tuple[str, str]:
    best, _, worst = rank.partition("–")
    return best, worst or best


def papers(benchmark: type[Benchmark]) -> dict[str, Any] | None:
    """Return the tables of scores that the benchmark's paper published, if any."""
    published = read_published(inspect.getfile(benchmark))
    if published is None:
        return None
    tables = [
        {
            "metric": metric,
            "columns": list(dict.fromkeys(name for each in models.values() for name in each)),
            "rows": [
                {"name": model, "group": group, "figures": {n: str(v) for n, v in each.items()}}
                for (model, group), each in models.items()
            ],
        }
        for metric, models in published.figures.items()
    ]
    return {"credit": published.credit, "tables": tables}
