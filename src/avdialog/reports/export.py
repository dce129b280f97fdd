"""Writing scores as table files, and reports and datasets as HTML pages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import Location
from avdialog.base.writers import write_text
from avdialog.catalog.loader import Tasks, identify_data, open_data
from avdialog.data.items import first_groups
from avdialog.reports import score_table
from avdialog.reports.overwrite import check_table_path
from avdialog.reports.paper import files as paper_files
from avdialog.reports.result import EvalResult
from avdialog.reports.run_media import files_as_answered
from avdialog.reports.scoreboard import scoreboards

DEFAULT_LAYOUT = "default"
_LAYOUTS = {DEFAULT_LAYOUT: score_table, "paper": paper_files}


def write_page(
    results: Mapping[str, EvalResult], page: Location, data: Location | None = None
) -> Path:
    """Write results, keyed by run folder, as one page. `data` locates data that has moved."""
    from avdialog.reports.html.pages import write_report

    path = Path(page).expanduser().resolve()
    path = path / "report.html" if path.is_dir() else path
    boards = scoreboards(results)
    # Of several runs, `data` may be meant for only some.
    locations = [data, None] if data and len(results) > 1 else [data]
    files = {
        folder: [files_as_answered(result.benchmark, result.run, place) for place in locations]
        for folder, result in results.items()
    }
    write_report(boards, files, path)
    return path


def show(
    data: Location,
    page: Location,
    *,
    tasks: Tasks,
    limit: int | None,
    benchmark: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Write a page that plays a dataset's items beside their answers. Return its path."""
    from avdialog.reports.html.gallery import write_gallery

    found, folder = identify_data(data, benchmark, settings)
    dataset = open_data(found, folder, tasks)
    shown = {task: first_groups(items, limit) for task, items in dataset.tasks.items()}
    dataset.expect(item for items in shown.values() for item in items)
    path = Path(page).expanduser().resolve()
    path = path / "index.html" if path.is_dir() or not path.suffix else path
    write_gallery(found, dataset, shown, path)
    return path


def check_table(path: Location, layout: str = DEFAULT_LAYOUT) -> Path:
    """Raise unless a table of this layout may be written at `path`. Return the file's path."""
    if layout not in _LAYOUTS:
        raise unknown_name_error("layout", layout, _LAYOUTS)
    file = Path(path).expanduser().resolve()
    if file.suffix.lower() not in (".csv", ".md", ".tex"):
        raise InputError(f"{file.name} names no table format.", "end it in .csv, .md or .tex.")
    check_table_path(file)
    return file


def write_table(
    results: Mapping[str, EvalResult], path: Location, *, layout: str = DEFAULT_LAYOUT
) -> Path:
    """Write the runs' scores as CSV, Markdown or LaTeX, by the suffix: .csv, .md or .tex."""
    file = check_table(path, layout)
    boards, suffix, writer = scoreboards(results), file.suffix.lower(), _LAYOUTS[layout]
    if suffix == ".csv":
        writer.write_csv(boards, file)
    else:
        write_text(file, writer.markdown(boards) if suffix == ".md" else writer.latex(boards))
    return file
