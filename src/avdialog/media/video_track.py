"""Finding and decoding chosen frames of a container's picture.

torchcodec's `VideoDecoder` trusts seeks, and on MPEG-TS that silently gives the wrong frame. Here
a frame counts only if it comes out of the decoder with the timestamp that was asked for.
"""

import dataclasses
import logging
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from statistics import median
from typing import Any

from avdialog.media.container import (
    CORRUPT,
    DISCARD,
    KEY,
    Container,
    Packets,
    check_duration,
    no_decoder,
)
from avdialog.media.picture import DISPLAY_MATRIX, check_frame_size
from avdialog.media.reading import CONVERT, Unreadable, damaged, truncated

_log = logging.getLogger(__name__)

# A broadcast is cut mid-packet at its ends and joins, and each pass meets those packets again.
_STRAY_PACKETS = 24
# Reading past fewer packets than this is cheaper than seeking.
_MIN_SEEK_PACKETS = 200
_ASSUMED_FPS = 25.0  # As FFmpeg does for a stream that states none.


class IndexMismatch(Exception):
    """The packets do not map one to one onto frames, so every frame has to be decoded."""


@dataclass(frozen=True)
class Timeline:
    """Each frame's start and the last one's end, in seconds on the container's clock."""

    starts: Sequence[float]
    end: float

    @property
    def duration(self) -> float:
        return self.end - self.starts[0]


def end_of(starts: Sequence[float], last: float) -> float:
    """Return the time at which the last frame ends, given its stated duration `last`."""
    if last <= 0.002:  # Browsers state no duration, and FFmpeg then guesses a millisecond.
        gaps = [b - a for a, b in pairwise(starts)]
        last = median(gaps) if gaps else 1 / _ASSUMED_FPS
    return starts[-1] + last


class VideoTrack:
    """A container's video stream, from which chosen frames are decoded.

    torchcodec's `VideoDecoder` trusts seeks, and on MPEG-TS that silently gives the wrong frame.
    Here a frame counts only if it comes out of the decoder with the requested timestamp.
    """

    def __init__(self, container: Container) -> None:
        track = container.video
        if track is None:
            raise Unreadable("it has no video stream. Give it as audio, or give a video.")
        check_frame_size(track.width or 0, track.height or 0)
        self._container = container
        self._track = track
        self._tick = float(track.time_base)
        self._frame_seconds = 1 / (track.average_fps_from_header or _ASSUMED_FPS)
        self._failures = 0
        self.pixel_aspect = container.pixel_aspect()
        self._unused: Packets | None = Packets(container, track)
        self.parameters = self._unused.parameters
        # Filled by `scan`. A position is a packet's number in decoding order.
        self._positions: dict[int, int] = {}
        self._keys: list[tuple[int, int]] = []
        self._shown: list[int] = []

    def origin(self) -> float:
        """Return the first frame's time. A recording that begins mid-GOP has earlier packets."""
        for start, _ in self.every_frame():
            return start
        raise Unreadable(f"its video stream holds no frame that can be decoded. {CONVERT}")

    def shifts(self) -> list[float]:
        """Return the seconds added to the clock at each of its restarts."""
        if not self._container.is_broadcast:
            return []
        packets = self._packets()
        for _ in packets:
            pass
        return packets.shifts

    def scan(self) -> Timeline:
        """Build the timeline from the packets' timestamps, decoding only the first frame."""
        origin = self.origin()
        durations: dict[int, int] = {}
        for position, packet in enumerate(self._packets()):
            pts, flags = packet.pts, packet.flags
            if flags & CORRUPT and not self._container.is_broadcast:
                raise truncated("a packet of its picture is incomplete")
            if pts is None or pts in self._positions:
                raise IndexMismatch
            self._positions[pts] = position
            if flags & KEY:
                self._keys.append((pts, position))
            if not flags & DISCARD and (pts + 0.5) * self._tick >= origin:
                durations[pts] = packet.duration
        if not durations or not self._keys or self._keys != sorted(self._keys):
            raise IndexMismatch
        self._shown = sorted(durations)
        starts = [pts * self._tick for pts in self._shown]
        return self._timeline(starts, durations[self._shown[-1]] * self._tick, len(self._positions))

    def scanned_frames(self, wanted: Iterable[int]) -> Iterator[Any]:
        """Yield the frames at these ascending indexes of `scan`, each decoded from a keyframe."""
        packets, decoder = self._packets(), self._decoder()
        position = 0
        ready: list[Any] = []
        for index in wanted:
            pts = self._shown[index]
            key_pts, key = self._keys[max(0, bisect_right(self._keys, (pts, math.inf)) - 1)]
            if key > position:
                decoder.reset()
                ready = self._decode(decoder, self._skip(packets, position, key, key_pts))
                position = key + 1
            while not (ready := [f for f in ready if f.pts is None or f.pts >= pts]):
                if position > len(self._positions):
                    raise IndexMismatch
                packet = next(packets, None)
                position += 1
                ready = decoder.drain() if packet is None else self._decode(decoder, packet)
            if ready[0].pts != pts:
                raise IndexMismatch
            yield ready[0]

    def decoded_timeline(self) -> Timeline:
        """Build the timeline by decoding every frame, for streams on which `scan` fails."""
        starts, last = [], 0.0
        for start, frame in self.every_frame():
            starts.append(start)
            last = frame.duration_seconds
        return self._timeline(starts, last, len(starts))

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

    def _decode_all(self) -> Iterator[Any]:
        packets: Iterator[Any] = self._packets()
        if self._container.layout != "mp4":
            packets = dropwhile(lambda packet: not packet.flags & KEY, packets)
        decoder = self._decoder()
        for packet in packets:
            yield from self._decode(decoder, packet)
        yield from decoder.drain()

    def _skip(self, packets: Packets, position: int, key: int, key_pts: int) -> Any:
        """Move on to the packet at position `key`, and return it."""
        if key - position > _MIN_SEEK_PACKETS and self._container.is_indexed:
            try:
                packets.seek(key_pts * self._tick)
            except RuntimeError as error:
                raise IndexMismatch from error
        for packet in packets:
            reached = self._positions.get(packet.pts, -1)
            if reached == key:
                return packet
            if reached > key:
                break
        raise IndexMismatch

    def _timeline(self, starts: list[float], last: float, count: int) -> Timeline:
        end = end_of(starts, last)
        stated, listed = (
            self._track.duration_seconds_from_header,
            self._track.num_frames_from_header,
        )
        if self._container.layout == "mp4" and stated and listed:
            stated_end = (self._track.begin_stream_seconds_from_header or 0) + stated
            if end - starts[0] < stated - 0.5 and count < listed:
                raise truncated(f"it has {count:,} of the {listed:,} frames that its header lists")
            if end < stated_end - 0.5 and count == listed:
                end = stated_end  # A screen recording holds its last frame.
        check_duration(end - starts[0])
        return Timeline(starts, end)

    def _packets(self) -> Packets:
        packets, self._unused = self._unused, None
        return packets or Packets(self._container, self._track)

    def _decoder(self) -> Any:
        from torchcodec.decoders import VideoPacketDecoder

        # `Painter` applies the matrix, because torchcodec takes a mirror for a rotation.
        side_data = dict(self.parameters.coded_side_data or {})
        side_data.pop(DISPLAY_MATRIX, None)
        parameters = dataclasses.replace(self.parameters, coded_side_data=side_data or None)
        try:
            return VideoPacketDecoder(parameters, "cpu")
        except RuntimeError as error:
            raise no_decoder(self._track) from error

    def _decode(self, decoder: Any, packet: Any) -> list[Any]:
        try:
            frames: list[Any] = decoder.decode(packet)
        except RuntimeError as error:
            self._failures += 1
            if not self._container.is_broadcast or self._failures > _STRAY_PACKETS:
                raise damaged("part of its picture cannot be decoded") from error
            if self._failures == 1:
                _log.warning("%s: skipped an unreadable video packet.", self._container.name)
            return []
        if frames and packet.flags & KEY:
            check_frame_size(frames[-1].width, frames[-1].height)
        return frames
