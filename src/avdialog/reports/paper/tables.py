"""A benchmark's declared tables, filled with models' scores, the best of which are marked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from avdialog.base.mappings import grouped
from avdialog.benchmarks.paper_tables import PaperTable, Reference
from avdialog.models.settings import system_of
from avdialog.reports.paper import notes
from avdialog.reports.paper.columns import Cell, Column, as_score, default_table, model_cells
from avdialog.reports.paper.models import ScoredModel, scored_models
from avdialog.reports.scoreboard import Scoreboard, value_text

MODEL, REFERENCE = "Model", "Reference"
#: By the kind of a row, the heading of its section.
_SECTIONS = {
    MODEL: "",
    "End-to-end": "End-to-end models",
    "Cascade": "Cascades",
    "Other": "Baselines and replies made elsewhere",
    REFERENCE: "Reference, not ranked",
}


@dataclass(frozen=True)
class Row:
    """A model's row, or that of a reference which was scored in its run."""

    name: str
    kind: str
    model: ScoredModel
    cells: dict[Column, Cell]
    notes: Sequence[str]

    @property
    def label(self) -> str:
        return f"{self.name} ({self.model.letter})" if self.model.letter else self.name


@dataclass(frozen=True)
class Table:
    """One table of one benchmark. It has no columns if no run has its tasks."""

    benchmark: str
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    #: How to read it.
    legend: Sequence[str]
    #: Why some rows cannot be ranked together.
    unranked_notes: Sequence[str]

    @property
    def heading(self) -> str:
        return f"{self.title}: {self.caption}"

    def section(self, row: Row) -> str:
        """Return the heading of a row's section. Where all models are of a kind, they have none."""
        kinds = {each.kind for each in self.rows} - {REFERENCE}
        return _SECTIONS[row.kind] if len(kinds) > 1 or row.kind in ("Cascade", REFERENCE) else ""

    def notes(self, rows: Sequence[Row]) -> list[str]:
        """Return the notes on these of its rows, which follow its legend."""
        own = _by_row(rows, [row.notes for row in rows])
        data = _by_row(rows, [[row.model.results[0].source] for row in rows])
        return [
            *self.unranked_notes,
            *(f"{whose}: {note}" if whose else note for whose, note in own),
            *(f"Data{f' of {whose}' if whose else ''}: {text}" for whose, text in data),
        ]

    def signatures(self, rows: Sequence[Row]) -> list[tuple[str, str]]:
        """Return each signature of these of its rows, after a heading."""
        signed = _by_row(rows, [[str(row.model.signature)] for row in rows])
        return [(f"Signature of {whose}" if whose else "Signature", text) for whose, text in signed]


def paper_tables(board: Scoreboard) -> list[Table]:
    """Return the tables of one benchmark's runs."""
    models = scored_models(board)
    benchmark = board.benchmark
    # Two files may define benchmarks of one name, and a table of one could lack the other's tasks.
    is_shared = all(model.benchmark.task_names == benchmark.task_names for model in models)
    declared = benchmark.declared_tables if is_shared else ()
    tables = [_fill(table, models) for table in declared]
    if any(table.columns for table in tables):
        return tables
    return [*tables, _fill(default_table(models), models)]


def _fill(table: PaperTable, models: Sequence[ScoredModel]) -> Table:
    found = [dict(model_cells(table, model)) for model in models]
    columns = sorted({column for cells in found for column in cells})
    rows = []
    for model, own in zip(models, found, strict=True):
        cells = {column: cell for column, cell in own.items() if cell}
        kind = _kind_of_system(model) if table.by_system else MODEL
        remarks = list(notes.model_notes(table, model, columns, cells))
        rows.append(Row(model.label, kind, model, cells, remarks))
    unlike = [column for column in columns if not _mark_best(column, rows)]
    rows += _reference_rows(table, models, columns)
    rows.sort(key=lambda row: list(_SECTIONS).index(row.kind))
    legend = list(notes.legend(table, models, columns, [row.cells for row in rows]))
    unranked = list(notes.unranked_notes(models, unlike))
    benchmark = models[0].benchmark
    title = benchmark.title.partition(": ")[0]
    title = title.replace("_", " ") if title == benchmark.name else title
    return Table(benchmark.name, title, table.caption, columns, rows, legend, unranked)


def _kind_of_system(model: ScoredModel) -> str:
    record = model.manifest.model
    if record.imported or record.settings["model"].startswith("baseline:"):
        return "Other"
    return "End-to-end" if system_of(record.settings) == "end_to_end" else "Cascade"


def _mark_best(column: Column, rows: Sequence[Row]) -> bool:
    """Mark the best cells of each letter. Return False if some cells are on different items."""
    rivals: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if column.ranked and column in row.cells and not row.cells[column].marks:
            rivals[row.model.letter].append(row)
    alike = [some for some in rivals.values() if len({r.cells[column].items for r in some}) == 1]
    for some in (some for some in alike if len(some) > 1):
        printed = [float(value_text(row.cells[column].score)) for row in some]
        best = max(printed) if column.metric.higher_is_better else min(printed)
        for row, value in zip(some, printed, strict=True):
            row.cells[column] = replace(row.cells[column], best=value == best)
    return len(alike) == len(rivals)


def _reference_rows(
    table: PaperTable, models: Sequence[ScoredModel], columns: Sequence[Column]
) -> Iterator[Row]:
    """Yield one reference row for each letter, or several where its runs scored it differently."""
    by_letter: dict[str, list[Row]] = defaultdict(list)
    for model in models:
        for reference in filter(None, map(table.reference, model.results)):
            if cells := _reference_cells(reference, model, columns):
                remarks = [reference.note, *notes.contradiction_notes(model, cells)]
                by_letter[model.letter].append(
                    Row(reference.label, REFERENCE, model, cells, remarks)
                )
    for rows in by_letter.values():
        whole = [row for row in rows if not any(cell.partial for cell in row.cells.values())]
        distinct: dict[object, Row] = {}
        # The same verdicts are in doubt if any run's checks contradict their judge.
        for row in sorted(whole or rows, key=lambda row: -len(row.model.contradicted)):
            distinct.setdefault(tuple(cell.score for cell in row.cells.values()), row)
        for row in distinct.values():
            name = f"{row.name}, in the run of {row.model.label}"
            yield replace(row, name=name) if len(distinct) > 1 else row


def _reference_cells(
    reference: Reference, model: ScoredModel, columns: Sequence[Column]
) -> dict[Column, Cell]:
    return {
        column: Cell(score, reference.partial, column.score in model.contradicted)
        for column in columns
        if column.score in reference.scores and (score := as_score(reference.scores[column.score]))
    }


def _by_row(rows: Sequence[Row], texts: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    """Return each text once, after the labels of its models, or after "" if all have it."""
    having = grouped((text, row) for row, own in zip(rows, texts, strict=True) for text in own)
    everyone = sum(row.kind != REFERENCE for row in rows)
    named = {
        text: [row.label for row in some if row.kind != REFERENCE] for text, some in having.items()
    }
    return [
        ("" if len(some) == everyone else ", ".join(some), text) for text, some in named.items()
    ]
