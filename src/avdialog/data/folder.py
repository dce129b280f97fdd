"""Media that a benchmark's own layout keeps as files in a folder."""

import os
import posixpath
from pathlib import Path

from avdialog.base.errors import MediaError
from avdialog.data.dataset import Files, Schema
from avdialog.data.items import Item
from avdialog.media.files import MediaFile

ALLOW_OUTSIDE = "AVDIALOG_ALLOW_OUTSIDE_MEDIA"


def media_name(folder: str, written: str) -> str:
    """A path written inside `folder`, as one spelling relative to the dataset's root.

    >>> media_name("a/b", ".\\\\input\\\\x.wav")
    'a/b/input/x.wav'
    """
    written = written.replace("\\", "/")
    if written[1:3] == ":/":
        return written
    return posixpath.normpath(posixpath.join(folder, written))


def files_in(root: Path, schema: Schema, item: Item) -> Files:
    return {
        column.name: tuple(file_in(root, name) for name in column.names(item))
        for column in schema.media
    }


def file_in(root: Path, name: str) -> MediaFile:
    # A downloaded dataset must not be able to send the user's other files to a server.
    outside = name.startswith(("/", "../")) or name[1:3] == ":/"
    if outside and os.environ.get(ALLOW_OUTSIDE) != "1":
        raise MediaError(
            f"{name}: lies outside the dataset's folder. Move it in, or set {ALLOW_OUTSIDE}=1."
        )
    return MediaFile(name, root / name)
