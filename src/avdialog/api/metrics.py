"""Paths of the bundled `evaluate` modules. This imports neither them nor `evaluate`."""

from avdialog.base.errors import unknown
from avdialog.base.paths import bundled


def metric_names() -> list[str]:
    return sorted(path.parent.name for path in bundled("metrics").glob("*/README.md"))


def metric_path(name: str) -> str:
    """Return the folder to give `evaluate.load`, for a name that `avdialog list` shows."""
    if name not in metric_names():
        raise unknown("metric", name, metric_names())
    return str(bundled("metrics") / name)
