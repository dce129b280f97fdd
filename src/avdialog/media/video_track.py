"""Decoding of a video stream: frame timing, verified seeks and conversion to RGB images."""

import dataclasses
import logging
import math
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, pairwise
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from avdialog.media import files
from avdialog.media.container import (
    CORRUPT,
    DISCARD,
    KEY,
    Container,
    Packets,
    check_duration,
    no_decoder_error,
)
from avdialog.media.files import CONVERT_HINT, UnreadableError, damaged_error, truncated_error
from avdialog.media.images import fit_size, resize_image

Pixels = NDArray[np.float32]

PQ, HLG = "smpte2084", "arib-std-b67"
# Linear RGB in these primaries to linear BT.709.
_TO_BT709 = {
    "bt2020": [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    "smpte432": [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
# In nits: diffuse white by ITU-R BT.2408, and the display that HLG is graded for.
_WHITE, _PEAK = 203.0, 1000.0
_KNEE = 0.5
_GAMMA = 2.4  # ITU-R BT.1886

DISPLAY_MATRIX = "Display Matrix"

# By the signs of a, b, c and d, where a pixel at (x, y) is shown at (ax + cy, bx + dy).
_TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}

_log = logging.getLogger(__name__)

# A broadcast is cut mid-packet at its ends and joins, and each pass meets those packets again.
_STRAY_PACKETS = 24
# Reading past fewer packets than this is cheaper than seeking.
_MIN_SEEK_PACKETS = 200
_ASSUMED_FPS = 25.0  # As FFmpeg does for a stream that states none.

#: Keeps rounding from deciding a frame or sample that begins exactly at a cut.
EPSILON = 1e-6
# No codec decodes a frame this many packets after one that is shown later.
_REORDERED = 32
# Seconds before its target at which a seek is tried, since one may land late.
_PREROLLS = (0, 2, 30)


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


@dataclass(frozen=True)
class FrameRange:
    """The start times of consecutive frames, on the container's clock."""

    starts: list[float]
    #: The timestamp of the keyframe to decode from.
    key: int | None = None
    #: The stated duration of the last frame.
    last: float = 0.0


class VideoTrack:
    """A container's video stream, from which chosen frames are decoded.

    torchcodec's `VideoDecoder` trusts seeks, and on MPEG-TS that silently gives the wrong frame.
    Here a frame counts only if it comes out of the decoder with the requested timestamp.
    """

    def __init__(self, container: Container) -> None:
        track = container.video
        if track is None:
            raise UnreadableError("it has no video stream. Give it as audio, or give a video.")
        _check_frame_size(track.width or 0, track.height or 0)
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
        raise UnreadableError(
            f"its video stream holds no frame that can be decoded. {CONVERT_HINT}"
        )

    def shifts(self) -> list[float]:
        """Return the seconds added to the clock at each of its restarts."""
        if not self._container.is_broadcast:
            return []
        packets = self._packets()
        for _ in packets:
            pass
        return packets.shifts

    def scan(self) -> FrameTimeline:
        """Build the timeline from the packets' timestamps, decoding only the first frame."""
        origin = self.origin()
        durations: dict[int, int] = {}
        for position, packet in enumerate(self._packets()):
            pts, flags = packet.pts, packet.flags
            if flags & CORRUPT and not self._container.is_broadcast:
                raise truncated_error("a packet of its picture is incomplete")
            if pts is None or pts in self._positions:
                raise IndexMismatchError
            self._positions[pts] = position
            if flags & KEY:
                self._keys.append((pts, position))
            if not flags & DISCARD and (pts + 0.5) * self._tick >= origin:
                durations[pts] = packet.duration
        if not durations or not self._keys or self._keys != sorted(self._keys):
            raise IndexMismatchError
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
                    raise IndexMismatchError
                packet = next(packets, None)
                position += 1
                ready = decoder.drain() if packet is None else self._decode(decoder, packet)
            if ready[0].pts != pts:
                raise IndexMismatchError
            yield ready[0]

    def decoded_timeline(self) -> FrameTimeline:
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
                raise IndexMismatchError from error
        for packet in packets:
            reached = self._positions.get(packet.pts, -1)
            if reached == key:
                return packet
            if reached > key:
                break
        raise IndexMismatchError

    def _timeline(self, starts: list[float], last: float, count: int) -> FrameTimeline:
        end = _last_frame_end(starts, last)
        stated = self._track.duration_seconds_from_header
        listed = self._track.num_frames_from_header
        if self._container.layout == "mp4" and stated and listed:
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
        return packets or Packets(self._container, self._track)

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
            if not self._container.is_broadcast or self._failures > _STRAY_PACKETS:
                raise damaged_error("part of its picture cannot be decoded") from error
            if self._failures == 1:
                _log.warning("%s: skipped an unreadable video packet.", self._container.name)
            return []
        if frames and packet.flags & KEY:
            _check_frame_size(frames[-1].width, frames[-1].height)
        return frames


class SeekingTrack(VideoTrack):
    """A video track that reads parts of a long video without decoding the rest.

    Its methods raise `IndexMismatchError` where packets mislead, until `disable_seeking` is called.
    """

    def __init__(self, container: Container) -> None:
        super().__init__(container)
        self.zero = self.origin()
        self._decoded: FrameTimeline | None = None

    def disable_seeking(self) -> None:
        """From now on, find frames by decoding from the start."""
        self._decoded = self.decoded_timeline()

    def end(self) -> float:
        """Return the time at which the picture ends."""
        if self._decoded:
            return self._decoded.end
        stated_end = self._container.stated_end(self._track)
        tail = self._list_frames(math.inf, math.inf, near=stated_end)
        end = _last_frame_end(tail.starts, tail.last)
        if self._container.layout == "mp4" and end < stated_end - 0.5:
            return self.scan().end  # which tells a held last frame from a cut file
        return end

    def stretch(self, start: float, end: float) -> FrameRange:
        """Find the frame on screen at `start`, and the others that begin before `end`."""
        decoded = self._decoded
        listed = FrameRange(list(decoded.starts)) if decoded else self._list_frames(start, end)
        first = bisect_right(listed.starts, start + EPSILON) - 1
        if first < 0:
            raise IndexMismatchError
        stop = max(first + 1, bisect_left(listed.starts, end - EPSILON))
        return FrameRange(listed.starts[first:stop], listed.key)

    def frames(self, stretch: FrameRange) -> Iterator[Any]:
        """Yield the frames of a range, checking each decoded frame's timestamp."""
        timed = self.every_frame() if stretch.key is None else self._decoded_from(stretch.key)
        timed = dropwhile(lambda each: each[0] < stretch.starts[0] - EPSILON, timed)
        for start in stretch.starts:
            time, frame = next(timed, (math.nan, None))
            if not abs(time - start) <= EPSILON:
                raise IndexMismatchError
            yield frame

    def _list_frames(self, start: float, end: float, near: float | None = None) -> FrameRange:
        """List the frames from the last keyframe at or before `start` to a little past `end`."""
        key, past = None, 0
        durations: dict[int, int] = {}
        for packet in self._packets_from(start if near is None else near):
            pts, flags = packet.pts, packet.flags
            if flags & CORRUPT and not self._container.is_broadcast:
                raise truncated_error("a packet of its picture is incomplete")
            if pts is None or pts in durations:
                raise IndexMismatchError
            time = pts * self._tick
            if flags & KEY and time <= start + EPSILON and not (flags & DISCARD and durations):
                if key is not None and pts <= key:
                    raise IndexMismatchError
                key, durations = pts, {}
            if not flags & DISCARD and time >= self.zero - EPSILON and (key is None or pts >= key):
                durations[pts] = packet.duration
            past += time >= end
            if past > _REORDERED:
                break
        if not durations:
            raise IndexMismatchError
        starts = [pts * self._tick for pts in sorted(durations)]
        return FrameRange(starts, key, durations[max(durations)] * self._tick)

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


def _last_frame_end(starts: Sequence[float], last: float) -> float:
    """Return the time at which the last frame ends, given its stated duration `last`."""
    if last <= 0.002:  # Browsers state no duration, and FFmpeg then guesses a millisecond.
        gaps = [b - a for a, b in pairwise(starts)]
        last = median(gaps) if gaps else 1 / _ASSUMED_FPS
    return starts[-1] + last


class FrameConverter:
    """A converter of one stream's raw frames to upright SDR images with square pixels."""

    def __init__(self, parameters: Any, aspect: float, max_side: int | None) -> None:
        import torch
        from torchcodec.decoders import ColorConverter

        self._plain = ColorConverter("cpu")
        self._precise = ColorConverter("cpu", output_dtype=torch.float32)
        self._parameters = parameters
        self._turn = _turn((parameters.coded_side_data or {}).get(DISPLAY_MATRIX))
        self._aspect = aspect
        self._max_side = max_side

    def size(self, frame: Any) -> tuple[int, int]:
        """Return a frame's size after scaling and before rotation."""
        shown = max(1, round(frame.width * self._aspect)), frame.height
        _check_frame_size(*shown)
        return fit_size(shown, self._max_side)

    def to_image(self, frame: Any) -> Image.Image:
        """Convert a raw frame to an RGB image."""
        size = self.size(frame)
        transfer = self._tag(frame, "color_transfer_characteristic")
        primaries = self._tag(frame, "color_primaries")
        if needs_mapping(transfer, primaries):
            # Mapping costs far more than scaling, so it comes second.
            planes = self._precise.convert(frame).data.numpy()
            signal = np.dstack([np.asarray(resize_image(Image.fromarray(p), size)) for p in planes])
            image = Image.fromarray(_to_sdr(signal, transfer, primaries))
        else:
            pixels = self._plain.convert(frame).data.permute(1, 2, 0).numpy()
            image = resize_image(Image.fromarray(pixels), size)
        return image if self._turn is None else image.transpose(self._turn)

    def _tag(self, frame: Any, name: str) -> str:
        # Some files tag only the container, and the decoder then reports nothing.
        own = getattr(frame, name)
        return str(getattr(self._parameters, name) if own in ("unknown", "unspecified") else own)


def needs_mapping(transfer: str, primaries: str) -> bool:
    """Return whether frames with these colour tags are HDR or wide-gamut."""
    return transfer in (PQ, HLG) or primaries in _TO_BT709


def _to_sdr(signal: Pixels, transfer: str, primaries: str) -> NDArray[np.uint8]:
    """Map (height, width, 3) signal values from 0 to 1 onto 8-bit BT.709."""
    signal = signal.clip(0, 1)
    is_hdr = transfer in (PQ, HLG)
    if is_hdr:
        light = (_pq_nits(signal) if transfer == PQ else _hlg_nits(signal)) / _WHITE
    else:
        light = signal**_GAMMA
    if primaries != "bt709":
        light = light @ np.array(_TO_BT709.get(primaries, _TO_BT709["bt2020"]), np.float32).T
    if is_hdr:
        light = _roll_off(light)
    pixels: NDArray[np.uint8] = (light.clip(0, 1) ** (1 / _GAMMA) * 255 + 0.5).astype(np.uint8)
    return pixels


def _pq_nits(signal: Pixels) -> Pixels:
    """Apply the PQ EOTF of ITU-R BT.2100."""
    power = signal ** (1 / 78.84375)
    ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
    return np.asarray(10_000 * ratio ** (1 / 0.1593017578125), np.float32)


def _hlg_nits(signal: Pixels) -> Pixels:
    """Apply the HLG EOTF of ITU-R BT.2100, whose system gamma is 1.2 at 1000 nits."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal * signal / 3, bright)
    return np.asarray(_PEAK * scene * (scene @ _BT2020_LUMA)[..., None] ** 0.2, np.float32)


def _roll_off(light: Pixels) -> Pixels:
    """Compress highlights above the knee towards 1. One gain per pixel preserves hue."""
    top = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    excess = top - _KNEE
    eased = _KNEE + excess / (1 + excess / (1 - _KNEE))
    return np.asarray(light * (eased / top)[..., None], np.float32)


def _check_frame_size(width: int, height: int) -> None:
    if width * height > files.MAX_FRAME_PIXELS:
        raise UnreadableError(
            f"its {width}x{height} frames are past the limit of "
            f"{files.MAX_FRAME_PIXELS:,} pixels. Scale it down."
        )


def _turn(matrix: bytes | None) -> Image.Transpose | None:
    """Return the rotation or flip that a display matrix describes, if any."""
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    # Other angles go to the nearest quarter turn.
    a, b, c, d = map(int, np.sign((a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0)))
    return _TURNS.get((a, b, c, d))
