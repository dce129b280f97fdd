"""Frames and sound from video files, on one clock that starts at the first frame."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image, ImageOps

from avdialog.media import limits
from avdialog.media.audio_track import decode_audio
from avdialog.media.container import open_container
from avdialog.media.files import MediaFile
from avdialog.media.picture import Painter
from avdialog.media.reading import Unreadable
from avdialog.media.sound import Sound
from avdialog.media.video_track import IndexMismatch, Timeline, VideoTrack


@dataclass(frozen=True)
class Clip:
    """RGB frames of one size, with their times and the video's duration in seconds."""

    frames: tuple[Image.Image, ...]
    times: tuple[float, ...]
    duration: float


def sample_frames(file: MediaFile, count: int, max_side: int | None = None) -> Clip:
    """Sample the frame on screen at the middle of each of `count` equal parts of a video.

    No frame is given twice, so a short video, or one that holds a frame for long, gives fewer.
    """
    if count < 1 or (max_side is not None and max_side < 1):
        raise ValueError(f"count and max_side must be at least 1, not {count} and {max_side}")
    with open_container(file) as container:
        track = VideoTrack(container)
        painter = Painter(track.parameters, track.pixel_aspect, max_side)
        try:
            timeline = track.scan()
            chosen = _choose_frames(timeline, count)
            frames = _convert_frames(track.scanned_frames(chosen), painter, len(chosen))
        except IndexMismatch:
            timeline = track.decoded_timeline()
            chosen = _choose_frames(timeline, count)
            frames = _convert_frames(_frames_by_index(track, chosen), painter, len(chosen))
    times = tuple(round(timeline.starts[index] - timeline.starts[0], 6) for index in chosen)
    return Clip(frames, times, round(timeline.duration, 6))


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


def _choose_frames(timeline: Timeline, count: int) -> list[int]:
    starts = timeline.starts
    if len(starts) <= count:
        return list(range(len(starts)))
    # The microsecond keeps rounding from deciding a middle that falls on a frame's start.
    middles = (starts[0] + (i + 0.5) * timeline.duration / count + 1e-6 for i in range(count))
    return sorted({bisect_right(starts, middle) - 1 for middle in middles})


def _frames_by_index(track: VideoTrack, chosen: Sequence[int]) -> Iterator[Any]:
    wanted = set(chosen)
    for index, (_, frame) in enumerate(track.every_frame()):
        if index in wanted:
            yield frame
        if index == chosen[-1]:
            return


def _convert_frames(frames: Iterable[Any], painter: Painter, count: int) -> tuple[Image.Image, ...]:
    images = []
    for frame in frames:
        width, height = painter.size(frame)
        if width * height * count > limits.MAX_CLIP_PIXELS:
            raise Unreadable(
                f"{count:,} frames of {width}x{height} are past the limit of "
                f"{limits.MAX_CLIP_PIXELS:,} pixels. Ask for fewer or smaller frames."
            )
        images.append(painter.paint(frame))
    # Calls and streams change resolution as they go, and models need frames of one size.
    size = max((image.size for image in images), key=lambda size: size[0] * size[1])
    return tuple(image if image.size == size else ImageOps.pad(image, size) for image in images)
