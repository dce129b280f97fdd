"""Containers: header parsing, truncation checks and demuxing.

The checks are ours because FFmpeg takes the end of a cut file for the end of the recording.
"""

import os
import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any, BinaryIO, Literal, TypeVar

from avdialog.media import files
from avdialog.media.decoder import check_decoder
from avdialog.media.files import (
    CONVERT_HINT,
    MediaFile,
    UnreadableError,
    damaged_error,
    open_media,
    truncated_error,
)
from avdialog.media.wav import merge_wav_segments

# The most children of one parent. It bounds the walk of a file that is nothing but headers.
_MAX_PARTS = 1_000_000
_SEGMENT = b"\x18\x53\x80\x67"

# "counted" is FLAC, or an MP3 whose first frame counts the rest: its stated length is exact.
ContainerFormat = Literal["mp4", "matroska", "counted", "other"]

Decoded = TypeVar("Decoded")

_MP4_OPENERS = (b"ftyp", b"styp", b"moov", b"mdat", b"free", b"wide", b"skip")

_TRACKS, _TRACK, _VIDEO = b"\x16\x54\xae\x6b", b"\xae", b"\xe0"
# PixelWidth, PixelHeight, DisplayWidth and DisplayHeight.
_SIZES = (b"\xb0", b"\xba", b"\x54\xb0", b"\x54\xba")
# The fixed fields of a visual sample entry, which come before its boxes.
_ENTRY_FIELDS = 78

# FFmpeg's AV_PKT_FLAG_* bits.
KEY, CORRUPT, DISCARD = 1, 2, 4

_MPEG_TICK = Fraction(1, 90_000)
# A longer leap of an MPEG clock is a join between recordings, not a pause.
_LONGEST_PAUSE = 60
_STILL_CODECS = ("mjpeg", "png", "bmp", "gif", "webp", "tiff")


@dataclass
class ContainerFacts:
    """What costs a decoded frame to find out, and is needed for both picture and sound."""

    header: Any = None
    #: The first frame's time.
    origin: float | None = None


@lru_cache(maxsize=512)
def _facts_of(content_hash: str) -> ContainerFacts:
    return ContainerFacts()


class Container:
    """An open audio or video file. `video` and `audio` are its default streams, or None."""

    def __init__(self, name: str, stream: BinaryIO, content_hash: str | None = None) -> None:
        self.name = name
        self.facts = _facts_of(content_hash) if content_hash else ContainerFacts()
        stream = merge_wav_segments(stream)
        self.layout = check_container(stream)
        check_decoder()
        from torchcodec.decoders import get_container_metadata

        self._stream, self.size = stream, stream.seek(0, os.SEEK_END)
        self.renew_deadline()
        try:
            header = self.facts.header = self.facts.header or get_container_metadata(self._rewind())
        except RuntimeError as error:
            raise UnreadableError(
                f"this is not audio or video that FFmpeg can open, or it is damaged. {CONVERT_HINT}"
            ) from error
        videos = [s for s in header.streams if s.media_type == "video" and not _is_cover(s)]
        audios = [s for s in header.streams if s.media_type == "audio"]
        self.video: Any = _pick_stream(videos, header.best_video_stream_index)
        self.audio: Any = _pick_stream(audios, header.best_audio_stream_index)
        self.stream_count = len(header.streams)
        self._duration = header.duration_seconds_from_header
        self.is_indexed = self.layout in ("mp4", "matroska")
        # MPEG streams have no index, may begin or end anywhere, and may restart their clock.
        self.is_broadcast = self.layout == "other" and any(
            s.time_base == _MPEG_TICK for s in videos + audios
        )

    def pixel_aspect(self) -> float:
        """Return the pixel aspect ratio. Call it before demuxing, since it seeks in the file."""
        stated = _stated_aspect(self._stream, self.layout, self.video.stream_index)
        return stated or float(self.video.pixel_aspect_ratio or 1)

    def stated_end(self, track: Any) -> float:
        """Return `track`'s end by the header, or 0. Matroska has one length for all tracks."""
        if not track.duration_seconds_from_header:
            return float(self._duration or 0)
        return float(
            track.duration_seconds_from_header + (track.begin_stream_seconds_from_header or 0)
        )

    def demuxer(self, track: Any) -> Any:
        """Return a demuxer at the start of `track`. It invalidates any earlier demuxer."""
        from torchcodec.decoders import Demuxer

        return Demuxer(self._rewind(), streams=track.stream_index)

    def renew_deadline(self) -> None:
        """Restart the limit on decoding, which counts this thread's CPU time and no waiting."""
        self._thread = threading.get_ident()
        self._deadline = time.thread_time() + files.MAX_DECODE_SECONDS
        # A thread's clock is slow to read, and never runs ahead of this one.
        self._not_before = time.monotonic() + files.MAX_DECODE_SECONDS

    def check_deadline(self) -> None:
        if threading.get_ident() != self._thread:  # whose clock is another
            self.renew_deadline()
        if time.monotonic() > self._not_before and time.thread_time() > self._deadline:
            raise UnreadableError(
                f"decoding passed the limit of {files.MAX_DECODE_SECONDS} s of CPU time. "
                "Trim it, or re-encode it at a lower resolution."
            )

    def untimed(self, decoded: Iterable[Decoded]) -> Iterator[Decoded]:
        """Yield what is decoded. What the caller then does, such as encoding, is not counted."""
        for each in decoded:
            paused_at = time.thread_time()
            yield each
            self._deadline += time.thread_time() - paused_at

    def _rewind(self) -> BinaryIO:
        # Given a stream instead of a path, torchcodec forbids FFmpeg to open anything else.
        self._stream.seek(0)
        return self._stream


class Packets:
    """One pass over a track's packets, on a clock that runs on across MPEG restarts.

    `shifts` lists the seconds added after each restart. Given the picture's shifts as `follow`,
    the sound makes the same ones, and so stays in sync.
    """

    def __init__(self, container: Container, track: Any, follow: Sequence[float] = ()) -> None:
        self._container = container
        self._demuxer = container.demuxer(track)
        self._follow = follow
        self._count = 0
        self._shift = 0
        self._last: int | None = None
        self._peeked: Any = None
        self._step = 0
        self.parameters = self._demuxer.streams[0].codec_parameters
        self.shifts: list[float] = []

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self._peeked is not None:
            packet, self._peeked = self._peeked, None
            return packet
        self._container.check_deadline()
        return self._read()

    def _read(self) -> Any:
        self._count += 1
        if self._count > files.MAX_PACKETS:
            raise UnreadableError(
                f"it is past the limit of {files.MAX_PACKETS:,} packets. Trim it."
            )
        packet = next(self._demuxer)
        return self._shift_packet(packet) if self._container.is_broadcast else packet

    def peek(self) -> Any:
        """Return the next packet without taking it, or None at the end."""
        self._peeked = next(self, None)
        return self._peeked

    def seek(self, seconds: float) -> None:
        self._peeked = None
        self._demuxer.seek(seconds)

    def _shift_packet(self, packet: Any) -> Any:
        if packet.dts is not None:
            self._advance(packet.dts, packet.duration)
        if not self._shift:
            return packet
        return type(packet).from_tensor(
            packet.data,
            pts=None if packet.pts is None else packet.pts + self._shift,
            dts=None if packet.dts is None else packet.dts + self._shift,
            duration=packet.duration,
            flags=packet.flags,
            side_data=packet.side_data,
        )

    def _advance(self, dts: int, duration: int) -> None:
        if self._last is not None:
            step = dts - self._last
            if -0.1 <= step * _MPEG_TICK <= _LONGEST_PAUSE:
                self._step = step
            else:
                self._shift += (duration or self._step) - step
                if len(self.shifts) < len(self._follow):
                    shift = self._follow[len(self.shifts)]
                    if abs(shift - self._shift * _MPEG_TICK) < _LONGEST_PAUSE:
                        self._shift = round(shift / _MPEG_TICK)
                self.shifts.append(float(self._shift * _MPEG_TICK))
        self._last = dts


class HeldPackets(Packets):
    """Another pass over packets that are in memory. It cannot seek."""

    def __init__(self, container: Container, packets: Sequence[Any]) -> None:
        self._container, self._packets, self._peeked = container, iter(packets), None

    def _read(self) -> Any:
        return next(self._packets)


@contextmanager
def open_container(file: MediaFile, content_hash: str | None = None) -> Iterator[Container]:
    """Open a media file as a `Container`. Errors in the block become `MediaError`."""
    with open_media(file) as stream:
        yield Container(file.name, stream, content_hash)


def check_duration(seconds: float) -> None:
    """Raise if a recording is longer than the limit."""
    if seconds > files.MAX_HOURS * 3600:
        raise UnreadableError(
            f"it lasts {seconds / 3600:,.1f} hours, past the limit of {files.MAX_HOURS}. Trim it."
        )


def no_decoder_error(track: Any) -> UnreadableError:
    """Return the error for a stream whose codec FFmpeg cannot decode."""
    return UnreadableError(
        f'FFmpeg cannot decode its {track.media_type} codec "{track.codec}", '
        f"or the stream's header is damaged. {CONVERT_HINT}"
    )


@dataclass(frozen=True)
class ContainerPart:
    """The byte range of the content of an MP4 box or a Matroska element."""

    stream: BinaryIO
    header: Callable[[bytes], tuple[bytes, int, int | None] | None]
    start: int
    end: int

    def read(self) -> bytes:
        """Read the first 128 bytes, which hold every field that we need."""
        self.stream.seek(self.start)
        return self.stream.read(min(self.end - self.start, 128))

    def find(self, *path: bytes | None, skip: int = 0) -> Iterator["ContainerPart"]:
        """Yield the nested parts at this path of names, where None matches any name."""
        at = self.start + skip
        for _ in range(_MAX_PARTS):
            self.stream.seek(at)
            if at >= self.end or (header := self.header(self.stream.read(16))) is None:
                return
            name, width, length = header
            start = at + width
            at = self.end if length is None else min(start + length, self.end)
            if path[0] in (name, None):
                part = ContainerPart(self.stream, self.header, start, max(start, at))
                yield from part.find(*path[1:]) if path[1:] else [part]


def box_header(data: bytes) -> tuple[bytes, int, int | None] | None:
    """Parse an MP4 box's name, header size and content size, which is None for "to the end"."""
    length, width = int.from_bytes(data[:4], "big"), 8
    if length == 1:
        length, width = int.from_bytes(data[8:16], "big"), 16
    if len(data) < width:
        return None
    return data[4:8], width, length - width if length >= width else None


def _element_header(data: bytes) -> tuple[bytes, int, int | None] | None:
    """Parse a Matroska element's name, header size and content size. Return None if invalid."""
    name_width = 9 - data[0].bit_length() if data else 9
    if name_width > 4 or len(data) <= name_width or not data[name_width]:
        return None
    width = 9 - data[name_width].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(data[name_width : name_width + width], "big") & unknown
    return data[:name_width], name_width + width, None if length == unknown else length


def check_container(stream: BinaryIO) -> ContainerFormat:
    """Return a container's format, and raise if the file is shorter than its headers state."""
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


def _too_short_error(size: int, needed: int) -> UnreadableError:
    return truncated_error(f"it has {size:,} bytes, and its header needs {needed:,}")


def _check_mp4(stream: BinaryIO, size: int) -> None:
    at, last, indexed = 0, b"", False
    for _ in range(_MAX_PARTS):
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
        raise truncated_error("it has no index, as when a recording or copy is interrupted")
    if last == b"moof":
        raise truncated_error("its last fragment has no data")
    # FFmpeg would index every sample that is claimed, for minutes and beyond our deadline.
    runs = ContainerPart(stream, box_header, 0, size).find(b"moof", b"traf", b"trun")
    if sum(int.from_bytes(run.read()[4:8], "big") for run in runs) > size:
        raise damaged_error("its fragments list more samples than it has bytes")


def _check_matroska(stream: BinaryIO, size: int) -> None:
    at, end = 0, size
    for _ in range(_MAX_PARTS):
        if end - at < 12:
            return
        if (header := _element_header(_read_at(stream, at, 12))) is None:
            raise damaged_error(f"its structure breaks at byte {at:,}")
        name, width, length = header
        at += width
        if length is None:
            if name != _SEGMENT:
                return  # A live recording promises no length, and may stop anywhere.
        elif at + length > size:
            raise _too_short_error(size, at + length)
        elif name == _SEGMENT:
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
        raise truncated_error("its last page is incomplete")


def _check_flv(stream: BinaryIO, size: int) -> None:
    # Every tag is followed by its own length.
    length = int.from_bytes(_read_at(stream, size - 4, 4), "big")
    start = size - 4 - length
    if start < 0 or int.from_bytes(_read_at(stream, start + 1, 3), "big") + 11 != length:
        raise truncated_error("its last packet is incomplete")


def _is_counted(stream: BinaryIO, head: bytes) -> bool:
    """Return whether the file is FLAC, or an MP3 whose header counts its frames."""
    start = 0
    if head.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(head[6:10]))
    first = _read_at(stream, start, 48)
    if first.startswith(b"\xff"):
        return any(mark in first for mark in (b"Xing", b"Info", b"VBRI"))
    return first.startswith(b"fLaC")


def matroska_tracks(stream: BinaryIO) -> Iterator[ContainerPart]:
    """Yield the header of each track of a Matroska file."""
    whole = ContainerPart(stream, _element_header, 0, stream.seek(0, os.SEEK_END))
    # There is one list of tracks, and the many clusters after it need not be walked.
    for tracks in islice(whole.find(_SEGMENT, _TRACKS), 1):
        yield from tracks.find(_TRACK)


def _stated_aspect(stream: BinaryIO, layout: ContainerFormat, index: int) -> float | None:
    """Return the pixel aspect ratio that an MP4 or Matroska header gives track `index`, if any.

    Players prefer it to the codec's own, which is the only one that torchcodec reports.
    """
    size = stream.seek(0, os.SEEK_END)
    if layout == "mp4":
        tracks = ContainerPart(stream, box_header, 0, size).find(b"moov", b"trak")
        aspect = _mp4_aspect
    elif layout == "matroska":
        tracks = matroska_tracks(stream)
        aspect = _matroska_aspect
    else:
        return None
    track = next(islice(tracks, index, None), None)
    return None if track is None else aspect(track)


def _mp4_aspect(track: ContainerPart) -> float | None:
    for table in track.find(b"mdia", b"minf", b"stbl", b"stsd"):
        for entry in table.find(None, skip=8):
            for spacing in entry.find(b"pasp", skip=_ENTRY_FIELDS):
                across, down = struct.unpack_from(">II", spacing.read())
                return across / down if across and down else None
    return None


def _matroska_aspect(track: ContainerPart) -> float | None:
    width, height, shown_width, shown_height = (
        next((int.from_bytes(part.read(), "big") for part in track.find(_VIDEO, name)), 0)
        for name in _SIZES
    )
    if not (width and height and (shown_width or shown_height)):
        return None
    return (shown_width or width) * height / ((shown_height or height) * width)


def _is_cover(stream: Any) -> bool:
    # torchcodec hides the "attached picture" flag. FFmpeg gives covers no real frame rate.
    return stream.codec in _STILL_CODECS and not 0 < (stream.average_fps_from_header or 0) < 1000


def _pick_stream(streams: Sequence[Any], best: int | None) -> Any:
    return next((s for s in streams if s.stream_index == best), streams[0] if streams else None)
