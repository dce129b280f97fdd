"""Reports as one page that opens offline."""

from avdialog.results.page.writing import write_report

__all__ = ["write_report"]
