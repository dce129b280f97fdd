"""Where the samples of a WAV file lie, even if it is several files or chunks put end to end.

A server that streams speech sends a whole file for each chunk, or one header that counts only the
first chunk. Saved as it came, such a stream plays its first chunk alone in most programs.
"""

import re
import struct
from mmap import mmap
from typing import NamedTuple

from avdialog.media.reading import damaged, truncated

Data = bytes | mmap

# Writers that stream (FFmpeg, SoX, espeak, arecord) leave a size of 0, or one from here up.
_PLACEHOLDER = 0x7FFF0000
# Some writers count the header into the data's size.
_MISCOUNT = 44
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_TAG_CHUNKS = (b"LIST", b"id3 ", b"ID3 ")
# What taggers and transfers append to a file: ID3v2, ID3v1, APE, or a line of text.
_APPENDED = re.compile(rb"ID3[\2-\4]\0|TAG(?:.{125}|\+.{351})\Z|APETAGEX|[\s -~]{0,256}\Z", re.S)
_ZEROS = re.compile(rb"\0*")


class Piece(NamedTuple):
    """One header's `fmt ` chunk, the size that it states, and the byte spans of its samples."""

    form: bytes
    size: int
    spans: list[tuple[int, int]]


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def wav_pieces(data: Data) -> list[Piece]:
    """Locate the samples of a WAV file, as one segment for each header in it.

    A server that streams speech sends a whole file for each chunk, or one header that counts only
    the first chunk. Saved as it came, such a stream plays its first chunk alone in most programs.
    """
    segments: list[Piece] = []
    at = 0
    while at < len(data) or not segments:
        segment, at = _parse_segment(data, at)
        segments.append(segment)
    return segments


def _parse_segment(data: Data, origin: int) -> tuple[Piece, int]:
    """Parse the WAV file that begins at `origin`. Return it and the offset of the next one."""
    form, size, start = _parse_header(data, origin)
    if start + size == len(data):
        return Piece(form, size, [(start, len(data))]), len(data)
    if size >= _PLACEHOLDER or (size == 0 and data[start : start + 4] not in _TAG_CHUNKS):
        stop = _next_file(data, start)
        return Piece(form, size, [(start, stop)]), stop
    if size > (present := len(data) - start) + _MISCOUNT:
        raise truncated(f"it has {present:,} of the {size:,} bytes of sound that its header states")
    # A header may state the length of the whole stream, and others follow it all the same.
    stop = _next_file(data, start)
    end = min(start + size, stop)
    stated_end = origin + 8 + int.from_bytes(data[origin + 4 : origin + 8], "little")
    rest = _after_chunks(data, end, size % 2, min(stated_end, len(data)))
    stop = stop if rest <= stop else _next_file(data, rest)  # a tag may hold a WAV file
    spans = [(start, end)]
    if rest < stop and not _APPENDED.match(data, rest, stop):
        spans.append((rest, stop))
    return Piece(form, size, spans), stop


def _parse_header(data: Data, origin: int) -> tuple[bytes, int, int]:
    """Return the `fmt ` chunk, the stated size of the samples, and their offset."""
    form, long_size, at = b"", None, origin + 12
    while True:
        if at + 8 > len(data):
            raise truncated("it ends before its samples begin")
        name, size = struct.unpack_from("<4sI", data, at)
        at += 8
        if name == b"data":
            break
        if name == b"fmt ":
            form = data[at : at + size]
        elif name == b"ds64":
            long_size = int.from_bytes(data[at + 8 : at + 16], "little")
        elif name == b"\0\0\0\0":
            raise damaged("its header is blank")
        at += size + size % 2
    if len(form) < 16:
        raise damaged("its header gives no sample format")
    return form, size if long_size is None else long_size, at


def _next_file(data: Data, start: int) -> int:
    at = start + 8
    while (at := data.find(b"WAVE", at)) >= 0:
        if is_wav(data[at - 8 : at + 4]):
            return at - 8
        at += 4
    return len(data)


def _after_chunks(data: Data, at: int, pad: int, stated_end: int) -> int:
    """Return the offset past the tags and padding that follow the samples at `at`."""
    while True:
        # A chunk of odd size should be followed by a zero, which some writers leave out.
        start = at + (pad and data[at : at + 1] == b"\0")
        head = data[start : start + 12]
        if is_wav(head):
            return start
        if len(head) < 8 or not _CHUNK_NAME.match(head):
            break
        size = int.from_bytes(head[4:8], "little")
        if start + 8 + size > len(data):
            if head[:4] in _TAG_CHUNKS:
                return len(data)  # cut short, which loses no sound
            break
        at, pad = start + 8 + size, size % 2
    if at < stated_end and (stated_end - at < 8 or _ZEROS.fullmatch(data, at, stated_end)):
        return stated_end
    return start if start == len(data) or _APPENDED.match(data, start) else at
