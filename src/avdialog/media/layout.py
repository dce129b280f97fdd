"""What a container's own bytes say: its kind, and whether it is all there.

FFmpeg takes the end of a cut file for the end of the recording, so that is checked here.
"""

import os
from typing import BinaryIO, Literal

from avdialog.media.parts import MAX_PARTS, SEGMENT, Part, box_header, element_header
from avdialog.media.reading import Unreadable, damaged, truncated

# "counted" is FLAC, or an MP3 whose first frame counts the rest: its stated length is exact.
Layout = Literal["mp4", "matroska", "counted", "other"]

_MP4_OPENERS = (b"ftyp", b"styp", b"moov", b"mdat", b"free", b"wide", b"skip")


def inspect(stream: BinaryIO) -> Layout:
    """Return a container's format, and raise if the file is shorter than its headers state.

    The check is ours because FFmpeg takes the end of a cut file for the end of the recording.
    """
    size = stream.seek(0, os.SEEK_END)
    head = _read_at(stream, 0, 16)
    if head[4:8] in _MP4_OPENERS:
        _check_mp4(stream, size)
        return "mp4"
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        _check_matroska(stream, size)
        return "matroska"
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        _check_form(int.from_bytes(head[4:8], "little"), size)
    elif head.startswith(b"FORM"):
        _check_form(int.from_bytes(head[4:8], "big"), size)
    elif head.startswith(b"OggS"):
        _check_ogg(stream, size)
    elif head.startswith(b"FLV\x01"):
        _check_flv(stream, size)
    elif _is_counted(stream, head):
        return "counted"
    return "other"


def _read_at(stream: BinaryIO, at: int, count: int) -> bytes:
    stream.seek(at)
    return stream.read(count)


def _too_short_error(size: int, needed: int) -> Unreadable:
    return truncated(f"it has {size:,} bytes, and its header needs {needed:,}")


def _check_mp4(stream: BinaryIO, size: int) -> None:
    at, last, indexed = 0, b"", False
    for _ in range(MAX_PARTS):
        if (header := box_header(_read_at(stream, at, 16))) is None:
            break
        last, width, length = header
        at = size if length is None else at + width + length
        # Phones append trailers that are not boxes, so only boxes that matter can be short.
        if at > size and last in (b"moov", b"moof", b"mdat"):
            raise _too_short_error(size, at)
        indexed |= last in (b"moov", b"meta")
        if at >= size:
            break
    if not indexed:
        raise truncated("it has no index, as when a recording or copy is interrupted")
    if last == b"moof":
        raise truncated("its last fragment has no data")
    # FFmpeg would index every sample that is claimed, for minutes and beyond our deadline.
    runs = Part(stream, box_header, 0, size).find(b"moof", b"traf", b"trun")
    if sum(int.from_bytes(run.read()[4:8], "big") for run in runs) > size:
        raise damaged("its fragments list more samples than it has bytes")


def _check_matroska(stream: BinaryIO, size: int) -> None:
    at, end = 0, size
    for _ in range(MAX_PARTS):
        if end - at < 12:
            return
        if (header := element_header(_read_at(stream, at, 12))) is None:
            raise damaged(f"its structure breaks at byte {at:,}")
        name, width, length = header
        at += width
        if length is None:
            if name != SEGMENT:
                return  # A live recording promises no length, and may stop anywhere.
        elif at + length > size:
            raise _too_short_error(size, at + length)
        elif name == SEGMENT:
            end = at + length
        else:
            at += length


def _check_form(length: int, size: int) -> None:
    # A writer that cannot seek back leaves a huge placeholder.
    if size < length < 0x7F000000:
        raise _too_short_error(size, length + 8)


def _check_ogg(stream: BinaryIO, size: int) -> None:
    tail = _read_at(stream, max(0, size - 65_536), 65_536)
    start = tail.rfind(b"OggS\0")
    if start < 0:
        return
    page = tail[start:]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        raise truncated("its last page is incomplete")


def _check_flv(stream: BinaryIO, size: int) -> None:
    # Every tag is followed by its own length.
    length = int.from_bytes(_read_at(stream, size - 4, 4), "big")
    start = size - 4 - length
    if start < 0 or int.from_bytes(_read_at(stream, start + 1, 3), "big") + 11 != length:
        raise truncated("its last packet is incomplete")


def _is_counted(stream: BinaryIO, head: bytes) -> bool:
    """Return whether the file is FLAC, or an MP3 whose header counts its frames."""
    start = 0
    if head.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(head[6:10]))
    first = _read_at(stream, start, 48)
    if first.startswith(b"\xff"):
        return any(mark in first for mark in (b"Xing", b"Info", b"VBRI"))
    return first.startswith(b"fLaC")
