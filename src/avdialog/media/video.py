"""Frames, soundtrack and duration of a recording, on a clock that starts at its first frame."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
from PIL import Image

from avdialog.media import files
from avdialog.media.audio import (
    RESTART_SECONDS,
    AudioBlock,
    check_complete,
    decode_audio,
    decode_audio_frames,
    no_sound_error,
    place_frames,
)
from avdialog.media.container import Container, check_duration, open_container
from avdialog.media.files import CONVERT_HINT, MediaCache, MediaFile, UnreadableError
from avdialog.media.images import pad_image
from avdialog.media.sampling import FrameGrid, frame_grid
from avdialog.media.sound import Samples, Sound, check_size, to_float
from avdialog.media.video_track import (
    EPSILON,
    FrameConverter,
    FrameTimeline,
    IndexMismatchError,
    SeekingTrack,
    VideoTrack,
)

_PIECE_SECONDS = 10
# Decoding this many seconds is as cheap as a seek, and needs no trust in timestamps.
_MIN_SEEK_SECONDS = 60
# A decoder is wrong for its first frames after a seek.
_PREROLL_SECONDS, _SETTLING_FRAMES, _CHECKED_FRAMES = 6, 4, 32
# Matroska rounds each timestamp to a millisecond.
_ROUNDING = 0.0015

#: The most that an encoder adds to a sound: two AAC frames at 8 kHz.
MAX_PADDING_SECONDS = 0.256

_PROBE_CACHE = MediaCache()


@dataclass(frozen=True)
class Clip:
    """RGB frames of one size, with their times and the video's duration in seconds."""

    frames: tuple[Image.Image, ...]
    times: tuple[float, ...]
    duration: float
    #: Frames a second, and whether a cap made that less than was asked for.
    rate: float
    capped: bool = False


@dataclass(frozen=True)
class RecordingInfo:
    """A recording's duration, streams and frame size."""

    #: Seconds from the first frame to the picture's end, or the sound's if that is well after it.
    duration: float
    has_video: bool
    has_audio: bool
    #: The displayed size of the first frame, or 0 without a picture.
    width: int
    height: int


def probe(file: MediaFile) -> RecordingInfo:
    """Return a recording's duration, streams and frame size, without decoding all of it.

    Raise `MediaError` if the file, or the start or end of either stream, cannot be read.
    """
    file = file.long().resolved()

    def make() -> RecordingInfo:
        with open_container(file) as container:
            return _probe(container)

    return _PROBE_CACHE.get("probe", file, make)


def sample_frames(
    file: MediaFile,
    count: int,
    max_side: int | None = None,
    *,
    fps: float | None = None,
    interleaved: bool = False,
) -> Clip:
    """Sample the frame on screen at the middle of each of `count` equal parts of a video.

    No frame is given twice, so a short video, or one that holds a frame for long, gives fewer.
    With `fps` or `interleaved` the times are those of `frame_grid`, and `count` is the cap. A held
    frame is then repeated, since models take such frames to be evenly spaced.
    """
    if count < 1 or (max_side is not None and max_side < 1):
        raise ValueError(f"count and max_side must be at least 1, not {count} and {max_side}")

    def sample(timeline: FrameTimeline, decode: Callable[[list[int]], Iterable[Any]]) -> Clip:
        starts, duration = timeline.starts, round(timeline.duration, 6)
        if fps or interleaved:
            grid = frame_grid(duration, count, fps, interleaved=interleaved)
            chosen = [_frame_at(timeline, time) for time in grid.times]
        else:
            chosen = _choose_frames(timeline, count)
            times = tuple(round(starts[index] - starts[0], 6) for index in chosen)
            grid = FrameGrid(times, len(chosen) / duration, capped=False)
        distinct = sorted(set(chosen))
        images = _convert_frames(decode(distinct), converter, len(chosen))
        frames = tuple(images[bisect_left(distinct, index)] for index in chosen)
        return Clip(frames, grid.times, duration, grid.rate, grid.capped)

    with open_container(file) as container:
        track = VideoTrack(container)
        converter = FrameConverter(track.parameters, track.pixel_aspect, max_side)
        try:
            return sample(track.scan(), track.scanned_frames)
        except IndexMismatchError:
            return sample(track.decoded_timeline(), partial(_frames_by_index, track))


def has_sound(file: MediaFile) -> bool:
    """Return whether the header lists an audio stream. Nothing is decoded."""
    with open_container(file) as container:
        return container.audio is not None


def load_soundtrack(file: MediaFile) -> Sound | None:
    """Decode the audio from the first frame on, or return None if there is no audio stream."""
    with open_container(file) as container:
        if container.audio is None:
            return None
        if container.video is None:
            return decode_audio(container)
        track = VideoTrack(container)
        return decode_audio(container, track.origin(), track.shifts())


def stream_soundtrack(file: MediaFile, rate: int) -> Iterator[Samples]:
    """Yield the audio from the first frame on, as mono pieces of shape (n,) and up to 10 s."""
    with open_container(file.long()) as container:
        for piece in Soundtrack(container).pieces(rate):
            yield piece
            container.renew_deadline()  # The caller's time does not count as decoding.


class Soundtrack:
    """A reader of a container's audio in bounded memory.

    Times are in seconds from the first frame or, without a picture, the first sample.
    """

    def __init__(self, container: Container) -> None:
        if container.audio is None:
            raise UnreadableError("it has no audio stream. Give a file with sound.")
        self._container = container
        self._in_sync = container.video is not None
        track = VideoTrack(container) if self._in_sync else None
        origin = track.origin() if track else None
        self._shifts = track.shifts() if track else []
        self._opening = list(islice(self._blocks(), _SETTLING_FRAMES))
        if not self._opening:
            raise no_sound_error()
        self._zero = self._opening[0].run_start if origin is None else origin

    def end(self) -> float:
        """Return the time at which the audio ends."""
        stated = self._container.stated_end(self._container.audio)
        return max(block.end for block in self._blocks_from(stated)) - self._zero

    def pieces(self, rate: int) -> Iterator[Samples]:
        """Yield the audio as mono pieces at `rate`, with gaps filled by silence."""
        # A run may step back over the one before it, so the last second is held back.
        size, held = _PIECE_SECONDS * rate, math.ceil(RESTART_SECONDS * rate) + 1
        buffer, emitted = np.zeros(2 * size + held, np.float32), 0
        filled = 0
        for at, samples in self._resampled(rate):
            check_duration((at + len(samples)) / rate)
            samples, at = samples[max(0, emitted - at) :], max(at, emitted)
            while at - emitted >= size + held:
                yield buffer[:size].copy()
                buffer = np.concatenate([buffer[size:], np.zeros(size, np.float32)])
                emitted += size
            buffer[at - emitted : at - emitted + len(samples)] = samples
            filled = max(filled, at + len(samples))
        if not filled:
            raise UnreadableError(
                "its sound ends before its picture begins. Correct its timestamps."
            )
        check_complete(self._container, filled / rate)
        for at in range(0, filled - emitted, size):
            yield buffer[at : min(at + size, filled - emitted)]

    def cut(self, spans: Sequence[tuple[float, float]]) -> Sound:
        """Return the samples in these half-open spans, joined, with gaps filled by silence."""
        span_runs = [self._runs_in(start, end) for start, end in spans]
        blocks = [self._opening[0], *chain.from_iterable(span_runs)]
        rate, channels = max(b.rate for b in blocks), max(len(b.data) for b in blocks)
        bounds = [(_sample_index(start, rate), _sample_index(end, rate)) for start, end in spans]
        check_size(channels, sum(stop - first for first, stop in bounds), rate)
        parts = []
        for (first, stop), runs in zip(bounds, span_runs, strict=True):
            part = np.zeros((channels, stop - first), np.float32)
            for run in runs:
                # Resample after cutting, or the filter would smear later audio into the span.
                samples = Sound(run.data, run.rate).resampled(rate).samples
                at = max(0, round(run.run_start * rate) - first)
                samples = samples[:, : max(0, stop - first - at)]
                rows = channels if len(samples) == 1 else len(samples)
                part[:rows, at : at + samples.shape[1]] = samples
            parts.append(part)
        return Sound(np.concatenate(parts, axis=1), rate)

    def _runs_in(self, start: float, end: float) -> list[AudioBlock]:
        """Return each gapless run's part of a span, as a float block on this clock."""
        runs, total = [], 0
        for _, blocks in groupby(self._blocks_until(start, end), _run_key):
            kept: list[AudioBlock] = []
            for block in blocks:
                at = round((block.run_start - self._zero) * block.rate) + block.offset
                first, stop = (
                    max(0, _sample_index(time, block.rate) - at) for time in (start, end)
                )
                if (data := block.data[:, first:stop]).size:
                    total += data.shape[1]
                    check_size(len(data), total, block.rate)
                    kept.append(AudioBlock((at + first) / block.rate, 0, block.rate, data))
            if kept:
                joined = np.concatenate([block.data for block in kept], axis=1)
                runs.append(kept[0]._replace(data=to_float(joined)))
        return runs

    def _resampled(self, rate: int) -> Iterator[tuple[int, Samples]]:
        """Yield mono pieces at `rate`, each with the index of its first sample."""
        for (start, own_rate, _), blocks in groupby(self._blocks(), _run_key):
            at = round((start - self._zero) * rate)
            for samples in _resample_run(blocks, own_rate, rate):
                yield at, samples
                at += len(samples)

    def _blocks(self) -> Iterator[AudioBlock]:
        frames = decode_audio_frames(self._container, self._shifts)
        return place_frames(frames, in_sync=self._in_sync)

    def _blocks_until(self, start: float, end: float) -> Iterator[AudioBlock]:
        for block in self._blocks_from(self._zero + start):
            yield block
            if block.end > self._zero + end + RESTART_SECONDS:
                return

    def _blocks_from(self, time: float) -> Iterator[AudioBlock]:
        """Return the blocks from some point before `time` on the container's clock.

        Samples are placed by counting them, and a seek finds them by timestamp. So it seeks
        only where the timestamps lie on the regular grid that the file's first packets set.
        """
        if not self._container.is_indexed or time - self._zero < _MIN_SEEK_SECONDS:
            return self._blocks()
        frames = decode_audio_frames(self._container, self._shifts, seek=time - _PREROLL_SECONDS)
        try:
            checked = list(islice(frames, _SETTLING_FRAMES, _SETTLING_FRAMES + _CHECKED_FRAMES))
        except (RuntimeError, UnreadableError):
            return self._blocks()
        reference = self._opening[-1]
        step = reference.data.shape[1] / reference.rate
        if len(checked) < _CHECKED_FRAMES or not checked[0].pts_seconds <= time - RESTART_SECONDS:
            return self._blocks()
        first = reference.end + round((checked[0].pts_seconds - reference.end) / step) * step
        if all(abs(f.pts_seconds - first - n * step) <= _ROUNDING for n, f in enumerate(checked)):
            return place_frames(chain(checked, frames), in_sync=self._in_sync, first=first)
        return self._blocks()


def _run_key(block: AudioBlock) -> tuple[float, int, int]:
    return block.run_start, block.rate, len(block.data)


def _sample_index(time: float, rate: int) -> int:
    """Return the index of the first sample at or after `time`."""
    return math.ceil((time - EPSILON / 10) * rate)


def _resample_run(blocks: Iterable[AudioBlock], source: int, rate: int) -> Iterator[Samples]:
    """Yield one run as mono at `rate`. Pieces are resampled with a margin, to leave no seams."""
    check_size(1, 0, source)
    # Whole seconds, which are a whole number of samples at either rate.
    size, margin = (_PIECE_SECONDS - 2) * source, source
    waiting, count, before = [], 0, 0
    for block in blocks:
        waiting.append(block.data)
        count += block.data.shape[1]
        while count >= before + size + margin:
            raw = np.concatenate(waiting, axis=1)
            samples = _mono(raw[:, : before + size + margin], source, rate)
            yield samples[before * rate // source : (before + size) * rate // source]
            waiting, before = [raw[:, before + size - margin :]], margin
            count = waiting[0].shape[1]
    yield _mono(np.concatenate(waiting, axis=1), source, rate)[before * rate // source :]


def _mono(raw: Samples, source: int, rate: int) -> Samples:
    samples: Samples = Sound(to_float(raw), source).mono().resampled(rate).samples[0]
    return samples


def _choose_frames(timeline: FrameTimeline, count: int) -> list[int]:
    if len(timeline.starts) <= count:
        return list(range(len(timeline.starts)))
    middles = ((i + 0.5) * timeline.duration / count for i in range(count))
    return sorted({_frame_at(timeline, middle) for middle in middles})


def _frame_at(timeline: FrameTimeline, time: float) -> int:
    """Return the index of the frame on screen `time` seconds after the first began."""
    # The microsecond keeps rounding from deciding a time that falls on a frame's start.
    return bisect_right(timeline.starts, timeline.starts[0] + time + 1e-6) - 1


def _frames_by_index(track: VideoTrack, chosen: Sequence[int]) -> Iterator[Any]:
    wanted = set(chosen)
    for index, (_, frame) in enumerate(track.every_frame()):
        if index in wanted:
            yield frame
        if index == chosen[-1]:
            return


def _convert_frames(
    frames: Iterable[Any], converter: FrameConverter, count: int
) -> tuple[Image.Image, ...]:
    images = []
    for frame in frames:
        width, height = converter.size(frame)
        if width * height * count > files.MAX_CLIP_PIXELS:
            raise UnreadableError(
                f"{count:,} frames of {width}x{height} are past the limit of "
                f"{files.MAX_CLIP_PIXELS:,} pixels. Ask for fewer or smaller frames."
            )
        images.append(converter.to_image(frame))
    # Calls and streams change resolution as they go, and models need frames of one size.
    size = max((image.size for image in images), key=lambda size: size[0] * size[1])
    return tuple(pad_image(image, size) for image in images)


def _probe(container: Container) -> RecordingInfo:
    has_video, has_audio = container.video is not None, container.audio is not None
    if not (has_video or has_audio):
        raise UnreadableError(f"it has neither a picture nor sound. {CONVERT_HINT}")
    duration, size = _probe_picture(container) if has_video else (0.0, (0, 0))
    if has_audio:
        sound_end = Soundtrack(container).end()
        if sound_end > duration + (MAX_PADDING_SECONDS if has_video else 0):
            duration = sound_end
    check_duration(duration)
    return RecordingInfo(round(duration, 6), has_video, has_audio, *size)


def _probe_picture(container: Container) -> tuple[float, tuple[int, int]]:
    track = SeekingTrack(container)
    _, frame = next(track.every_frame())
    size = FrameConverter(track.parameters, track.pixel_aspect, None).to_image(frame).size
    try:
        return track.end() - track.zero, size
    except IndexMismatchError:
        track.disable_seeking()
        return track.end() - track.zero, size
