"""The public dict of a result, its text tables, and the tables of spread between runs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from statistics import stdev
from typing import Any, TypedDict

from avdialog.base.mappings import grouped
from avdialog.base.progress import escape_unprintable
from avdialog.benchmarks.breakdowns import ROW_NAMES
from avdialog.benchmarks.metric import SCORE
from avdialog.reports.chance import chance_levels, chance_notes, chance_text
from avdialog.reports.contradictions import MARK
from avdialog.reports.findings import findings
from avdialog.reports.legend import COUNTS, MARKS, plain_title, term_lines, terms
from avdialog.reports.result import EvalResult, TaskResult, score_fields, usage_lines
from avdialog.reports.scalars import scalars_of
from avdialog.reports.signature import substitution_notes
from avdialog.scoring.figures import DetailTable, IntervalEstimate, exact_mean

_TITLES = {"iq": "IQ", "linguistic_eq": "linguistic EQ", "prosodic_eq": "prosodic EQ"}
_SHORT_TITLES = {"window_response_rate": "In window", "jsd": "JSD"}
CELL_LEGEND = (
    "In the further tables, a cell is a value, its 95% interval in brackets, and n, the number of "
    "replies, events or runs behind it."
)
DASH_LEGEND = "A dash is a figure that does not apply to its row, or that no reply gave a value."
_LACKING = "they need tasks that were not run, or have no complete score"
_ALWAYS_SHOWN = ("items", "failed")
_SHOWN_IF_ANY = ("pending", "missing", "unanswered", "refused", "cut_off", "rescaled_boxes")
#: In text, a breakdown of more rows has a line for each task: a table, if its categories are few.
_BREAKDOWN_ROWS, _BREAKDOWN_COLUMNS, _BREAKDOWN_WIDTH = 10, 3, 98


def blocks_text(blocks: Sequence[Sequence[str]]) -> str:
    """Join blocks of lines for a terminal, leaving out the empty ones."""
    return escape_unprintable("\n\n".join("\n".join(lines) for lines in blocks if lines))


class PrintableDict(dict[str, Any]):
    """A dict that `str()` and notebooks show as blocks of text."""

    def _blocks(self) -> list[list[str]]:
        """Return the lines of each block."""
        raise NotImplementedError

    def __str__(self) -> str:
        return blocks_text(self._blocks())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class Explanation(TypedDict):
    """What a report's text says beyond its figures. It takes a result, and some time, to make."""

    opening: list[str]
    #: By score: its chance level as text, and why an aggregate has no value.
    chance: dict[str, str]
    missing: dict[str, str]
    terms: dict[str, str]
    notes: list[str]


class Report(PrintableDict):
    """The object that `--json` prints. `str()` gives the table."""

    #: The result that the report was made from. A copy or a pickle has none.
    result: EvalResult | None = None

    @cached_property
    def explanation(self) -> Explanation | None:
        """None for a report that was read from JSON."""
        return _explain(self, self.result) if self.result else None

    def __getstate__(self) -> dict[str, Any]:
        return {"explanation": self.explanation}

    def scalars(self, name: str | None = None) -> dict[str, float]:
        """Return the whole scores and their intervals' ends, for a tracker such as TensorBoard.

        Each key starts with `name`, or else the benchmark's, as in `avi/overall_low`.
        """
        return scalars_of(self, name or self["benchmark"]) if self else {}

    def _blocks(self) -> list[list[str]]:
        if not self:  # what every process of a launch but the first gets
            return []
        heading = [f"Model: {self['model']}", f"Data:  {self['source']}"]
        if self.result:  # a copy shows these among its notes
            heading += substitution_notes(self.result.run.manifest)
        notes = [note for note in report_notes(self) if note not in heading]
        opening, details = [], list(detail_blocks(self["details"]))
        if explained := self.explanation:
            opening, notes = explained["opening"], [*notes, *explained["notes"]]
        scores = score_tables(self)
        notes += [CELL_LEGEND] if details else []
        has_dash = any("-" in row for cells in scores for row in cells) or any(
            re.search(r"  -(  |$)", line) for lines in details for line in lines
        )
        notes += [DASH_LEGEND] if has_dash else []
        tables = [*map(align_table, scores), *details, term_lines(report_terms(self))]
        footer = [*usage_lines(self["usage"]), f"Signature: {self['signature']}"]
        return [heading, opening, *tables, [f"- {note}" for note in notes], footer]


def make_report(result: EvalResult) -> Report:
    """Return the public dict of a result."""
    benchmark, aggregates = result.benchmark, result.aggregates.items()
    report = Report(
        signature=str(result.signature),
        complete=result.complete,
        tasks={name: task_as_json(task) for name, task in result.tasks.items()},
        summary={
            **{name: score.value if score else None for name, score in aggregates},
            "intervals": {n: [s.low, s.high] for n, s in aggregates if s and s.low is not None},
            "approximate": [metric.name for metric in benchmark.metrics if metric.approximate],
        },
        contradicted=dict(result.contradicted),
        columns=list(benchmark.display.columns),
        details=details_as_json(result.details),
        benchmark=benchmark.name,
        model=result.model,
        answered_by={party: list(names) for party, names in result.answered_by.items()},
        source=result.source,
        usage={party: asdict(usage) for party, usage in result.usage.items()},
        notes=list(result.notes),
    )
    if result.paper:
        report["paper"] = dict(vars(result.paper))
    report.result = result
    return report


def task_as_json(task: TaskResult) -> dict[str, Any]:
    """Return a task's object in the public dict."""
    return {
        **score_fields(task.score),
        **task.status_counts,
        "removed": dict(task.removed),
        **task.columns,
        **task.counts,
        "parts": dict(task.parts),
        "reason": task.reason,
        "notes": list(task.notes),
    }


def results_of(reports: Mapping[str, object]) -> dict[str, EvalResult]:
    """Return the result behind each report that has one. A dry run's preview has none."""
    return {n: r.result for n, r in reports.items() if isinstance(r, Report) and r.result}


def score_tables(report: Mapping[str, Any]) -> list[list[list[str]]]:
    """Return the cells of the task, summary and paper tables, each with its header first."""
    tables = (_task_table(report), _summary_table(report), _paper_table(report))
    return [cells for cells in tables if cells]


def report_terms(report: Mapping[str, Any]) -> dict[str, str]:
    """Return what the rows and columns of a report's tables are, by their labels."""
    counts = {plain_title(name): f"{COUNTS[name]}." for name in _shown_counts(report)}
    explained = _explanation_of(report)
    return (explained["terms"] if explained else {}) | counts


def _score_terms(report: Mapping[str, Any], result: EvalResult) -> dict[str, str]:
    labels = {name: name for name in report["tasks"]}
    labels |= {name: _column_title(name) for name in _shown_columns(report, has_chance=True)}
    approximate = report["summary"]["approximate"]
    labels |= {n: score_title(n, approximate) for n, s in result.aggregates.items() if s}
    labels |= {name: _column_title(name) for name in labels if name in _SHORT_TITLES}
    found = terms(result.benchmark, labels)
    return found | detail_terms(result, report["details"], known=labels)


def detail_terms(
    result: EvalResult, details: Mapping[str, Mapping[str, Any]], known: Collection[str] = ()
) -> dict[str, str]:
    """Return what the rows and columns of some detail tables are, but for the `known` scores."""
    names = dict.fromkeys(
        name
        for detail in details.values()
        if ROW_NAMES not in detail["facts"]
        for row, cells in detail["rows"].items()
        for name in (row, *cells)
    )
    own, text = result.benchmark.detail_terms, "\n".join(names)
    labels = {
        name: detail_title(name)
        for name in names
        if name not in (*own, *known, SCORE)
        and any(result.score(f"{task}.{name}") for task in result.tasks)
    }
    unknown = (term for term in own if term not in result.tasks)  # a task keeps its own meaning
    used = {t: f"{own[t]}." for t in unknown if re.search(rf"\b{re.escape(t)}\b", text)}
    return terms(result.benchmark, labels) | used


def _explanation_of(report: Mapping[str, Any]) -> Explanation | None:
    return report.explanation if isinstance(report, Report) else None


def _why_missing(report: Mapping[str, Any], name: str) -> str | None:
    # From the result if there is one, so that the notes of many runs take no chance levels.
    if isinstance(report, Report) and report.result:
        return report.result.why_missing(name)
    return explained["missing"].get(name) if (explained := _explanation_of(report)) else None


def _explain(report: Mapping[str, Any], result: EvalResult) -> Explanation:
    levels = chance_levels(result)
    labels = {name: name for name in result.tasks}
    labels |= {name: score_title(name) for name in result.aggregates if name in levels}
    labels |= {n: score_title(n) for n in result.benchmark.display.headline[:1] if n not in labels}
    chance = {n: chance_text(levels[n]) for n in labels if n in levels and result.score(n)}
    marks = [
        f'"{mark}": {text}' for mark, text in MARKS.items() if mark in "".join(chance.values())
    ]
    return Explanation(
        opening=[result.benchmark.title, *findings(result)],
        chance=chance,
        missing={name: why for name in result.aggregates if (why := result.why_missing(name))},
        terms=_score_terms(report, result),
        notes=[*chance_notes([result], labels), *marks],
    )


def report_notes(report: Mapping[str, Any], *, aggregates: bool = True) -> Iterator[str]:
    """Yield the notes under a report's tables. A page explains missing `aggregates` itself."""
    if "paper" in report:
        yield from (f"Unlike the paper: {each}" for each in report["paper"]["differences"])
    tasks = report["tasks"].items()
    unscored = grouped((task["reason"].rstrip("."), name) for name, task in tasks if task["reason"])
    yield from (f"No score for {', '.join(names)}: {why}." for why, names in unscored.items())
    remarks = grouped((note.rstrip("."), name) for name, task in tasks for note in task["notes"])
    yield from (f"{', '.join(names)}: {note}." for note, names in remarks.items())
    undefined = defaultdict(list)
    for name in (name for name, value in report["summary"].items() if aggregates and value is None):
        why = _why_missing(report, name)
        # Which tasks each one lacks is too long for a terminal, and the page has it.
        undefined[why if why and not why.startswith("it needs") else _LACKING].append(name)
    yield from (f"Not shown, as {why}: {', '.join(names)}." for why, names in undefined.items())
    yield from report["notes"]


def _number(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"


def _marked(report: Mapping[str, Any], name: str, value: float | None) -> str:
    # A report that an earlier version stored has no such key.
    return f"{MARK} {_number(value)}" if name in report.get("contradicted", ()) else _number(value)


def _interval(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "-"
    digits = 2 if 0 < high <= 1 and low >= 0 else 1  # a fraction needs the second decimal
    return f"{low:5.{digits}f} to {high:5.{digits}f}"


def _shown_counts(report: Mapping[str, Any]) -> list[str]:
    tasks = report["tasks"].values()
    return [*_ALWAYS_SHOWN, *(name for name in _SHOWN_IF_ANY if any(t.get(name) for t in tasks))]


def _shown_columns(report: Mapping[str, Any], *, has_chance: bool) -> list[str]:
    """Return the benchmark's columns, without those that repeat the score or the chance level."""
    return [n for n in report["columns"] if n != "overall" and not (has_chance and n == "chance")]


def _column_title(name: str) -> str:
    return _SHORT_TITLES.get(name) or plain_title(name)


def _with_chance(
    report: Mapping[str, Any], names: Sequence[str], cells: list[list[str]]
) -> list[list[str]]:
    """Add the chance level after each row's interval. `names` are the rows' scores."""
    explained = _explanation_of(report)
    if not explained or explained["chance"].keys().isdisjoint(names):
        return cells
    texts = ["Chance", *(explained["chance"].get(name, "-") for name in names)]
    return [[*row[:3], text, *row[3:]] for row, text in zip(cells, texts, strict=True)]


def _task_table(report: Mapping[str, Any]) -> list[list[str]]:
    tasks, counts = report["tasks"], _shown_counts(report)
    columns = _shown_columns(report, has_chance=bool(_explanation_of(report)))
    titles = map(_column_title, (*columns, *counts))
    rows = [
        [
            name,
            _marked(report, name, t["score"]),
            _interval(t["low"], t["high"]),
            *(_marked(report, f"{name}.{n}", t[n]) for n in columns),
            *(str(t.get(n, "")) for n in counts),
        ]
        for name, t in tasks.items()
    ]
    return _with_chance(report, list(tasks), [["Task", "Score", "95% interval", *titles], *rows])


def _summary_table(report: Mapping[str, Any]) -> list[list[str]]:
    summary = report["summary"]
    names = [name for name, value in summary.items() if isinstance(value, int | float)]
    rows = [
        [
            score_title(name, summary["approximate"]),
            _marked(report, name, summary[name]),
            _interval(*summary["intervals"].get(name, (None, None))),
        ]
        for name in names
    ]
    return (
        _with_chance(report, names, [["Summary", "Score", "95% interval"], *rows]) if rows else []
    )


def _paper_table(report: Mapping[str, Any]) -> list[list[str]]:
    if "paper" not in report:
        return []
    summary, published = report["summary"], report["paper"]["published"]
    names = list(dict.fromkeys(name for row in published.values() for name in row))
    marked = summary["intervals"].keys() & summary["approximate"]
    ours = [
        ("~" if name in marked else "") + _marked(report, name, summary[name]) for name in names
    ]
    rows = [[model, *(_number(row.get(n)) for n in names)] for model, row in published.items()]
    header = ["Published", *(name[0].upper() + name[1:] for name in names)]
    return [header, *rows, ["This run (~ approximate)", *ours]]


def align_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return rows as aligned lines: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def details_as_json(details: Mapping[str, DetailTable]) -> dict[str, dict[str, Any]]:
    return {name: asdict(detail) for name, detail in details.items()}


def detail_blocks(details: Mapping[str, Mapping[str, Any]]) -> Iterator[list[str]]:
    """Yield the lines of each detail table."""
    others = [each["rows"].keys() for each in details.values() if ROW_NAMES not in each["facts"]]
    for detail in details.values():
        lines = align_table(cells) if (cells := detail_cells(detail)) else []
        if ROW_NAMES in detail["facts"]:
            if any(detail["rows"].keys() <= names for names in others):
                continue  # a table of the benchmark's own has all these rows
            lines = _short_breakdown(detail) or lines
        lines += _interval_plots(detail)
        if detail["finding"]:
            lines.append(f"! {detail['finding']}")
        lines += [f"- {note}" for note in detail["notes"]]
        yield [detail["title"], *(f"  {line}" for line in lines)]


def _short_breakdown(detail: Mapping[str, Any]) -> list[str]:
    """Return a long breakdown's scores with a line for each task, or nothing if it is short."""
    rows, tasks = detail["rows"], detail["facts"][ROW_NAMES]
    firsts = {next(iter(row)) for row in rows.values()}
    if len(rows) <= _BREAKDOWN_ROWS or len(tasks) == 1 or len(firsts) > 1:
        return []
    [column] = firsts
    figures = {t: {c: rows[name][column] for c, name in some.items()} for t, some in tasks.items()}
    categories = list(dict.fromkeys(category for some in figures.values() for category in some))
    corner = "" if column == SCORE else f"({detail_title(column)})"
    if len(categories) <= _BREAKDOWN_COLUMNS:
        cells = [[t, *(_cell(some.get(c)) for c in categories)] for t, some in figures.items()]
        return align_table([[corner, *categories], *cells])
    lines, width = [], max(map(len, tasks)) + 2
    for task, some in figures.items():
        lines.append(task.ljust(width))
        for number, (category, figure) in enumerate(some.items(), 1):
            text = f"{category} {_cell(figure)}{',' if number < len(some) else ''} "
            if number > 1 and len(lines[-1] + text) > _BREAKDOWN_WIDTH:
                lines.append(" " * width)
            lines[-1] += text
    notes = [] if column == SCORE else [f"- This is {detail_title(column)}."]
    return [*map(str.rstrip, lines), *notes]


def detail_cells(detail: Mapping[str, Any]) -> list[list[str]]:
    """Return a detail table's header and rows, or nothing if it has no row."""
    rows = detail["rows"]
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    cells = [
        [detail_title(name), *(_cell(row.get(c)) for c in columns)] for name, row in rows.items()
    ]
    return [["", *map(detail_title, columns)], *cells] if rows else []


def detail_title(name: str) -> str:
    """Return the display form of a row's or column's name.

    >>> detail_title("linguistic_eq"), detail_title("emotion_inference, en")
    ('linguistic EQ', 'emotion_inference, en')
    """
    return _TITLES.get(name, name)


def score_title(name: str, approximate: Collection[str] = ()) -> str:
    """Return an aggregate's name as a row's title.

    >>> score_title("text_overall"), score_title("iq", ["iq"])
    ('Text overall', 'IQ (approximate)')
    """
    title = plain_title(detail_title(name))
    return f"{title} (approximate)" if name in approximate else title


def _interval_plots(detail: Mapping[str, Any]) -> Iterator[str]:
    """Yield a text plot on 0-100 of the first column of each plotted row, with its interval."""
    width = max(map(len, detail["plotted"]), default=0)
    for name in detail["plotted"]:
        figure = next(iter(detail["rows"][name].values()))
        if figure["low"] is not None:
            low, at, high = (round(figure[part] / 2) for part in ("low", "value", "high"))
            marks = ("o" if x == at else "-" if low <= x <= high else " " for x in range(51))
            yield f"{name:{width}}  0 |{''.join(marks)}| 100"


def _cell(figure: Mapping[str, Any] | None) -> str:
    if not figure or figure["value"] is None:
        return "-"
    value, low, high = figure["value"], figure["low"], figure["high"]
    # Seconds and a MOS need a second decimal, and most percentages do not.
    digits = 2 if 0 < max(abs(each or 0) for each in (value, low, high)) < 10 else 1
    span = "" if low is None else f" ({low:.{digits}f} to {high:.{digits}f})"
    return f"{value:.{digits}f}{span} n={figure['n']}"


def between_run_tables(results: Collection[EvalResult]) -> dict[str, DetailTable]:
    """Return the spread over complete runs of one signature, and benchmarks' multi-run tables."""
    by_benchmark = grouped((result.benchmark.name, result) for result in results)
    by_signature = grouped((result.signature, result) for result in results if result.complete)
    tables = {}
    for number, runs in enumerate((runs for runs in by_signature.values() if len(runs) > 1), 1):
        for name, detail in runs[0].details.items():
            if detail.spread and (rows := _spreads([run.details.get(name) for run in runs])):
                models = ", ".join(run.model for run in runs)
                title = f"Spread between models: {detail.title.lower()}"
                tables[name if number == 1 else f"{name}_{number}"] = DetailTable(
                    title, rows, notes=[f"Of {models}."]
                )
    for runs in by_benchmark.values():
        if len(runs) > 1:
            tables |= runs[0].benchmark.details_between([run.inputs for run in runs])
    return tables


def _spreads(details: list[DetailTable | None]) -> dict[str, dict[str, IntervalEstimate]]:
    values = defaultdict(list)
    for detail in filter(None, details):
        for row, cells in detail.rows.items():
            for column, figure in cells.items():
                if figure.value is not None:
                    values[f"{row}, {column}"].append(figure.value)
    return {
        name: {
            "mean": exact_mean(across_runs),
            "standard deviation": IntervalEstimate(stdev(across_runs), n=len(across_runs)),
            "range": IntervalEstimate(max(across_runs) - min(across_runs), n=len(across_runs)),
        }
        for name, across_runs in values.items()
        if len(across_runs) > 1
    }
