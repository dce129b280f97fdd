"""`report --html`: a page that opens offline."""

from collections.abc import Mapping
from pathlib import Path

from avdialog.api import Location
from avdialog.api.opening import files_of_run
from avdialog.base.writing import write_text
from avdialog.results.page import render_page
from avdialog.results.report import Report
from avdialog.results.streams import write_streams
from avdialog.runs.audio import RunAudio


def write_page(reports: Mapping[str, Report], page: Location, data: Location | None = None) -> Path:
    """`reports` are by their runs' folders. Any media goes into a folder beside the page."""
    path = Path(page).expanduser().resolve()
    path = path / "report.html" if path.is_dir() else path
    streams = {}
    for folder, report in reports.items():
        benchmark, basis = report.made_from.benchmark, report.made_from.basis
        streams[folder] = write_streams(
            list(benchmark.timelines(basis)),
            files_of_run(benchmark, basis.manifest, data),
            RunAudio(Path(folder).expanduser()),
            path.with_name(f"{path.stem}_files"),
        )
    write_text(path, render_page(reports, streams))
    return path
