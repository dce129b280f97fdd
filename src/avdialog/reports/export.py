"""Writing scores as CSV, Markdown or LaTeX, and reports and datasets as HTML pages."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from avdialog.base import tables
from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import escape_unprintable
from avdialog.base.writers import write_text
from avdialog.catalog.loader import Tasks, identify_data, open_data
from avdialog.data.items import first_groups
from avdialog.reports.overwrite import check_table_path
from avdialog.reports.result import Report
from avdialog.reports.run_media import files_as_answered
from avdialog.reports.scoreboard import Scoreboard, ScoreboardCell, ScoreboardRun, scoreboards

_COUNTS = ("items", "failed", "pending")
_COLUMNS = (
    *("run", "model", "benchmark", "data", "kind", "name", "score", "low", "high", *_COUNTS),
    *("complete", "approximate", "reason", "signature"),
)
# An underscore inside a word is plain. The last three would make links, emoji and mentions.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~$&#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|@")
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after a row's end they would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}\allowbreak{}",
    "`": r"\`{}",
}


# Scores as CSV, Markdown or LaTeX. Whatever a model or dataset named stays text in each.


def write_scores(boards: Sequence[Scoreboard], path: Path) -> None:
    """In the format that the suffix names."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        rows = (row for board in boards for entry in board.entries for row in _rows(board, entry))
        tables.write_table(path, _COLUMNS, rows)
    elif write := {".md": _markdown, ".tex": _latex}.get(suffix):
        write_text(path, "\n\n".join("\n".join(write(board)) for board in boards) + "\n")
    else:
        raise InputError(f"{path.name} names no table format.", "end it in .csv, .md or .tex.")


def _rows(board: Scoreboard, entry: ScoreboardRun) -> Iterator[dict[str, Any]]:
    report = entry.report
    kinds: dict[str, str] = {}
    for task, found in report["tasks"].items():
        kinds |= {task: "task"} | {f"{task}.{part}": "part" for part in found["parts"]}
    kinds |= {name: "summary" for name in board.aggregates() if name in report["summary"]}
    for name, kind in kinds.items():
        score, task = entry.score(name), report["tasks"].get(name.partition(".")[0], {})
        yield {
            "run": entry.folder,
            "model": report["model"],
            "benchmark": report["benchmark"],
            "data": report["source"],
            "kind": kind,
            "name": name,
            "score": score.value,
            "low": score.low,
            "high": score.high,
            **{count: task.get(count) for count in _COUNTS},
            "complete": str(report["complete"]).lower(),
            "approximate": str(name in board.benchmark.approximate).lower(),
            "reason": score.reason,
            "signature": report["signature"],
        }


def _cells(board: Scoreboard, escape: Callable[[str], str]) -> list[list[str]]:
    def cell(score: ScoreboardCell) -> str:
        if score.value is None:
            return "n/a"
        return score.number() + f" ({score.span()})" * bool(score.span()) + " *" * score.partial

    parts = [name for names in board.charts().values() for name in names if "." in name]
    rows = [["Score", *(e.label + " (incomplete)" * bool(e.lacks()) for e in board.entries)]]
    for name in (*board.tasks(), *parts, *board.aggregates()):
        rows.append([board.label(name), *(cell(entry.score(name)) for entry in board.entries)])
    return [[escape(text) for text in row] for row in rows]


def _notes(board: Scoreboard) -> Iterator[str]:
    yield "In brackets are 95% intervals, and n/a is a score that the run does not have."
    if differing := [name for name, _ in board.differences()]:
        what = "runs" if "media" in differing else "signatures"
        yield f"The {what} differ in {', '.join(differing)}, so the runs cannot be ranked."
    for entry in board.entries:
        if lacks := entry.lacks():
            yield f"Incomplete (*), for {entry.label}: {lacks}."
    yield from (f"{whose}: {source}" for whose, source in _each(board, "source", "Data"))


def _each(board: Scoreboard, field: str, heading: str) -> list[tuple[str, str]]:
    """A field of the reports with its heading, once if they agree."""
    values = [(f"{heading} of {entry.label}", entry.report[field]) for entry in board.entries]
    return values if len({value for _, value in values}) > 1 else [(heading, values[0][1])]


def _one_line(text: str) -> str:
    return escape_unprintable(" ".join(text.split()))


def _markdown(board: Scoreboard) -> Iterator[str]:
    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))

    header, *rows = _cells(board, escape)
    yield f"### {escape(board.benchmark.name)}\n"
    for row in (header, ["---", *["---:"] * len(board.entries)], *rows):
        yield f"| {' | '.join(row)} |"
    yield ""
    yield from (f"- {escape(note)}" for note in _notes(board))
    for whose, signature in _each(board, "signature", "Signature"):
        fence = "`" * (1 + signature.count("`"))
        yield f"- {escape(whose)}: {fence}{_one_line(signature)}{fence}"


def _latex(board: Scoreboard) -> Iterator[str]:
    def escape(text: str) -> str:
        return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(char, char) for char in _one_line(text)))

    header, *rows = (" & ".join(row) + r" \\" for row in _cells(board, escape))
    yield from (r"\begin{table}", r"\centering")
    yield rf"\caption{{Scores on {escape(board.benchmark.name)}.}}"
    yield rf"\begin{{tabular}}{{l{'r' * len(board.entries)}}}"
    yield from (r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}")
    yield r"\par\smallskip{\footnotesize\raggedright"
    signatures = map(": ".join, _each(board, "signature", "Signature"))
    yield from (rf"{escape(note)}\par" for note in (*_notes(board), *signatures))
    yield from ("}", r"\end{table}")


def write_page(reports: Mapping[str, Report], page: Location, data: Location | None = None) -> Path:
    """Write reports, keyed by run folder, as one page. `data` locates data that has moved."""
    from avdialog.reports.html.pages import write_report

    path = Path(page).expanduser().resolve()
    path = path / "report.html" if path.is_dir() else path
    boards = scoreboards(reports)
    files = {
        # Of several runs, `data` may be meant for only some.
        folder: [
            files_as_answered(report.made_from.benchmark, report.made_from.run, location)
            for location in ([data, None] if data and len(reports) > 1 else [data])
        ]
        for folder, report in reports.items()
    }
    write_report(boards, files, path)
    return path


def write_table(reports: Mapping[str, Report], path: Location) -> Path:
    """Write the runs' scores as CSV, Markdown or LaTeX, by the suffix: .csv, .md or .tex."""
    file = Path(path).expanduser().resolve()
    check_table_path(file)
    write_scores(scoreboards(reports), file)
    return file


def show(data: Location, page: Location, *, tasks: Tasks, limit: int | None) -> Path:
    """Write a page that plays a dataset's items beside their answers. Return its path."""
    from avdialog.reports.html.pages import write_gallery

    benchmark, folder = identify_data(data)
    dataset = open_data(benchmark, folder, tasks)
    shown = {task: first_groups(items, limit) for task, items in dataset.tasks.items()}
    path = Path(page).expanduser().resolve()
    path = path / "index.html" if path.is_dir() or not path.suffix else path
    write_gallery(benchmark, dataset, shown, path)
    return path
