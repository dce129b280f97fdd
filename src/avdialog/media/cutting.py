"""Encoding the spans of a video as a new file."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import numpy as np
from numpy.typing import NDArray

from avdialog.media.container import Container
from avdialog.media.frame_converter import FrameConverter
from avdialog.media.images import pad_image
from avdialog.media.mp4 import MAX_FPS, encode_video, frame_rate
from avdialog.media.sampling import Spans
from avdialog.media.soundtrack import Soundtrack
from avdialog.media.uncut import stamp_duration
from avdialog.media.video import excerpt_timeline
from avdialog.media.video_track import FrameTimeline, VideoTrack


def cut_video(container: Container, spans: Spans, max_side: int | None) -> bytes:
    """Encode the spans of a video, joined, as a plain MP4 stamped with their total length."""
    sound = None if container.audio is None else Soundtrack(container).cut(spans)
    track = VideoTrack(container)
    converter = FrameConverter(track.parameters, track.pixel_aspect, max_side)

    def encode() -> bytes:
        timeline, sources = excerpt_timeline(track, spans)
        repeats = _repeat_counts(timeline.starts, timeline.end)
        shown = list(chain.from_iterable([s] * n for s, n in zip(sources, repeats, strict=True)))
        frames = container.untimed(_frame_arrays(track, shown, converter))
        return encode_video(frames, len(shown) / timeline.end, sound)

    return stamp_duration(track.read(encode), sum(end - start for start, end in spans))


def _repeat_counts(starts: Sequence[float], total: float) -> list[int]:
    """Return how often to show each frame at a constant rate: once, for a steady video."""
    count = round(total * frame_rate(FrameTimeline(starts, total))) if len(starts) > 3 else 0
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
    track: VideoTrack, shown: Sequence[float], converter: FrameConverter
) -> Iterator[NDArray[np.uint8]]:
    """Yield the frame that begins at each of these times, all at the first one's size."""
    counts = {start: len(list(same)) for start, same in groupby(shown)}
    size = None
    for frame, count in zip(track.frames_at(list(counts)), counts.values(), strict=True):
        image = converter.to_image(frame)
        size = size or image.size
        yield from [np.asarray(pad_image(image, size))] * count
