"""Paths of the bundled `evaluate` modules.

Unlike its submodules, this does not import `evaluate`.
"""

from avdialog.base.errors import unknown_name_error
from avdialog.base.paths import bundled_dir


def metric_names() -> list[str]:
    return sorted(path.parent.name for path in bundled_dir("metrics").glob("*/README.md"))


def metric_path(name: str) -> str:
    """Return the folder to give `evaluate.load`, for a name that `avdialog list` shows."""
    if name not in metric_names():
        raise unknown_name_error("metric", name, metric_names())
    return str(bundled_dir("metrics") / name)
