"""Finding a file whose name another system, or a person, has spelt a little differently."""

import os
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from avdialog.base.errors import InputError

_PIECE = 1024
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson", ".json.txt", ".jsonl.txt")


def composed(text: str) -> str:
    """With each accent joined to its letter, which a Mac's file names keep apart.

    >>> composed("cafe\\u0301") == "caf\\u00e9"
    True
    """
    if text.isascii():
        return text
    # In pieces, since the time grows with the square of a run of accents.
    pieces = (text[at : at + _PIECE] for at in range(0, len(text), _PIECE))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)


def on_disk(folder: Path, name: str) -> Path:
    """`folder / name` or, failing that, the one file that a Mac would open by that name."""
    path = folder / name
    if os.path.lexists(path):
        return path
    found = folder
    for part in Path(name).parts:
        if os.path.lexists(found / part):
            found /= part
        elif len(alike := _listing(found).get(_folded(part), [])) == 1:
            found /= alike[0]
        else:
            return path
    return found


def json_file(folder: Path, usual: str) -> Path:
    """`folder / usual` or, failing that, its namesake in another case or with another ending."""
    if os.path.lexists(folder / usual):
        return folder / usual
    stem, listing = _folded(usual.partition(".")[0]), _listing(folder)
    found = [name for ending in _JSON_ENDINGS for name in listing.get(stem + ending, ())]
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0]} and {found[1]}.", f"name one {usual}.")
    return folder / (found[0] if found else usual)


def json_stem(name: str) -> str | None:
    """A JSON file's name without its ending.

    >>> json_stem("AVM.JSON.txt"), json_stem("AVM.csv")
    ('AVM', None)
    """
    stem, dot, ending = name.partition(".")
    return stem if dot + ending.lower() in _JSON_ENDINGS else None


def _folded(name: str) -> str:
    return composed(name).lower()


def _listing(folder: Path) -> Mapping[str, list[str]]:
    try:
        return _names(folder.absolute(), folder.stat().st_mtime_ns)
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=64)
def _names(folder: Path, changed: int) -> Mapping[str, list[str]]:
    """Kept until the folder changes, so that a folder of such names is listed once."""
    names: dict[str, list[str]] = {}
    for name in sorted(path.name for path in folder.iterdir()):
        names.setdefault(_folded(name), []).append(name)
    return names
