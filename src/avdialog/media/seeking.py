"""Reading one stretch of a long picture, without decoding or remembering the rest."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile
from typing import Any

from avdialog.media.container import CORRUPT, DISCARD, KEY, Container
from avdialog.media.reading import truncated
from avdialog.media.video_track import IndexMismatch, Timeline, VideoTrack, end_of

#: Keeps rounding from deciding a frame or sample that begins exactly at a cut.
EPSILON = 1e-6
# No codec decodes a frame this many packets after one that is shown later.
_REORDERED = 32
# Seconds before its target at which a seek is tried, since one may land late.
_PREROLLS = (0, 2, 30)


@dataclass(frozen=True)
class Stretch:
    """The start times of consecutive frames, on the container's clock."""

    starts: list[float]
    #: The timestamp of the keyframe to decode from.
    key: int | None = None
    #: The stated duration of the last frame.
    last: float = 0.0


class SeekingTrack(VideoTrack):
    """A video track that reads parts of a long video without decoding the rest.

    Its methods raise `IndexMismatch` where packets mislead, until `disable_seeking` is called.
    """

    def __init__(self, container: Container) -> None:
        super().__init__(container)
        self.zero = self.origin()
        self._decoded: Timeline | None = None

    def distrust(self) -> None:
        """From now on, find frames by decoding from the start."""
        self._decoded = self.decoded_timeline()

    def end(self) -> float:
        """Return the time at which the picture ends."""
        if self._decoded:
            return self._decoded.end
        stated_end = self._container.stated_end(self._track)
        tail = self._list_frames(math.inf, math.inf, near=stated_end)
        end = end_of(tail.starts, tail.last)
        if self._container.layout == "mp4" and end < stated_end - 0.5:
            return self.scan().end  # which tells a held last frame from a cut file
        return end

    def stretch(self, start: float, end: float) -> Stretch:
        """Find the frame on screen at `start`, and the others that begin before `end`."""
        found = (
            Stretch(list(self._decoded.starts)) if self._decoded else self._list_frames(start, end)
        )
        first = bisect_right(found.starts, start + EPSILON) - 1
        if first < 0:
            raise IndexMismatch
        stop = max(first + 1, bisect_left(found.starts, end - EPSILON))
        return Stretch(found.starts[first:stop], found.key)

    def frames(self, stretch: Stretch) -> Iterator[Any]:
        """Yield the frames of a range, checking each decoded frame's timestamp."""
        timed = self.every_frame() if stretch.key is None else self._decoded_from(stretch.key)
        timed = dropwhile(lambda each: each[0] < stretch.starts[0] - EPSILON, timed)
        for start in stretch.starts:
            time, frame = next(timed, (math.nan, None))
            if not abs(time - start) <= EPSILON:
                raise IndexMismatch
            yield frame

    def _list_frames(self, start: float, end: float, near: float | None = None) -> Stretch:
        """List the frames from the last keyframe at or before `start` to a little past `end`."""
        key, past = None, 0
        durations: dict[int, int] = {}
        for packet in self._packets_from(start if near is None else near):
            pts, flags = packet.pts, packet.flags
            if flags & CORRUPT and not self._container.is_broadcast:
                raise truncated("a packet of its picture is incomplete")
            if pts is None or pts in durations:
                raise IndexMismatch
            time = pts * self._tick
            if flags & KEY and time <= start + EPSILON and not (flags & DISCARD and durations):
                if key is not None and pts <= key:
                    raise IndexMismatch
                key, durations = pts, {}
            if not flags & DISCARD and time >= self.zero - EPSILON and (key is None or pts >= key):
                durations[pts] = packet.duration
            past += time >= end
            if past > _REORDERED:
                break
        if not durations:
            raise IndexMismatch
        shown = sorted(durations)
        return Stretch([pts * self._tick for pts in shown], key, durations[shown[-1]] * self._tick)

    def _decoded_from(self, key: int) -> Iterator[tuple[float, Any]]:
        packets = dropwhile(lambda packet: packet.pts != key, self._packets_from(key * self._tick))
        decoder = self._decoder()
        frames = chain.from_iterable(self._decode(decoder, packet) for packet in packets)
        yield from ((frame.pts_seconds, frame) for frame in frames)
        yield from ((frame.pts_seconds, frame) for frame in decoder.drain())

    def _packets_from(self, time: float) -> Iterator[Any]:
        """Return the packets from a keyframe at or before `time`, or else from the start."""
        for preroll in _PREROLLS:
            if not self._container.is_indexed or time - preroll <= self.zero:
                break
            packets = self._packets()
            try:
                packets.seek(time - preroll)
            except RuntimeError:
                break
            if (first := next(packets, None)) is not None:
                in_time = first.pts is not None and first.pts * self._tick <= time + EPSILON
                if in_time and first.flags & KEY:
                    return chain([first], packets)
        return self._packets()
