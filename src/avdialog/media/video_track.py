"""Decoding of a video stream: frame timing and verified seeks."""

import dataclasses
import logging
import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise
from statistics import median
from typing import Any, TypeVar

from avdialog.media.container import (
    CORRUPT,
    DISCARD,
    KEY,
    Container,
    HeldPackets,
    Packets,
    check_duration,
    no_decoder_error,
)
from avdialog.media.files import CONVERT_HINT, UnreadableError, damaged_error, truncated_error
from avdialog.media.frame_converter import DISPLAY_MATRIX, check_frame_size

Result = TypeVar("Result")

_log = logging.getLogger(__name__)

NO_FRAME = f"its video stream holds no frame that can be decoded. {CONVERT_HINT}"

# A broadcast is cut mid-packet at its ends and joins, and each pass meets those packets again.
_STRAY_PACKETS = 24
# Reading past fewer packets than this is cheaper than seeking.
_MIN_SEEK_PACKETS = 200
_HELD_BYTES, _HELD_PACKETS = 32 * 1024**2, 10_000
_ASSUMED_FPS = 25.0  # As FFmpeg does for a stream that states none.

#: Keeps rounding from deciding a frame or sample that begins exactly at a cut.
EPSILON = 1e-6
# No codec decodes a frame this many packets after one that is shown later.
_REORDERED = 32
# Seconds before its target at which a seek is tried, since one may land late.
_PREROLLS = (0, 2, 30)
# H.264 unit headers with `nal_ref_idc` 0: a slice, its timing, a delimiter and filler.
_DISPOSABLE_UNITS = (1, 6, 9, 12)


class IndexMismatchError(Exception):
    """The packets do not map one to one onto frames, so every frame has to be decoded."""


@dataclass(frozen=True)
class FrameTimeline:
    """Each frame's start and the last one's end, in seconds on the container's clock."""

    starts: Sequence[float]
    end: float

    @property
    def duration(self) -> float:
        return self.end - self.starts[0]


class VideoTrack:
    """A container's video stream, from which chosen frames are decoded.

    torchcodec's `VideoDecoder` trusts seeks, and on MPEG-TS that silently gives the wrong frame.
    Here a frame counts only if it comes out of the decoder with the requested timestamp.

    The methods that trust packets raise `IndexMismatchError`, so call them through `read`.
    """

    def __init__(self, container: Container) -> None:
        track = container.video
        if track is None:
            raise UnreadableError("it has no video stream. Give it as audio, or give a video.")
        check_frame_size(track.width or 0, track.height or 0)
        self.container = container
        self._track = track
        self._tick = float(track.time_base)
        self._frame_seconds = 1 / (track.average_fps_from_header or _ASSUMED_FPS)
        self._failures = 0
        self.pixel_aspect = container.pixel_aspect()
        self._unused: Packets | None = None
        self._parameters: Any = None
        #: All its packets, once a short video has been read through.
        self._held: list[Any] | None = None
        #: The timestamps of the keyframes among the packets that have been listed.
        self._keys: set[int] = set()
        self._decoded: FrameTimeline | None = None

    @property
    def parameters(self) -> Any:
        """The codec's parameters."""
        if self._parameters is None:
            self._unused = self._packets()
        return self._parameters

    @property
    def origin(self) -> float:
        """The first frame's time. A recording that begins mid-GOP has earlier packets."""
        facts = self.container.facts
        if facts.origin is None:
            facts.origin = next((start for start, _ in self.every_frame()), None)
        if facts.origin is None:
            raise UnreadableError(NO_FRAME)
        return facts.origin

    @property
    def is_indexed_rightly(self) -> bool:
        """Whether the packets' timestamps have so far proved to be those of the frames."""
        return self._decoded is None

    def read(self, work: Callable[[], Result]) -> Result:
        """Do `work` on this track. If packets mislead it, do it again on decoded frames."""
        try:
            return work()
        except IndexMismatchError:
            self._decoded = self._decoded_timeline()
            return work()

    def shifts(self) -> list[float]:
        """Return the seconds added to the clock at each of its restarts."""
        if not self.container.is_broadcast:
            return []
        self._unused, packets = None, Packets(self.container, self._track)
        for _ in packets:
            pass
        return packets.shifts

    def timeline(self) -> FrameTimeline:
        """Time every frame, by its packet's timestamp."""
        if self._decoded:
            return self._decoded
        self._hold_packets()
        origin, keys, seen = self.origin, [], set[int]()
        durations: dict[int, int] = {}
        for packet in self._packets():
            pts, flags = self._timed(packet, seen)
            seen.add(pts)
            if flags & KEY:
                keys.append(pts)
            if not flags & DISCARD and (pts + 0.5) * self._tick >= origin:
                durations[pts] = packet.duration
        if not durations or not keys or keys != sorted(keys):
            raise IndexMismatchError
        self._keys.update(keys)
        starts = [pts * self._tick for pts in sorted(durations)]
        return self._timeline(starts, durations[max(durations)] * self._tick, len(seen))

    def end(self) -> float:
        """Return the time at which the picture ends, from its last packets alone."""
        if self._decoded:
            return self._decoded.end
        stated_end = self.container.stated_end(self._track)
        end = _last_frame_end(*self._list_frames(math.inf, math.inf, near=stated_end))
        if self.container.layout == "mp4" and end < stated_end - 0.5:
            return self.timeline().end  # which tells a held last frame from a cut file
        return end

    def starts_in(self, start: float, end: float) -> Sequence[float]:
        """Time the frame on screen at `start`, and the others that begin before `end`."""
        starts = self._decoded.starts if self._decoded else self._list_frames(start, end)[0]
        first = bisect_right(starts, start + EPSILON) - 1
        if first < 0:
            raise IndexMismatchError
        return starts[first : max(first + 1, bisect_left(starts, end - EPSILON))]

    def frames_at(self, starts: Sequence[float]) -> Iterator[Any]:
        """Yield the frames that begin at these ascending times of `timeline` or `starts_in`."""
        if self._decoded:
            timed, waiting = self.every_frame(), deque(starts)
        else:
            waiting = deque(round(start / self._tick) for start in starts)
            timed = ((frame.pts, frame) for frame in self._decode_for(list(waiting)))
        for time, frame in timed:
            if time is None or time > waiting[0]:
                break
            if time == waiting[0]:
                yield frame
                waiting.popleft()
                if not waiting:
                    return
        raise IndexMismatchError

    def every_frame(self) -> Iterator[tuple[float, Any]]:
        """Yield each frame with its time. One with no usable timestamp follows the one before."""
        previous: float | None = None
        for frame in self._decode_all():
            start = frame.pts_seconds
            if previous is None:
                start = 0.0 if math.isnan(start) else start
            elif not start > previous:
                start = previous + (frame.duration_seconds or self._frame_seconds)
            previous = start
            yield start, frame

    def _decoded_timeline(self) -> FrameTimeline:
        starts, last = [], 0.0
        for start, frame in self.every_frame():
            starts.append(start)
            last = frame.duration_seconds
        return self._timeline(starts, last, len(starts))

    def _decode_all(self) -> Iterator[Any]:
        packets: Iterator[Any] = self._packets()
        if self.container.layout != "mp4":
            packets = dropwhile(lambda packet: not packet.flags & KEY, packets)
        decoder = self._decoder()
        for packet in packets:
            yield from self._decode(decoder, packet)
        yield from decoder.drain()

    def _decode_for(self, wanted: Sequence[Any]) -> Iterator[Any]:
        """Decode the packets with these ascending timestamps, and only what they depend on."""
        keys = sorted(self._keys)
        if not keys or wanted[0] < keys[0]:
            yield from self._decode_all()
            return
        packets, decoder, needed = self._packets(), self._decoder(), set(wanted)
        last_key = reached = -math.inf
        for pts in wanted:
            key = keys[bisect_right(keys, pts) - 1]
            if key > last_key and not _is_next(packets, key):
                packets = self._skip_to(key, packets)
                decoder.reset()
            # Not by draining, which loses frames that follow the keyframe of an open GOP.
            while reached < pts:
                if (packet := next(packets, None)) is None:
                    yield from decoder.drain()
                    return
                if packet.pts in self._keys:
                    last_key = max(last_key, packet.pts)
                if packet.pts in needed or not self._is_disposable(packet):
                    for frame in self._decode(decoder, packet):
                        yield frame
                        reached = frame.pts

    def _is_disposable(self, packet: Any) -> bool:
        """Return whether a packet is an H.264 frame to which no other refers, as most B-frames."""
        header = self.parameters.extradata or b""
        # Version 1 of the header says that each unit begins with its length, as in MP4.
        if self.parameters.codec != "h264" or len(header) < 5 or header[0] != 1:
            return False
        data, width, at = packet.data.numpy().data, (header[4] & 3) + 1, 0
        while at + width < len(data) and data[at + width] in _DISPOSABLE_UNITS:
            at += width + int.from_bytes(data[at : at + width], "big")
        return at == len(data)

    def _skip_to(self, key: int, packets: Packets) -> Packets:
        """Return the packets from the keyframe with this timestamp on."""
        now = getattr(packets.peek(), "pts", None)
        if now is None or (key - now) * self._tick > _MIN_SEEK_PACKETS * self._frame_seconds:
            packets = self._packets_from(key * self._tick, packets)
        while not _is_next(packets, key):
            if next(packets, None) is None:
                raise IndexMismatchError
        return packets

    def _list_frames(
        self, start: float, end: float, near: float | None = None
    ) -> tuple[list[float], float]:
        """Time the frames from the last keyframe at or before `start` to a little past `end`.

        Also return the stated duration of the last.
        """
        origin, key, past, keys = self.origin, None, 0, []
        durations: dict[int, int] = {}
        for packet in self._packets_from(start if near is None else near, self._packets()):
            pts, flags = self._timed(packet, durations)
            time = pts * self._tick
            if flags & KEY and not (flags & DISCARD and durations):
                keys.append(pts)
                if time <= start + EPSILON:
                    key, durations = pts, {}
            if not flags & DISCARD and time >= origin - EPSILON and (key is None or pts >= key):
                durations[pts] = packet.duration
            past += time >= end
            if past > _REORDERED:
                break
        if not durations or keys != sorted(set(keys)):
            raise IndexMismatchError
        self._keys.update(keys)
        starts = [pts * self._tick for pts in sorted(durations)]
        return starts, durations[max(durations)] * self._tick

    def _timed(self, packet: Any, seen: Collection[int]) -> tuple[int, int]:
        """Return a packet's timestamp, which must be new, and its flags."""
        pts, flags = packet.pts, packet.flags
        if flags & CORRUPT and not self.container.is_broadcast:
            raise truncated_error("a packet of its picture is incomplete")
        if pts is None or pts in seen:
            raise IndexMismatchError
        return pts, flags

    def _packets_from(self, time: float, packets: Packets) -> Packets:
        """Move `packets` to a keyframe at or before `time`, or else leave it or start again."""
        if not self.container.is_indexed or self._held or time <= self.origin:
            return packets
        for preroll in _PREROLLS:
            if time - preroll <= self.origin:
                break
            try:
                packets.seek(time - preroll)
            except RuntimeError:
                break
            if (first := packets.peek()) is not None:
                in_time = first.pts is not None and first.pts * self._tick <= time + EPSILON
                if in_time and first.flags & KEY:
                    return packets
        return self._packets()

    def _timeline(self, starts: list[float], last: float, count: int) -> FrameTimeline:
        end = _last_frame_end(starts, last)
        stated = self._track.duration_seconds_from_header
        listed = self._track.num_frames_from_header
        if self.container.layout == "mp4" and stated and listed:
            stated_end = (self._track.begin_stream_seconds_from_header or 0) + stated
            if end - starts[0] < stated - 0.5 and count < listed:
                raise truncated_error(
                    f"it has {count:,} of the {listed:,} frames that its header lists"
                )
            if end < stated_end - 0.5 and count == listed:
                end = stated_end  # A screen recording holds its last frame.
        check_duration(end - starts[0])
        return FrameTimeline(starts, end)

    def _packets(self) -> Packets:
        packets, self._unused = self._unused, None
        if self._held is not None:
            return HeldPackets(self.container, self._held)
        packets = packets or Packets(self.container, self._track)
        self._parameters = packets.parameters
        return packets

    def _hold_packets(self) -> None:
        """Keep a short video's packets, since each new demuxer begins by decoding a frame."""
        if self._held is None and self.container.size <= _HELD_BYTES:
            packets = list(islice(self._packets(), _HELD_PACKETS))
            self._held = packets if len(packets) < _HELD_PACKETS else None

    def _decoder(self) -> Any:
        from torchcodec.decoders import VideoPacketDecoder

        # `FrameConverter` applies the matrix, because torchcodec takes a mirror for a rotation.
        side_data = dict(self.parameters.coded_side_data or {})
        side_data.pop(DISPLAY_MATRIX, None)
        parameters = dataclasses.replace(self.parameters, coded_side_data=side_data or None)
        try:
            return VideoPacketDecoder(parameters, "cpu")
        except RuntimeError as error:
            raise no_decoder_error(self._track) from error

    def _decode(self, decoder: Any, packet: Any) -> list[Any]:
        try:
            frames: list[Any] = decoder.decode(packet)
        except RuntimeError as error:
            self._failures += 1
            if not self.container.is_broadcast or self._failures > _STRAY_PACKETS:
                raise damaged_error("part of its picture cannot be decoded") from error
            if self._failures == 1:
                _log.warning("%s: skipped an unreadable video packet.", self.container.name)
            return []
        if frames and packet.flags & KEY:
            check_frame_size(frames[-1].width, frames[-1].height)
        return frames


def _is_next(packets: Packets, pts: int) -> bool:
    return getattr(packets.peek(), "pts", None) == pts


def _last_frame_end(starts: Sequence[float], last: float) -> float:
    """Return the time at which the last frame ends, given its stated duration `last`."""
    if last <= 0.002:  # Browsers state no duration, and FFmpeg then guesses a millisecond.
        gaps = [b - a for a, b in pairwise(starts)]
        last = median(gaps) if gaps else 1 / _ASSUMED_FPS
    return starts[-1] + last
