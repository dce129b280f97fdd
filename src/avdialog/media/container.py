"""The streams and packets of one file, read through torchcodec's demuxer."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, BinaryIO

from avdialog.media import limits
from avdialog.media.aspect import stated_aspect
from avdialog.media.decoder import check_decoder
from avdialog.media.files import MediaFile
from avdialog.media.layout import inspect
from avdialog.media.reading import CONVERT, Unreadable, opened
from avdialog.media.wav import rejoined

# FFmpeg's AV_PKT_FLAG_* bits.
KEY, CORRUPT, DISCARD = 1, 2, 4

_MPEG_TICK = Fraction(1, 90_000)
# A longer leap of an MPEG clock is a join between recordings, not a pause.
_LONGEST_PAUSE = 60
_STILL_CODECS = ("mjpeg", "png", "bmp", "gif", "webp", "tiff")


class Container:
    """An open audio or video file. `video` and `audio` are its default streams, or None."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        self.name = name
        stream = rejoined(stream)
        self.layout = inspect(stream)
        check_decoder()
        from torchcodec.decoders import get_container_metadata

        self._stream = stream
        self.renew_deadline()
        try:
            header = get_container_metadata(self._rewind())
        except RuntimeError as error:
            raise Unreadable(
                f"this is not audio or video that FFmpeg can open, or it is damaged. {CONVERT}"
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
        stated = stated_aspect(self._stream, self.layout, self.video.stream_index)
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
        """Restart the time limit on decoding."""
        self._deadline = time.monotonic() + limits.MAX_DECODE_SECONDS

    def check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise Unreadable(
                f"decoding passed the limit of {limits.MAX_DECODE_SECONDS} s. "
                "Trim it, or re-encode it at a lower resolution."
            )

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
        self._step = 0
        self.parameters = self._demuxer.streams[0].codec_parameters
        self.shifts: list[float] = []

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        self._container.check_deadline()
        self._count += 1
        if self._count > limits.MAX_PACKETS:
            raise Unreadable(f"it is past the limit of {limits.MAX_PACKETS:,} packets. Trim it.")
        packet = next(self._demuxer)
        return self._shift_packet(packet) if self._container.is_broadcast else packet

    def seek(self, seconds: float) -> None:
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


@contextmanager
def open_container(file: MediaFile) -> Iterator[Container]:
    """Open a media file as a `Container`. Errors in the block become `MediaError`."""
    with opened(file) as stream:
        yield Container(file.name, stream)


def check_duration(seconds: float) -> None:
    """Raise if a recording is longer than the limit."""
    if seconds > limits.MAX_HOURS * 3600:
        raise Unreadable(
            f"it lasts {seconds / 3600:,.1f} hours, past the limit of {limits.MAX_HOURS}. Trim it."
        )


def no_decoder(track: Any) -> Unreadable:
    """Return the error for a stream whose codec FFmpeg cannot decode."""
    return Unreadable(
        f'FFmpeg cannot decode its {track.media_type} codec "{track.codec}", '
        f"or the stream's header is damaged. {CONVERT}"
    )


def _is_cover(stream: Any) -> bool:
    # torchcodec hides the "attached picture" flag. FFmpeg gives covers no real frame rate.
    return stream.codec in _STILL_CODECS and not 0 < (stream.average_fps_from_header or 0) < 1000


def _pick_stream(streams: Sequence[Any], best: int | None) -> Any:
    return next((s for s in streams if s.stream_index == best), streams[0] if streams else None)
