"""MP4 output: H.264 and AAC encoding, and conversion to a form that all servers decode alike."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avdialog.base.errors import InputError
from avdialog.media.container import Container, check_container, open_container
from avdialog.media.decoder import check_decoder
from avdialog.media.files import MediaFile, UnreadableError, open_media
from avdialog.media.frame_converter import DISPLAY_MATRIX, FrameConverter, needs_mapping
from avdialog.media.images import pad_image
from avdialog.media.mp4_tracks import check_mp4_size, join_tracks, with_tracks
from avdialog.media.sound import Sound
from avdialog.media.soundtrack import Soundtrack
from avdialog.media.video import load_soundtrack
from avdialog.media.video_track import (
    FrameTimeline,
    VideoTrack,
)

_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
# The AAC encoder's limit.
_MAX_CHANNELS = 8
_TRIAL_BYTES = 1024**2
_ENCODER_OPTIONS = {
    "threads": 1,
    # With the macroblock tree, the same frames give different bytes from one run to the next.
    "x264-params": "mbtree=0",
    "movflags": "+faststart",
    # Untagged, a player would guess the colour matrix from the picture's size.
    "colorspace": "smpte170m",
    "color_range": "tv",
}

MAX_FPS = 60
#: Sound and picture this close count as starting together. AAC's own delay is less.
_IN_SYNC = 0.05
#: How much audio is checked for an inverted channel, which affects the whole recording.
_CHECKED_SECONDS = 30


@dataclass(frozen=True)
class Mp4:
    """An MP4 file's bytes, frame count and durations."""

    data: bytes
    frames: int
    #: In seconds. `sound_duration` is 0 if there is no audio stream.
    duration: float
    sound_duration: float


def plain_mp4(
    file: MediaFile,
    *,
    sound: bool,
    max_side: int | None = None,
    reshape: Callable[[Sound], Sound] | None = None,
) -> Mp4:
    """Return a video as a plain MP4, which every server decodes as a player shows it.

    Servers decode with OpenCV, decord or PyAV. They variously ignore rotation, pixel shape, HDR and
    edit lists, take the first stream, and time a frame by its number. In a plain MP4 none of that
    matters.

    The result is the file itself if it is plain, else a copy of the wanted tracks, else a copy
    of the picture with the sound encoded again, else a new encoding. Without `sound`, it holds no
    audio bytes. `reshape` transforms the soundtrack.
    """
    with open_container(file) as container:
        track = VideoTrack(container)
        audio = container.audio if sound else None
        timeline = track.read(track.timeline)
        plain = track.is_indexed_rightly and _is_plain_picture(container, track, timeline, max_side)

        def copy(*streams: Any) -> bytes | None:
            with open_media(file) as stream:
                return with_tracks(stream, [each.stream_index for each in streams if each])

        if plain and (audio is None or (reshape is None and _is_plain_sound(container, timeline))):
            data = copy(container.video, audio)
            if data is not None:
                sound_duration = audio.duration_seconds_from_header if audio else 0.0
                return Mp4(data, len(timeline.starts), timeline.duration, sound_duration)
        soundtrack = load_soundtrack(file) if audio else None
        if soundtrack:
            soundtrack = (reshape or Sound.in_phase)(soundtrack)
            if plain and (picture := copy(container.video)):
                data = join_tracks(picture, _encode_sound(soundtrack))
                return Mp4(data, len(timeline.starts), timeline.duration, soundtrack.duration)
        count = max(1, round(timeline.duration * frame_rate(timeline)))
        converter = FrameConverter(track.parameters, track.pixel_aspect, max_side)
        step = timeline.duration / count
        frames = _constant_rate_frames(container, track, converter, count, step)
        data = encode_video(container.untimed(frames), 1 / step, soundtrack)
        check_mp4_size(len(data))
        return Mp4(data, count, timeline.duration, soundtrack.duration if soundtrack else 0.0)


def encode_video(frames: Iterable[NDArray[np.uint8]], fps: float, sound: Sound | None) -> bytes:
    """Encode (height, width, 3) RGB frames, read one at a time, as an H.264 and AAC MP4.

    The sound starts with the first frame. An odd side grows by one pixel, as H.264 requires.
    """
    remaining = iter(frames)
    first = next(remaining, None)
    if first is None or not fps > 0:
        raise ValueError("a video needs at least one frame and a positive frame rate")
    check_decoder()
    import torch
    from torchcodec.encoders import Encoder

    height, width = first.shape[:2]
    encoder = Encoder()
    video = encoder.add_video(
        height=height + height % 2,
        width=width + width % 2,
        frame_rate=fps,
        device="cpu",
        codec="libx264",
        pixel_format="yuv420p",
        crf=20,
        preset="veryfast",
        extra_options=_ENCODER_OPTIONS,
    )
    write_sound = sound and _add_sound(encoder, sound)
    # Moving the index to the front rereads the output, which FFmpeg can do only with a path.
    with _scratch_file() as path:
        with encoder.open_file(path):
            for number, frame in enumerate(chain([first], remaining)):
                if frame.shape != (height, width, 3) or frame.dtype != np.uint8:
                    raise ValueError(
                        f"frame {number} is {frame.dtype} {frame.shape}, "
                        f"not uint8 {(height, width, 3)}"
                    )
                video.add_frames(torch.from_numpy(_planes(frame))[None])
            if write_sound:
                write_sound()
        data = path.read_bytes()
        # FFmpeg may close a file whose end it could not write, and report nothing.
        check_container(BytesIO(data))
        return data


def _encode_sound(sound: Sound) -> bytes:
    """Encode a sound as an MP4 of one AAC track."""
    from torchcodec.encoders import Encoder

    encoder, output = Encoder(), BytesIO()
    write_sound = _add_sound(encoder, sound)
    with encoder.open_file_like(output, format="mp4"):
        write_sound()
    return output.getvalue()


def _add_sound(encoder: Any, sound: Sound) -> Callable[[], None]:
    """Give an encoder an AAC stream. Return the function that writes it, once that is open."""
    import torch

    if len(sound.samples) > _MAX_CHANNELS:
        raise UnreadableError(
            f"its {len(sound.samples)} channels are past the limit of {_MAX_CHANNELS} for a video "
            "that is cut or encoded again. Mix it down, or keep only the channels that matter."
        )
    sound = sound if sound.rate in _AAC_RATES else sound.resampled(48_000)
    stream = encoder.add_audio(sample_rate=sound.rate, num_channels=len(sound.samples))
    samples = np.ascontiguousarray(sound.samples.clip(-1, 1), dtype=np.float32)
    return lambda: stream.add_samples(torch.from_numpy(samples))


@contextmanager
def _scratch_file() -> Iterator[Path]:
    """Yield a temporary path. If its disk is full, blame a failure on that, not on the media."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="avdialog-")
    except OSError as error:
        raise _disk_full_error(error) from error
    with folder:
        path = Path(folder.name) / "video.mp4"
        try:
            yield path
        except (RuntimeError, OSError, UnreadableError):
            # FFmpeg's errors do not always say why, so the write is tried again.
            try:
                with path.open("ab") as file:
                    file.write(os.urandom(_TRIAL_BYTES))
            except OSError as error:
                raise _disk_full_error(error) from error
            raise


def _disk_full_error(error: OSError) -> InputError:
    folder = tempfile.tempdir or os.environ.get("TMPDIR", "/tmp")
    return InputError(
        f"cannot write a video to the temporary folder {folder}: {error.strerror}.",
        "free some space there, or set TMPDIR to a folder with room, then repeat the command.",
    )


def _planes(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return a frame channels first, with even sides. In torch, this copy spins every core."""
    height, width = frame.shape[:2]
    planes = frame.transpose(2, 0, 1).copy()
    if height % 2 or width % 2:
        return np.pad(planes, ((0, 0), (0, height % 2), (0, width % 2)), mode="edge")
    return planes


def _is_plain_picture(
    container: Container, track: VideoTrack, timeline: FrameTimeline, max_side: int | None
) -> bool:
    stream, count = track.parameters, len(timeline.starts)
    step = timeline.duration / count
    return bool(
        container.layout == "mp4"
        and stream.codec == "h264"
        and stream.pixel_format in ("yuv420p", "yuvj420p")
        and (max_side is None or max(stream.width, stream.height) <= max_side)
        and track.pixel_aspect == 1
        and DISPLAY_MATRIX not in (stream.coded_side_data or {})
        and not needs_mapping(stream.color_transfer_characteristic, stream.color_primaries)
        and count == container.video.num_frames_from_header
        and np.abs(timeline.starts - np.arange(count) * step).max() <= max(step / 2, _IN_SYNC)
    )


def _is_plain_sound(container: Container, timeline: FrameTimeline) -> bool:
    audio = container.audio
    offset = (audio.begin_stream_seconds_from_header or 0) - timeline.starts[0]
    if not (audio.codec == "aac" and audio.duration_seconds_from_header) or abs(offset) > _IN_SYNC:
        return False
    if audio.num_channels == 1:
        return True
    # A server's own mix of an inverted channel would be silent.
    opening = Soundtrack(container).cut([(0, min(timeline.duration, _CHECKED_SECONDS))])
    return opening.in_phase() is opening


def frame_rate(timeline: FrameTimeline) -> float:
    """Return the mean frame rate, or the median if pauses lower the mean enough to lose motion."""
    mean = len(timeline.starts) / timeline.duration
    usual = 1 / float(np.median(np.diff([*timeline.starts, timeline.end])))
    return min(usual if usual > 1.1 * mean else mean, MAX_FPS)


def _constant_rate_frames(
    container: Container, track: VideoTrack, converter: FrameConverter, count: int, step: float
) -> Iterator[NDArray[np.uint8]]:
    """Yield the frame shown at the middle of each of `count` steps, at the first one's size."""
    frames = track.every_frame()
    origin, shown = next(frames)
    coming = next(frames, None)
    size, pixels = None, None
    for number in range(count):
        container.check_deadline()
        while coming and coming[0] <= origin + (number + 0.5) * step:
            shown, coming, pixels = coming[1], next(frames, None), None
        if pixels is None:
            image = converter.to_image(shown)
            size = size or image.size
            pixels = np.asarray(pad_image(image, size))
        yield pixels
