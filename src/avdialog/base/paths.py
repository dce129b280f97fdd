"""Where bundled files and caches are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(folder: str) -> Path:
    """Return the path of a top-level folder that ships with the package, such as `metrics`."""
    # An editable install holds a copy made at install time; the checkout's own files are newer.
    checkout = _PACKAGE.parents[1]
    if _PACKAGE.parent.name == "src" and (checkout / "pyproject.toml").is_file():
        return checkout / folder
    return _PACKAGE / "_bundled" / folder


def cache_dir() -> Path:
    """Return `AVDIALOG_CACHE`, or else `avdialog` in the user's cache folder."""
    if chosen := os.environ.get("AVDIALOG_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "avdialog"
