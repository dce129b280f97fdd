"""Opening a media file, so that whatever then goes wrong becomes a `MediaError`."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from avdialog.base.errors import InputError, MediaError, UnavailableError, first_line
from avdialog.media.files import MAX_FILE_BYTES, MediaFile

COPY_AGAIN = "Copy or download it again."
CONVERT = "Replace it, or convert it to a common format."

_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat|\[playlist\]|v=0\s|<MPD)")
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|svg)", re.IGNORECASE)


class Unreadable(Exception):
    """A decoding problem and its fix. `open_media` adds the file's name to the message."""


def truncated(evidence: str) -> Unreadable:
    """Return the error for a file that is cut short."""
    return Unreadable(f"the file is cut short ({evidence}). {COPY_AGAIN}")


def damaged(evidence: str) -> Unreadable:
    """Return the error for a corrupt file."""
    return Unreadable(f"the file is damaged ({evidence}). {COPY_AGAIN}")


@contextmanager
def opened(file: MediaFile) -> Iterator[BinaryIO]:
    """Open a media file as a seekable stream. Decoding errors in the block become `MediaError`."""
    try:
        with _open_stream(file) as stream:
            _refuse_stand_ins(stream.read(256))
            stream.seek(0)
            yield stream
    except MediaError:
        raise
    except UnavailableError as error:
        raise UnavailableError(f"{file.name}: {error.problem}", error.fix) from error
    except InputError:
        raise
    except Unreadable as error:
        raise MediaError(f"{file.name}: {error}") from error
    except Exception as error:  # Decoders meet bad bytes with nearly every exception type.
        raise MediaError(
            f"{file.name}: cannot be decoded ({first_line(error)}). {CONVERT}"
        ) from error


def _open_stream(file: MediaFile) -> BinaryIO:
    stream = file.open()
    if isinstance(stream, io.BytesIO) and (size := len(stream.getvalue())) > MAX_FILE_BYTES:
        raise Unreadable(f"{size:,} bytes is past the limit of 2 GiB. Trim it.")
    return stream


def _refuse_stand_ins(head: bytes) -> None:
    """Raise for an empty file, a Git LFS pointer, a playlist or a web page."""
    if not head:
        raise Unreadable(f"the file is empty. {COPY_AGAIN}")
    if head.startswith(b"version https://git-lfs"):
        raise Unreadable("this is a Git LFS pointer, not the media. Run `git lfs pull`.")
    if _PLAYLIST.match(head):
        raise Unreadable("this is a playlist, which names other files. Give the media itself.")
    if _MARKUP.match(head):
        raise Unreadable(
            "this is a web page, SVG or other XML. Download the media itself, or convert it."
        )
