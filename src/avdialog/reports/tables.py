"""Text tables: alignment, a benchmark's detail tables, and the spread between runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import stdev
from typing import Any

from avdialog.reports.result import EvalResult
from avdialog.scoring.figures import DetailTable, IntervalEstimate, exact_mean

Details = Mapping[str, Mapping[str, Any]]
_TITLES = {"iq": "IQ", "linguistic_eq": "linguistic EQ", "prosodic_eq": "prosodic EQ"}


def align_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return rows as aligned lines: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def details_as_json(details: Mapping[str, DetailTable]) -> dict[str, dict[str, Any]]:
    return {name: asdict(detail) for name, detail in details.items()}


def detail_blocks(details: Details) -> Iterator[list[str]]:
    """Yield the lines of each detail table."""
    for detail in details.values():
        lines = align_table(cells) if (cells := detail_cells(detail)) else []
        lines += _interval_plots(detail)
        lines += [f"! {detail['finding']}"] if detail["finding"] else []
        lines += [f"- {note}" for note in detail["notes"]]
        yield [detail["title"], *(f"  {line}" for line in lines)]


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
    words = detail_title(name).replace("_", " ")
    title = words[0].upper() + words[1:]
    return f"{title} (approximate)" if name in approximate else title


def between_run_tables(results: Collection[EvalResult]) -> dict[str, DetailTable]:
    """Return the spread over complete runs of one signature, and benchmarks' multi-run tables."""
    by_signature, by_benchmark = defaultdict(list), defaultdict(list)
    for result in results:
        by_benchmark[result.benchmark.name].append(result)
        if result.complete:
            by_signature[result.signature].append(result)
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
            "mean": exact_mean(each),
            "standard deviation": IntervalEstimate(stdev(each), n=len(each)),
            "range": IntervalEstimate(max(each) - min(each), n=len(each)),
        }
        for name, each in values.items()
        if len(each) > 1
    }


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
