"""The notes under a paper's table: how to read it, and what a reader must know of each model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from avdialog.benchmarks.paper_tables import PaperTable
from avdialog.models.settings import components
from avdialog.reports.contradictions import MARK
from avdialog.reports.paper.columns import PARTIAL, Cell, Column
from avdialog.reports.paper.models import ScoredModel, differences
from avdialog.reports.report import score_title
from avdialog.reports.result import EvalResult
from avdialog.reports.signature import full_label, provenance_warnings
from avdialog.runs.manifest import AssessorRecord

_STAGES = {"see": "captioner", "hear": "ASR", "answer": "answering model", "speak": "TTS"}


def legend(
    table: PaperTable,
    models: Sequence[ScoredModel],
    columns: Sequence[Column],
    rows: Sequence[Mapping[Column, Cell]],
) -> Iterator[str]:
    """Yield the notes that explain a table's headings and marks."""
    tasks = models[0].benchmark.declared_tasks
    short = dict.fromkeys(column.heading for column in columns if column.heading in tasks)
    if names := [f"{name}: {tasks[name].title}" for name in short if tasks[name].title != name]:
        yield "; ".join(names) + "."
    if table.note:
        yield table.note
    cells = [cell for row in rows for cell in row.values()]
    among = " among the rows of one letter" if models[0].letter else ""
    conventions = {
        "Ranges are 95% confidence intervals.": any(cell.score.low is not None for cell in cells),
        f"Bold is the best score{among}, which need not be a significant lead.": any(
            cell.best for cell in cells
        ),
        "↓: lower is better.": any(column.arrow for column in columns),
        "An approximate score rests on a formula that the benchmark's paper does not confirm.": any(
            column.metric.approximate for column in columns
        ),
        f"{PARTIAL}: it lacks some items, and is not ranked.": any(cell.partial for cell in cells),
        f"{MARK}: do not rely on it; it is not ranked.": any(cell.contradicted for cell in cells),
        "n/a: there is no such score.": len(cells) < len(rows) * len(columns),
    }
    if used := [text for text, applies in conventions.items() if applies]:
        yield " ".join(used)


def unranked_notes(models: Sequence[ScoredModel], unlike: Sequence[Column]) -> Iterator[str]:
    """Yield why rows cannot be ranked. `unlike` are the columns with cells on different items."""
    if differing := differences(models):
        yield (
            "Rows with different letters cannot be ranked together, since they differ in: "
            f"{', '.join(differing)}."
        )
    if unlike:
        yield f"Not ranked, as the runs had other items: {', '.join(c.title for c in unlike)}."


def model_notes(
    table: PaperTable, model: ScoredModel, columns: Sequence[Column], cells: Mapping[Column, Cell]
) -> Iterator[str]:
    """Yield the notes on one model's row."""
    names = dict.fromkeys(model.task_of(column.score) for column in columns)
    # An aggregate may rest on any task.
    tasks = list(model.tasks) if names.keys() & model.aggregates.keys() else list(names)
    results = [result for result in model.results if result.tasks.keys() & set(tasks)]
    if len(model.runs) > 1:
        yield f"Its tasks are from {len(model.runs)} runs."
    for run in model.runs:
        if run.result in results and (reason := run.incomplete_reason()):
            yield f"Incomplete: {reason}."
    counted = [model.tasks[task] for task in tasks if task in model.tasks]
    if model.signature.get("failed") and (failed := sum(task.failed for task in counted)):
        yield f"Failed items count as wrong: {failed} of them."
    if missing := sum(task.counts.get("missing", 0) for task in counted):
        yield f"The saved replies lack {missing} of the items."
    yield from contradiction_notes(model, cells)
    yield from _reasons(model, [column.score for column in columns if column not in cells])
    yield from _system_notes(table, model)
    notes = [note for result in results for note in _run_notes(table, result, tasks)]
    yield from dict.fromkeys(notes)


def contradiction_notes(model: ScoredModel, cells: Mapping[Column, Cell]) -> Iterator[str]:
    findings = (finding for column in cells for finding in model.contradicted.get(column.score, ()))
    return (f"{finding[:-1]} ({MARK})." for finding in dict.fromkeys(findings))


def _reasons(model: ScoredModel, lacking: Sequence[str]) -> Iterator[str]:
    """Yield why a model has none of these scores, where that is known."""
    benchmark, tasks = model.benchmark, model.tasks
    totals = model.aggregates.keys() & set(lacking)
    by_reason = defaultdict(list)
    for name, declared in benchmark.declared_tasks.items():
        reason = tasks[name].reason if name in tasks else "not run"
        # Why a task has no score of its own says nothing of its parts, or of their means.
        has_parts = name in tasks and tasks[name].parts
        own = {name} if has_parts else {each for each in lacking if model.task_of(each) == name}
        needing = totals - declared.metrics.keys() if has_parts else totals
        if reason and (needing or own.intersection(lacking)):
            title = score_title(name) if declared.title == name else declared.title
            by_reason[reason.rstrip(".")].append(name if name.isupper() else title)
    yield from (f"No score for {', '.join(some)}: {why}." for why, some in by_reason.items())


def _system_notes(table: PaperTable, model: ScoredModel) -> Iterator[str]:
    record = model.manifest.model
    if record.dropped and not record.settings.get("drop"):
        yield f"It was given no {' or '.join(record.dropped)}, which it cannot take."
    stages = components(record.settings) if table.by_system else {}
    if stages.keys() & _STAGES.keys() and not all(spec in model.label for spec in stages.values()):
        yield f"Its stages: {'; '.join(f'{_STAGES[s]} {spec}' for s, spec in stages.items())}."


def _run_notes(table: PaperTable, result: EvalResult, tasks: Sequence[str]) -> Iterator[str]:
    manifest = result.run.manifest
    yield from table.run_notes(result)
    roles = result.benchmark.declared_assessors(task for task in tasks if task in result.tasks)
    used = {r: each for r, each in manifest.assessors.items() if each.judge and r in roles}
    if judges := _judges([(role, each) for role, each in used.items() if not each.unavailable]):
        yield f"Judged by {judges}."
    folders = {record.folder for record in used.values()}
    stored = [(r, each) for r, each in result.run.judges() if r in roles]
    if others := _judges([(role, each) for role, each in stored if each.folder not in folders]):
        yield f"Also judged by {others}, which this table does not show."
    yield from provenance_warnings(manifest)
    yield from (*manifest.data.source.notes, *result.benchmark.cautions(manifest))


def _judges(records: Sequence[tuple[str, AssessorRecord]]) -> str:
    """Name each judge's model, with its roles."""
    roles = defaultdict(list)
    for role, record in records:
        name = full_label(record.label.rpartition("#")[0] or record.label, record.answers)
        roles[name].append(role.replace("_", " "))
    return " and ".join(f"{name} ({', '.join(sorted(some))})" for name, some in roles.items())
