"""Media that a benchmark's own layout keeps as files in a folder."""

import os
import posixpath
import re
from pathlib import Path

from avdialog.base.errors import InputError, MediaError
from avdialog.base.names import composed, on_disk
from avdialog.data.dataset import Files, Schema
from avdialog.data.items import Item
from avdialog.media.files import MediaFile

ALLOW_OUTSIDE = "AVDIALOG_ALLOW_OUTSIDE_MEDIA"
_ESCAPED = re.compile("[\b\f\n\r\t]")


def media_name(folder: str, written: str) -> str:
    """Normalise a path that is relative to `folder` into one relative to the dataset's root.

    >>> media_name("a/b", ".\\\\input\\\\x.wav")
    'a/b/input/x.wav'
    """
    written = composed(written.strip())
    if _ESCAPED.search(written):
        raise InputError(
            f"the path {written[:200]!r} has a control character, as a single backslash makes.",
            "write paths with /.",
        )
    written = written.replace("\\", "/")
    if written[1:3] == ":/":
        return written
    return posixpath.normpath(posixpath.join(folder, written))


def files_in(root: Path, schema: Schema, item: Item) -> Files:
    """Return an item's media files under `root`, by column."""
    return {
        column.name: tuple(file_in(root, name) for name in column.names(item))
        for column in schema.media
    }


def file_in(root: Path, name: str) -> MediaFile:
    """Return the media file `name` under `root`, refusing a path or link that leaves it.

    A downloaded dataset must not be able to send the user's other files to a server.
    """
    if os.environ.get(ALLOW_OUTSIDE) == "1":
        return MediaFile(name, on_disk(root, name))
    inside = name_within(root, name)
    path = None if inside is None else _path_if_inside(root, inside)
    if path is None:
        how = "lies" if inside is None else "a link leads"
        raise MediaError(
            f"{name}: {how} outside the dataset's folder. Move it in, or set {ALLOW_OUTSIDE}=1."
        )
    return MediaFile(name, path)


def file_beside(root: Path, name: str, what: str) -> MediaFile:
    """Resolve a file like `file_in`, but raise `InputError`, for a folder that is no dataset."""
    try:
        return file_in(root, name)
    except MediaError:
        raise InputError(
            f"{name} lies outside the folder of {what}, or is a link that leads out of it.",
            f"move it in, or set {ALLOW_OUTSIDE}=1.",
        ) from None


def name_within(root: Path, name: str) -> str | None:
    """Return `name` relative to `root`, or None if it lies outside."""
    name = posixpath.normpath(name)
    if not name.startswith(("/", "../")) and name[1:3] != ":/":
        return name
    if name[1:3] == ":/" and os.name != "nt":
        return None
    try:
        path = root / name
        return (_real_path(path.parent) / path.name).relative_to(_real_path(root)).as_posix()
    except ValueError:
        return None


def _path_if_inside(root: Path, name: str) -> Path | None:
    path = on_disk(root, name)
    steps = (path, *path.parents[: name.count("/")])
    if not any(map(os.path.islink, steps)):
        return path
    real, home = _real_path(path), _real_path(root)
    return path if any(map(real.is_relative_to, (home, *_hub_blob_dirs(home)))) else None


def _hub_blob_dirs(folder: Path) -> list[Path]:
    """Return the blob folders, per repository and shared, that a Hub snapshot links into."""
    return [
        store / "blobs"
        for above in folder.parents
        if above.name == "snapshots" and "--" in above.parent.name
        for store in (above.parent, above.parent.parent)
    ]


def _real_path(path: Path) -> Path:
    # Path's method raises on a loop of links.
    return Path(os.path.realpath(path))
