"""Writing reports as HTML pages and table files, and datasets as HTML pages."""

from collections.abc import Mapping
from pathlib import Path

from avdialog.api import Location
from avdialog.api.opening import Tasks, identify, open_data
from avdialog.api.run_media import files_as_answered
from avdialog.data.items import first_groups
from avdialog.results.export import write_scores
from avdialog.results.overwriting import check_table_path
from avdialog.results.report import Report
from avdialog.results.scoreboard import scoreboards


def write_page(reports: Mapping[str, Report], page: Location, data: Location | None = None) -> Path:
    """Write reports, keyed by run folder, as one page. `data` locates data that has moved."""
    from avdialog.results.page.writing import write_report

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
    from avdialog.results.gallery import write_gallery

    benchmark, folder = identify(data)
    dataset = open_data(benchmark, folder, tasks)
    shown = {task: first_groups(items, limit) for task, items in dataset.tasks.items()}
    path = Path(page).expanduser().resolve()
    path = path / "index.html" if path.is_dir() or not path.suffix else path
    write_gallery(benchmark, dataset, shown, path)
    return path
