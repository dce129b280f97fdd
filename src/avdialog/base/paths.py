"""Paths of bundled files and caches, and file lookup that tolerates case and Unicode form."""

import os
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.mappings import grouped

_PACKAGE = Path(__file__).resolve().parents[1]

_CHUNK_CHARS = 1024
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson", ".json.txt", ".jsonl.txt")

#: A path, or a name such as a spec or a Hub id.
Location = str | os.PathLike[str]


def bundled_dir(folder: str) -> Path:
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


def to_nfc(text: str) -> str:
    """Normalise text to Unicode NFC. File names on macOS store accents decomposed.

    >>> to_nfc("cafe\\u0301") == "caf\\u00e9"
    True
    """
    if text.isascii():
        return text
    # In chunks, since the time is quadratic in the length of a run of accents.
    pieces = (text[at : at + _CHUNK_CHARS] for at in range(0, len(text), _CHUNK_CHARS))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)


def find_path(folder: Path, name: str) -> Path:
    """Return `folder / name`, or else the one file that differs only in case or Unicode form."""
    path = folder / name
    if os.path.lexists(path):
        return path
    found = folder
    for part in Path(name).parts:
        if os.path.lexists(found / part):
            found /= part
        elif len(matches := _listing(found).get(_lookup_key(part), [])) == 1:
            found /= matches[0]
        else:
            return path
    return found


def find_json_file(folder: Path, usual: str) -> Path:
    """Return `folder / usual`, or else that name in another case or with another JSON suffix."""
    if os.path.lexists(folder / usual):
        return folder / usual
    stem, listing = _lookup_key(usual.partition(".")[0]), _listing(folder)
    names = [name for ending in _JSON_ENDINGS for name in listing.get(stem + ending, ())]
    if len(names) > 1:
        raise InputError(f"{folder} has both {names[0]} and {names[1]}.", f"name one {usual}.")
    return folder / (names[0] if names else usual)


def json_stem(name: str) -> str | None:
    """Return a JSON file's name without its suffix, or None if it is not a JSON file.

    >>> json_stem("AVM.JSON.txt"), json_stem("AVM.csv")
    ('AVM', None)
    """
    stem, dot, ending = name.partition(".")
    return stem if dot + ending.lower() in _JSON_ENDINGS else None


def _lookup_key(name: str) -> str:
    return to_nfc(name).lower()


def _listing(folder: Path) -> Mapping[str, list[str]]:
    try:
        return _cached_listing(folder.absolute(), folder.stat().st_mtime_ns)
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=64)
def _cached_listing(folder: Path, mtime: int) -> Mapping[str, list[str]]:
    """Group a folder's names by their normalised form. `mtime` invalidates the cache."""
    names = sorted(path.name for path in folder.iterdir())
    return grouped((_lookup_key(name), name) for name in names)
