"""Frames, soundtrack and duration of a recording, on a clock that starts at its first frame."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from PIL import Image

from avdialog.media import files
from avdialog.media.audio import decode_audio
from avdialog.media.container import Container, check_duration, open_container
from avdialog.media.files import CONVERT_HINT, MediaCache, MediaFile, UnreadableError
from avdialog.media.frame_converter import FrameConverter
from avdialog.media.images import pad_image
from avdialog.media.sampling import FrameGrid, Sampling, Spans, frame_grid
from avdialog.media.sound import Samples, Sound
from avdialog.media.soundtrack import Soundtrack
from avdialog.media.video_track import EPSILON, FrameTimeline, VideoTrack

Frame = TypeVar("Frame")
Size = tuple[int, int]

#: The most that an encoder adds to a sound: two AAC frames at 8 kHz.
MAX_PADDING_SECONDS = 0.256

_PROBE_CACHE = MediaCache()


@dataclass(frozen=True)
class Clip(Generic[Frame]):
    """Frames of one size, with their times and the video's duration in seconds."""

    frames: tuple[Frame, ...]
    size: Size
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
) -> Clip[Image.Image]:
    """Sample the frame on screen at the middle of each of `count` equal parts of a video.

    No frame is given twice, so a short video, or one that holds a frame for long, gives fewer.
    With `fps` or `interleaved` the times are those of `frame_grid`, and `count` is the cap. A held
    frame is then repeated, since models take such frames to be evenly spaced.
    """
    sampling = Sampling(count, max_side, fps, interleaved)
    with open_container(file) as container:
        return sample_excerpts(container, [None], sampling, lambda image: image)[0]


def sample_excerpts(
    container: Container,
    excerpts: Sequence[Spans | None],
    sampling: Sampling,
    pack: Callable[[Image.Image], Frame],
) -> list[Clip[Frame]]:
    """Sample several excerpts of a video in one pass over it. None is the whole video.

    Each frame is given to `pack` as it is decoded, and only the result is held.
    """
    track = VideoTrack(container)
    converter = FrameConverter(track.parameters, track.pixel_aspect, sampling.max_side)

    def images(starts: Sequence[float], count: int) -> Iterator[tuple[float, Image.Image]]:
        for start, frame in zip(starts, track.frames_at(starts), strict=True):
            _check_pixels(converter.size(frame), count)
            yield start, converter.to_image(frame)

    def sample() -> list[Clip[Frame]]:
        plans = [_choose_frames(*excerpt_timeline(track, spans), sampling) for spans in excerpts]
        wanted = sorted({start for starts, _, _ in plans for start in starts})
        most = max(len(starts) for starts, _, _ in plans)
        sizes, packed = {}, {}
        for start, image in images(wanted, most):
            sizes[start], packed[start] = image.size, pack(image)
        clips = []
        for starts, grid, duration in plans:
            # Calls and streams change resolution as they go, and models need frames of one size.
            size = max((sizes[start] for start in starts), key=lambda size: size[0] * size[1])
            others = sorted({start for start in starts if sizes[start] != size})
            padded = images(others, most) if others else ()
            own = packed | {start: pack(pad_image(image, size)) for start, image in padded}
            frames = tuple(own[start] for start in starts)
            clips.append(Clip(frames, size, grid.times, duration, grid.rate, grid.capped))
        return clips

    return track.read(sample)


def excerpt_timeline(
    track: VideoTrack, spans: Spans | None
) -> tuple[FrameTimeline, Sequence[float]]:
    """Time the frames in these spans: on the excerpt's own clock, and on the container's."""
    if spans is None:
        timeline = track.timeline()
        return timeline, timeline.starts
    own: list[float] = []
    sources: list[float] = []
    total = 0.0
    for start, end in spans:
        starts = track.starts_in(track.origin + start, track.origin + end)
        own += [total, *(total + time - track.origin - start for time in starts[1:])]
        sources += starts
        total += end - start
    return FrameTimeline(own, total), sources


def check_spans(container: Container, spans: Spans) -> None:
    """Raise if the spans pass the recording's end."""
    start, end = spans[-1]

    def fits(duration: float) -> bool:
        # Programs disagree on a file's length by its last frame and its padding.
        return start < duration and end <= duration + MAX_PADDING_SECONDS

    # The picture's end is found without decoding, and the sound's is not.
    if container.video is not None:
        track = VideoTrack(container)
        if fits(duration := round(track.read(track.end) - track.origin, 6)):
            check_duration(duration)
            return
    if not fits(duration := _probe(container).duration):
        raise UnreadableError(
            f"the span from {start:g} s to {end:g} s passes its end at {duration:g} s. "
            "Correct the times, or give the whole recording."
        )


def load_soundtrack(file: MediaFile, content_hash: str | None = None) -> Sound | None:
    """Decode the audio from the first frame on, or return None if there is no audio stream."""
    with open_container(file, content_hash) as container:
        if container.audio is None:
            return None
        if container.video is None:
            return decode_audio(container)
        track = VideoTrack(container)
        return decode_audio(container, track.origin, track.shifts())


def stream_soundtrack(file: MediaFile, rate: int) -> Iterator[Samples]:
    """Yield the audio from the first frame on, as mono pieces of shape (n,) and up to 10 s."""
    with open_container(file.long()) as container:
        for piece in Soundtrack(container).pieces(rate):
            yield piece
            container.renew_deadline()  # The caller's time does not count as decoding.


def _choose_frames(
    timeline: FrameTimeline, sources: Sequence[float], sampling: Sampling
) -> tuple[list[float], FrameGrid, float]:
    """Return the chosen frames' times in `sources`, their stated times, and the duration."""
    starts, duration, count = timeline.starts, round(timeline.duration, 6), sampling.count
    if sampling.fps or sampling.interleaved:
        grid = frame_grid(duration, count, sampling.fps, interleaved=sampling.interleaved)
        chosen = [_frame_at(timeline, time) for time in grid.times]
    else:
        middles = ((i + 0.5) * timeline.duration / count for i in range(count))
        spread = {_frame_at(timeline, middle) for middle in middles}
        chosen = sorted(spread if len(starts) > count else range(len(starts)))
        times = tuple(round(starts[index] - starts[0], 6) for index in chosen)
        grid = FrameGrid(times, len(chosen) / duration, capped=False)
    return [sources[index] for index in chosen], grid, duration


def _frame_at(timeline: FrameTimeline, time: float) -> int:
    """Return the index of the frame on screen `time` seconds after the first began."""
    # The microsecond keeps rounding from deciding a time that falls on a frame's start.
    return bisect_right(timeline.starts, timeline.starts[0] + time + EPSILON) - 1


def _check_pixels(size: Size, count: int) -> None:
    width, height = size
    if width * height * count > files.MAX_CLIP_PIXELS:
        raise UnreadableError(
            f"{count:,} frames of {width}x{height} are past the limit of "
            f"{files.MAX_CLIP_PIXELS:,} pixels. Ask for fewer or smaller frames."
        )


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


def _probe_picture(container: Container) -> tuple[float, Size]:
    track = VideoTrack(container)
    origin, (_, frame) = track.origin, next(track.every_frame())
    size = FrameConverter(track.parameters, track.pixel_aspect, None).to_image(frame).size
    return track.read(track.end) - origin, size
