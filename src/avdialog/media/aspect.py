"""The pixel shape that an MP4 or Matroska header states.

Players prefer it to the codec's own, which is the only one that torchcodec reports.
"""

import os
import struct
from itertools import islice
from typing import BinaryIO

from avdialog.media.layout import Layout
from avdialog.media.parts import SEGMENT, Part, box_header, element_header

_TRACKS, _TRACK, _VIDEO = b"\x16\x54\xae\x6b", b"\xae", b"\xe0"
# PixelWidth, PixelHeight, DisplayWidth and DisplayHeight.
_SIZES = (b"\xb0", b"\xba", b"\x54\xb0", b"\x54\xba")
# The fixed fields of a visual sample entry, which come before its boxes.
_ENTRY_FIELDS = 78


def stated_aspect(stream: BinaryIO, layout: Layout, index: int) -> float | None:
    """Return the pixel aspect ratio that an MP4 or Matroska header gives track `index`, if any.

    Players prefer it to the codec's own, which is the only one that torchcodec reports.
    """
    size = stream.seek(0, os.SEEK_END)
    if layout == "mp4":
        tracks, aspect = Part(stream, box_header, 0, size).find(b"moov", b"trak"), _mp4_aspect
    elif layout == "matroska":
        tracks = Part(stream, element_header, 0, size).find(SEGMENT, _TRACKS, _TRACK)
        aspect = _matroska_aspect
    else:
        return None
    track = next(islice(tracks, index, None), None)
    return None if track is None else aspect(track)


def _mp4_aspect(track: Part) -> float | None:
    for table in track.find(b"mdia", b"minf", b"stbl", b"stsd"):
        for entry in table.find(None, skip=8):
            for spacing in entry.find(b"pasp", skip=_ENTRY_FIELDS):
                across, down = struct.unpack_from(">II", spacing.read())
                return across / down if across and down else None
    return None


def _matroska_aspect(track: Part) -> float | None:
    width, height, shown_width, shown_height = (
        next((int.from_bytes(part.read(), "big") for part in track.find(_VIDEO, name)), 0)
        for name in _SIZES
    )
    if not (width and height and (shown_width or shown_height)):
        return None
    return (shown_width or width) * height / ((shown_height or height) * width)
