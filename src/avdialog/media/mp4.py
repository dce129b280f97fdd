"""MP4 output: H.264 and AAC encoding, and conversion to a form that all servers decode alike."""

import os
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from avdialog.base.errors import InputError
from avdialog.media.container import (
    Container,
    ContainerPart,
    box_header,
    check_container,
    open_container,
)
from avdialog.media.decoder import check_decoder
from avdialog.media.files import MediaFile, UnreadableError, damaged_error, open_media
from avdialog.media.images import pad_image
from avdialog.media.sound import Sound
from avdialog.media.video import Soundtrack, load_soundtrack
from avdialog.media.video_track import (
    DISPLAY_MATRIX,
    FrameConverter,
    FrameTimeline,
    IndexMismatchError,
    VideoTrack,
    needs_mapping,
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

#: The file is held in memory, and again as base64.
MAX_BYTES = 256 * 1024**2
MAX_FPS = 60
#: Sound and picture this close count as starting together. AAC's own delay is less.
_IN_SYNC = 0.05
#: How much audio is checked for an inverted channel, which affects the whole recording.
_CHECKED_SECONDS = 30
SAMPLE_TABLES = (b"mdia", b"minf", b"stbl")
_FILE_TYPE = struct.pack(">I4s4sI12s", 28, b"ftyp", b"isom", 512, b"isomiso2mp41")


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

    The result is the file itself if it is plain, else a copy of the wanted tracks, else a new
    encoding. Without `sound`, it holds no audio bytes. `reshape` transforms the soundtrack.
    """
    with open_container(file) as container:
        track = VideoTrack(container)
        audio = container.audio if sound else None
        try:
            timeline = track.scan()
            plain = _is_plain_picture(container, track, timeline, max_side)
        except IndexMismatchError:
            timeline, plain = track.decoded_timeline(), False
        if plain and (audio is None or (reshape is None and _is_plain_sound(container, timeline))):
            kept = [each.stream_index for each in (container.video, audio) if each is not None]
            with open_media(file) as stream:
                data = _with_tracks(stream, kept)
            if data is not None:
                sound_duration = audio.duration_seconds_from_header if audio else 0.0
                return Mp4(data, len(timeline.starts), timeline.duration, sound_duration)
        soundtrack = load_soundtrack(file) if audio else None
        if soundtrack:
            soundtrack = (reshape or Sound.in_phase)(soundtrack)
        count = max(1, round(timeline.duration * frame_rate(timeline)))
        converter = FrameConverter(track.parameters, track.pixel_aspect, max_side)
        step = timeline.duration / count
        frames = _constant_rate_frames(container, track, converter, count, step)
        data = encode_video(frames, 1 / step, soundtrack)
        _check_size(len(data))
        return Mp4(data, count, timeline.duration, soundtrack.duration if soundtrack else 0.0)


def encode_video(frames: Iterable[NDArray[np.uint8]], fps: float, sound: Sound | None) -> bytes:
    """Encode (height, width, 3) RGB frames, read one at a time, as an H.264 and AAC MP4.

    The sound starts with the first frame. An odd side grows by one pixel, as H.264 requires.
    """
    remaining = iter(frames)
    first = next(remaining, None)
    if first is None or not fps > 0:
        raise ValueError("a video needs at least one frame and a positive frame rate")
    if sound is not None and len(sound.samples) > _MAX_CHANNELS:
        raise UnreadableError(
            f"its {len(sound.samples)} channels are past the limit of {_MAX_CHANNELS} for a video "
            "that is cut or encoded again. Mix it down, or keep only the channels that matter."
        )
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
    if sound is not None:
        sound = sound if sound.rate in _AAC_RATES else sound.resampled(48_000)
        audio = encoder.add_audio(sample_rate=sound.rate, num_channels=len(sound.samples))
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
            if sound is not None:
                samples = np.ascontiguousarray(sound.samples.clip(-1, 1), dtype=np.float32)
                audio.add_samples(torch.from_numpy(samples))
        data = path.read_bytes()
        # FFmpeg may close a file whose end it could not write, and report nothing.
        check_container(BytesIO(data))
        return data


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


def _with_tracks(stream: BinaryIO, kept: Sequence[int]) -> bytes | None:
    """Return the MP4 with only these tracks, or None if its layout is too complex to copy."""
    size = stream.seek(0, os.SEEK_END)
    file = ContainerPart(stream, box_header, 0, size)
    tracks = list(file.find(b"moov", b"trak"))
    brand = next((part.read()[:4] for part in file.find(b"ftyp")), b"qt  ")
    # QuickTime describes sound in its own way, and a fragmented file has no tables.
    if (brand == b"qt  " and len(kept) > 1) or any(file.find(b"moov", b"mvex")):
        return None
    for index, codec in zip(kept, (b"avc1", b"mp4a"), strict=False):
        if index >= len(tracks) or not is_simple_track(tracks[index], codec):
            return None
    if len(kept) == len(tracks) and brand != b"qt  ":
        return _read_content(file)
    return _copy_tracks(file, [tracks[index] for index in kept])


def is_simple_track(track: ContainerPart, codec: bytes) -> bool:
    """Return whether a track uses only `codec`, has its data in this file and is not spliced."""
    formats = [table.read()[4:16] for table in track.find(*SAMPLE_TABLES, b"stsd")]
    sources = track.find(b"mdia", b"minf", b"dinf", b"dref")
    return (
        [(each[:4], each[8:]) for each in formats] == [(b"\0\0\0\1", codec)]
        and all(entry.read()[3] & 1 for each in sources for entry in each.find(None, skip=8))
        and any(track.find(*SAMPLE_TABLES, b"stsz"))
        and all(edits.read()[4:8] == b"\0\0\0\1" for edits in track.find(b"edts", b"elst"))
    )


def _copy_tracks(file: ContainerPart, tracks: Sequence[ContainerPart]) -> bytes:
    """Build an MP4 of these tracks' chunks, in their original order and after the index."""
    header = _box(b"mvhd", _read_content(next(file.find(b"moov", b"mvhd"))))
    tables = [_chunks(track) for track in tracks]
    starts, sizes = (np.concatenate(column) for column in zip(*tables, strict=True))
    if (starts < 0).any() or (starts + sizes > file.end).any():
        raise damaged_error("its index points outside it")
    _check_size(int(sizes.sum()))
    order = np.argsort(starts, kind="stable")
    places = np.empty_like(starts)
    places[order] = np.cumsum(sizes[order]) - sizes[order]
    shares = np.split(places, np.cumsum([len(table[0]) for table in tables])[:-1])

    def front(at: int) -> bytes:
        moved = (
            _relocate_track(track, at + share) for track, share in zip(tracks, shares, strict=True)
        )
        index = _box(b"moov", header + b"".join(moved))
        return _FILE_TYPE + index + struct.pack(">I4s", 8 + int(sizes.sum()), b"mdat")

    output = BytesIO()
    output.write(front(len(front(0))))
    for chunk in order:
        file.stream.seek(starts[chunk])
        output.write(file.stream.read(sizes[chunk]))
    return output.getvalue()


def _chunks(track: ContainerPart) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the offset and size of each of a track's chunks, by ISO 14496-12, 8.7."""
    name, offsets = _offsets(track)
    starts = _read_table(offsets, ">u8" if name == b"co64" else ">u4", 1)[:, 0]
    runs = _read_table(next(track.find(*SAMPLE_TABLES, b"stsc")), ">u4", 3)
    counts = runs[np.searchsorted(runs[:, 0], np.arange(len(starts)) + 1, "right") - 1, 1]
    table = _read_content(next(track.find(*SAMPLE_TABLES, b"stsz")))
    sample_size, total = struct.unpack_from(">II", table, 4)
    if sample_size:
        return starts, counts * sample_size
    ends = np.cumsum([0, *np.frombuffer(table, ">u4", total, 12).tolist()])
    return starts, np.diff(ends[np.minimum(np.cumsum(counts), total)], prepend=0)


def _offsets(track: ContainerPart) -> tuple[bytes, ContainerPart]:
    return next((n, part) for n in (b"stco", b"co64") for part in track.find(*SAMPLE_TABLES, n))


def _relocate_track(track: ContainerPart, starts: NDArray[np.int64]) -> bytes:
    """Return a track's box with new chunk offsets, and without its links to other tracks."""
    content = bytearray(_read_content(track))
    name, offsets = _offsets(track)
    table = starts.astype(">u8" if name == b"co64" else ">u4").tobytes()
    at = offsets.start + 8 - track.start
    content[at : at + len(table)] = table
    for links in track.find(b"tref"):
        content[links.start - 4 - track.start : links.start - track.start] = b"free"
    return _box(b"trak", bytes(content))


def _read_table(table: ContainerPart, kind: str, columns: int) -> NDArray[np.int64]:
    content = _read_content(table)
    count = int.from_bytes(content[4:8], "big") * columns
    return np.frombuffer(content, kind, count, 8).astype(np.int64).reshape(-1, columns)


def _read_content(part: ContainerPart) -> bytes:
    _check_size(part.end - part.start)
    part.stream.seek(part.start)
    return part.stream.read(part.end - part.start)


def _box(name: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), name) + content


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableError(
            f"at {size:,} bytes it is past the limit of {MAX_BYTES:,} for a video sent as a file. "
            "Set max_side, or send it as frames."
        )
