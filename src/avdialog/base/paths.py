"""Where bundled files and caches are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(folder: str) -> Path:
    """One of the top-level folders that ship with the package, such as `metrics`."""
    # An editable install holds a copy made at install time; the checkout's own files are newer.
    checkout = _PACKAGE.parents[1]
    if _PACKAGE.parent.name == "src" and (checkout / "pyproject.toml").is_file():
        return checkout / folder
    return _PACKAGE / "_bundled" / folder


def cache_dir() -> Path:
    """`AVDIALOG_CACHE`, or `avdialog` in the user's cache folder."""
    if chosen := os.environ.get("AVDIALOG_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "avdialog"
