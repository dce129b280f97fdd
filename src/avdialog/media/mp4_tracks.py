"""Copying the tracks of MP4 files into a new one, with no decoding."""

import os
import struct
from collections.abc import Sequence
from io import BytesIO
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from avdialog.media.container import ContainerPart, box_header
from avdialog.media.files import UnreadableError, damaged_error

#: The file is held in memory while it is made.
MAX_BYTES = 256 * 1024**2
SAMPLE_TABLES = (b"mdia", b"minf", b"stbl")
_FILE_TYPE = struct.pack(">I4s4sI12s", 28, b"ftyp", b"isom", 512, b"isomiso2mp41")


def with_tracks(stream: BinaryIO, kept: Sequence[int]) -> bytes | None:
    """Return the MP4 with only these tracks, or None if its layout is too complex to copy."""
    file = whole_file(stream)
    tracks = list(file.find(b"moov", b"trak"))
    brand = next((part.read()[:4] for part in file.find(b"ftyp")), b"qt  ")
    # QuickTime describes sound in its own way, and a fragmented file has no tables.
    if (brand == b"qt  " and len(kept) > 1) or any(file.find(b"moov", b"mvex")):
        return None
    for index, codec in zip(kept, (b"avc1", b"mp4a"), strict=False):
        if index >= len(tracks) or not is_simple_track(tracks[index], codec):
            return None
    if len(kept) == len(tracks) and brand != b"qt  ":
        return _read_content(file)
    return _copy_tracks(_read_content(_movie_header(file)), [tracks[index] for index in kept])


def join_tracks(picture: bytes, sound: bytes) -> bytes:
    """Join an MP4 of one video track and an MP4 of one audio track."""
    video, audio = (whole_file(BytesIO(data)) for data in (picture, sound))
    # The sound's clock is FFmpeg's, in milliseconds, on which any length fits its field.
    scales = [_field(_movie_header(file), 12, 20, wide=False).value for file in (video, audio)]
    lengths = []
    for number, (file, scale) in enumerate(zip((video, audio), scales, strict=True), 1):
        header = next(file.find(b"moov", b"trak", b"tkhd"))
        _field(header, 12, 20, wide=False).write(number)
        edits = [_field(each, 8, 8) for each in file.find(b"moov", b"trak", b"edts", b"elst")]
        for length in (_field(header, 20, 28), *edits):
            lengths.append(-(-length.value * scales[1] // scale))
            length.write(lengths[-1])
    movie = _movie_header(audio)
    _field(movie, 16, 24).write(max(lengths))
    _field(movie, 96, 108, wide=False).write(3)  # the next track's number
    tracks = [next(file.find(b"moov", b"trak")) for file in (video, audio)]
    return _copy_tracks(_read_content(movie), tracks)


def whole_file(stream: BinaryIO) -> ContainerPart:
    """Return an MP4 file as the part that holds all its boxes."""
    return ContainerPart(stream, box_header, 0, stream.seek(0, os.SEEK_END))


class _Field(NamedTuple):
    """An unsigned number in a box."""

    stream: BinaryIO
    start: int
    width: int

    @property
    def value(self) -> int:
        self.stream.seek(self.start)
        return int.from_bytes(self.stream.read(self.width), "big")

    def write(self, value: int) -> None:
        self.stream.seek(self.start)
        self.stream.write(min(value, 256**self.width - 1).to_bytes(self.width, "big"))


def _field(box: ContainerPart, offset: int, offset_in_v1: int, *, wide: bool = True) -> _Field:
    """Find a field of a box. In a box of version 1, those that are `wide` have 64 bits."""
    if box.read()[0] == 1:
        return _Field(box.stream, box.start + offset_in_v1, 8 if wide else 4)
    return _Field(box.stream, box.start + offset, 4)


def _movie_header(file: ContainerPart) -> ContainerPart:
    return next(file.find(b"moov", b"mvhd"))


def is_simple_track(track: ContainerPart, codec: bytes) -> bool:
    """Return whether a track uses only `codec`, has its data in this file and is not spliced."""
    formats = [table.read()[4:16] for table in track.find(*SAMPLE_TABLES, b"stsd")]
    sources = track.find(b"mdia", b"minf", b"dinf", b"dref")
    return (
        [(each[:4], each[8:]) for each in formats] == [(b"\0\0\0\1", codec)]
        and all(entry.read()[3] & 1 for each in sources for entry in each.find(None, skip=8))
        and any(track.find(*SAMPLE_TABLES, b"stsz"))
        and all(edits.read()[4:8] == b"\0\0\0\1" for edits in track.find(b"edts", b"elst"))
    )


def _copy_tracks(movie_header: bytes, tracks: Sequence[ContainerPart]) -> bytes:
    """Build an MP4 of these tracks' chunks, in their original order and after the index."""
    header = _box(b"mvhd", movie_header)
    tables = [_chunks(track) for track in tracks]
    starts, sizes = (np.concatenate(column) for column in zip(*tables, strict=True))
    owners = np.repeat(np.arange(len(tracks)), [len(table[0]) for table in tables])
    ends = np.array([whole_file(track.stream).end for track in tracks])
    if (starts < 0).any() or (starts + sizes > ends[owners]).any():
        raise damaged_error("its index points outside it")
    check_mp4_size(int(sizes.sum()))
    order = np.argsort(starts, kind="stable")
    places = np.empty_like(starts)
    places[order] = np.cumsum(sizes[order]) - sizes[order]
    shares = np.split(places, np.cumsum([len(table[0]) for table in tables])[:-1])

    def front(at: int) -> bytes:
        moved = (
            _relocate_track(track, at + share) for track, share in zip(tracks, shares, strict=True)
        )
        index = _box(b"moov", header + b"".join(moved))
        return _FILE_TYPE + index + struct.pack(">I4s", 8 + int(sizes.sum()), b"mdat")

    output = BytesIO()
    output.write(front(len(front(0))))
    for chunk in order:
        stream = tracks[owners[chunk]].stream
        stream.seek(starts[chunk])
        output.write(stream.read(sizes[chunk]))
    return output.getvalue()


def _chunks(track: ContainerPart) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the offset and size of each of a track's chunks, by ISO 14496-12, 8.7."""
    name, offsets = _offsets(track)
    starts = _read_table(offsets, ">u8" if name == b"co64" else ">u4", 1)[:, 0]
    runs = _read_table(next(track.find(*SAMPLE_TABLES, b"stsc")), ">u4", 3)
    counts = runs[np.searchsorted(runs[:, 0], np.arange(len(starts)) + 1, "right") - 1, 1]
    table = _read_content(next(track.find(*SAMPLE_TABLES, b"stsz")))
    sample_size, total = struct.unpack_from(">II", table, 4)
    if sample_size:
        return starts, counts * sample_size
    ends = np.cumsum([0, *np.frombuffer(table, ">u4", total, 12).tolist()])
    return starts, np.diff(ends[np.minimum(np.cumsum(counts), total)], prepend=0)


def _offsets(track: ContainerPart) -> tuple[bytes, ContainerPart]:
    return next((n, part) for n in (b"stco", b"co64") for part in track.find(*SAMPLE_TABLES, n))


def _relocate_track(track: ContainerPart, starts: NDArray[np.int64]) -> bytes:
    """Return a track's box with new chunk offsets, and without its links to other tracks."""
    content = bytearray(_read_content(track))
    name, offsets = _offsets(track)
    table = starts.astype(">u8" if name == b"co64" else ">u4").tobytes()
    at = offsets.start + 8 - track.start
    content[at : at + len(table)] = table
    for links in track.find(b"tref"):
        content[links.start - 4 - track.start : links.start - track.start] = b"free"
    return _box(b"trak", bytes(content))


def _read_table(table: ContainerPart, kind: str, columns: int) -> NDArray[np.int64]:
    content = _read_content(table)
    count = int.from_bytes(content[4:8], "big") * columns
    return np.frombuffer(content, kind, count, 8).astype(np.int64).reshape(-1, columns)


def _read_content(part: ContainerPart) -> bytes:
    check_mp4_size(part.end - part.start)
    part.stream.seek(part.start)
    return part.stream.read(part.end - part.start)


def _box(name: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), name) + content


def check_mp4_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableError(
            f"at {size:,} bytes it is past the limit of {MAX_BYTES:,} for a video sent as a file. "
            "Set max_side, or send it as frames."
        )
