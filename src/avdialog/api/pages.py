"""Reports as files: a page that opens offline, and tables."""

from collections.abc import Mapping
from pathlib import Path

from avdialog.api import Location
from avdialog.api.run_media import files_as_answered
from avdialog.results.export import write_scores
from avdialog.results.overwriting import check_table_path
from avdialog.results.report import Report
from avdialog.results.scoreboard import scoreboards


def write_page(reports: Mapping[str, Report], page: Location, data: Location | None = None) -> Path:
    """`reports` are by their runs' folders. `data` is where their data is, if it has moved."""
    from avdialog.results.page import write_report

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
    """The runs' scores as CSV, Markdown or LaTeX, by the suffix: .csv, .md or .tex."""
    file = Path(path).expanduser().resolve()
    check_table_path(file)
    write_scores(scoreboards(reports), file)
    return file
