"""The hashes of an item's media, by which a run knows that a file has been replaced."""

from collections.abc import Mapping
from contextlib import suppress

from avdialog.base.errors import MediaError
from avdialog.data.dataset import CutFile, ItemFiles
from avdialog.media.files import MediaFile
from avdialog.media.hashes import file_hash

#: By input name, a prefix of each file's hash, or None for a file that could not be read.
MediaHashes = Mapping[str, list[str | None]]

#: The suffix on an input's name when its hashes are of the files that it was cut from.
WHOLE_SUFFIX = ".whole"


def media_hashes(files: ItemFiles) -> MediaHashes:
    """Return the hashes of an item's media, by input."""
    return {name: list(map(_short_hash, some)) for name, some in uncut_files(files).items()}


def uncut_files(files: ItemFiles) -> ItemFiles:
    """Replace excerpts with their source files, under another key, as the hashes never match."""
    uncut = {}
    for name, some in files.items():
        if wholes := tuple(file.whole for file in some if isinstance(file, CutFile)):
            uncut[name + WHOLE_SUFFIX] = wholes
        elif some:
            uncut[name] = some
    return uncut


def first_difference(ones: MediaHashes, others: MediaHashes) -> tuple[str, int] | None:
    """Return the input and position of the first file whose known hashes differ."""
    for name, some in ones.items():
        for position, (one, other) in enumerate(zip(some, others.get(name, ()), strict=False)):
            if one and other and one != other:
                return name, position
    return None


def _short_hash(file: MediaFile) -> str | None:
    # The code that reads the file reports the error.
    with suppress(MediaError):
        return file_hash(file.long())[:16]
    return None
