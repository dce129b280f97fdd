"""Encoding some spans of a video as a new one."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from avdialog.media.container import Container
from avdialog.media.encode import encode_video
from avdialog.media.mp4 import MAX_FPS, frame_rate
from avdialog.media.picture import Painter
from avdialog.media.seeking import SeekingTrack, Stretch
from avdialog.media.sound import Sound
from avdialog.media.soundtrack import Soundtrack
from avdialog.media.video_track import IndexMismatch, Timeline

Spans = Sequence[tuple[float, float]]


def cut_video(container: Container, spans: Spans, max_side: int | None) -> bytes:
    """Encode the spans of a video, joined, as a plain MP4 of their total length."""
    sound = None if container.audio is None else Soundtrack(container).cut(spans)
    track = SeekingTrack(container)
    try:
        return _encode_spans(track, spans, max_side, sound)
    except IndexMismatch:
        track.distrust()
        return _encode_spans(track, spans, max_side, sound)


def _encode_spans(
    track: SeekingTrack, spans: Spans, max_side: int | None, sound: Sound | None
) -> bytes:
    ranges, starts, total = [], [], 0.0
    for start, end in spans:
        ranges.append(track.stretch(track.zero + start, track.zero + end))
        starts += [total, *(total + time - track.zero - start for time in ranges[-1].starts[1:])]
        total += end - start
    repeats = _repeat_counts(starts, total)
    painter = Painter(track.parameters, track.pixel_aspect, max_side)
    return encode_video(_frame_arrays(track, ranges, painter, repeats), sum(repeats) / total, sound)


def _repeat_counts(starts: Sequence[float], total: float) -> list[int]:
    """Return how often to show each frame at a constant rate: once, for a steady video."""
    count = round(total * frame_rate(Timeline(starts, total))) if len(starts) > 3 else 0
    count = max(1, min(max(count, len(starts)), int(total * MAX_FPS) + 2))
    repeats = _spread_frames(starts, total, count)
    # Spans that begin and end inside a frame touch one more than their length holds.
    return repeats if all(repeats) else _spread_frames(starts, total, count + 1)


def _spread_frames(starts: Sequence[float], total: float, count: int) -> list[int]:
    # The first and last frames may be on screen for only a moment, but are still kept.
    ends = [*starts[1:], total]
    first, last = (min(ends[i] - starts[i], total / count) / 2 for i in (0, -1))
    shown = np.searchsorted(starts, np.linspace(first, total - last, count), "right") - 1
    return [int(times) for times in np.bincount(shown, minlength=len(starts))]


def _frame_arrays(
    track: SeekingTrack, ranges: Sequence[Stretch], painter: Painter, repeats: Sequence[int]
) -> Iterator[NDArray[np.uint8]]:
    """Yield the frames as arrays, repeated as given and all at the first one's size."""
    frames = (frame for stretch in ranges for frame in track.frames(stretch))
    size = None
    for frame, times in zip(frames, repeats, strict=True):
        if times:
            image = painter.paint(frame)
            size = size or image.size
            yield from [
                np.asarray(image if image.size == size else ImageOps.pad(image, size))
            ] * times
