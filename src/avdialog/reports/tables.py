"""Text tables: alignment, a benchmark's detail tables, and the spread between runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import stdev
from typing import Any

from avdialog.scoring.figures import DetailTable, IntervalEstimate, exact_mean

Details = Mapping[str, Mapping[str, Any]]
_TITLES = {"iq": "IQ", "linguistic_eq": "linguistic EQ", "prosodic_eq": "prosodic EQ"}


def align_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def details_as_json(details: Mapping[str, DetailTable]) -> dict[str, dict[str, Any]]:
    return {name: asdict(detail) for name, detail in details.items()}


def detail_blocks(details: Details) -> Iterator[list[str]]:
    for detail in details.values():
        lines = align_table(cells) if (cells := detail_cells(detail)) else []
        lines += _strips(detail)
        lines += [f"! {detail['finding']}"] if detail["finding"] else []
        lines += [f"- {note}" for note in detail["notes"]]
        yield [detail["title"], *(f"  {line}" for line in lines)]


def detail_cells(detail: Mapping[str, Any]) -> list[list[str]]:
    """A header, then the rows; or nothing."""
    rows = detail["rows"]
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    cells = [
        [detail_title(name), *(_cell(row.get(c)) for c in columns)] for name, row in rows.items()
    ]
    return [["", *map(detail_title, columns)], *cells] if rows else []


def detail_title(name: str) -> str:
    """
    >>> detail_title("linguistic_eq"), detail_title("emotion_inference, en")
    ('linguistic EQ', 'emotion_inference, en')
    """
    return _TITLES.get(name, name)


def between_run_tables(reports: Collection[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """A benchmark's own tables, and the spread over complete runs of one signature."""
    alike = defaultdict(list)
    for report in reports:
        if report.get("complete"):
            alike[report["signature"]].append(report)
    found = {}
    for number, runs in enumerate((runs for runs in alike.values() if len(runs) > 1), 1):
        for name, detail in runs[0]["details"].items():
            if detail["spread"] and (rows := _spreads([r["details"].get(name) for r in runs])):
                models = ", ".join(run["model"] for run in runs)
                title = f"Spread between models: {detail['title'].lower()}"
                found[name if number == 1 else f"{name}_{number}"] = DetailTable(
                    title, rows, notes=[f"Of {models}."]
                )
    bases = defaultdict(list)
    for made in filter(None, (getattr(each, "made_from", None) for each in reports)):
        bases[made.benchmark.name].append((made.benchmark, made.inputs))
    for same in (same for same in bases.values() if len(same) > 1):
        found |= same[0][0].between([inputs for _, inputs in same])
    return details_as_json(found)


def _spreads(details: list[Any]) -> dict[str, dict[str, IntervalEstimate]]:
    values = defaultdict(list)
    for detail in filter(None, details):
        for row, cells in detail["rows"].items():
            for column, figure in cells.items():
                if figure["value"] is not None:
                    values[f"{row}, {column}"].append(figure["value"])
    return {
        name: {
            "mean": exact_mean(each),
            "standard deviation": IntervalEstimate(stdev(each), n=len(each)),
            "range": IntervalEstimate(max(each) - min(each), n=len(each)),
        }
        for name, each in values.items()
        if len(each) > 1
    }


def _strips(detail: Mapping[str, Any]) -> Iterator[str]:
    """The first column of the plotted rows on 0-100, each value within its interval."""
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
