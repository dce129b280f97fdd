"""Excerpts of recordings, cached on disk.

Only this module hides what follows a cut from a model.

Times are seconds on the clock of `sample_frames` and `load_soundtrack`. Everything here takes
files of up to 64 GiB; to hash or check such a file, use `file.long()`.
"""

import io
import math
import os
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from avdialog.base.errors import MediaError
from avdialog.base.paths import cache_dir
from avdialog.base.writers import write_bytes, write_error
from avdialog.media.container import Container, ContainerPart, Packets, box_header, open_container
from avdialog.media.files import MediaCache, MediaFile, open_media
from avdialog.media.images import pad_image
from avdialog.media.mp4 import MAX_FPS, SAMPLE_TABLES, encode_video, frame_rate, is_simple_track
from avdialog.media.sound import Sound, to_float
from avdialog.media.video import MAX_PADDING_SECONDS, RecordingInfo, Soundtrack, probe
from avdialog.media.video_track import (
    EPSILON,
    FrameConverter,
    FrameRange,
    FrameTimeline,
    IndexMismatchError,
    SeekingTrack,
    VideoTrack,
)

MAX_BYTES = 10 * 1024**3
# A file that was requested this recently may be about to be opened, so it is not pruned.
_IN_USE_SECONDS = 60

Spans = Sequence[tuple[float, float]]

_SILENCE = 0.001  # -60 dB
# Enough for `MAX_PADDING_SECONDS` at 96 kHz, and for the decoder to settle.
_TAIL_PACKETS = 32
# A `free` box, which players skip: a mark, the seconds, and a hash of those and of the file.
_STAMP = struct.Struct(">I4s8sd32s")
_MARK = b"avdialog"


#: Raise it whenever the same spans would be cut differently, so that stored excerpts are not used.
_EXCERPT_VERSION = 1
_MIN_SPAN_SECONDS = 0.001
_UNCUT, _HASHES = MediaCache(), MediaCache()


def excerpt(file: MediaFile, spans: Spans, *, max_side: int | None = None) -> MediaFile:
    """Return an MP4 of the frames and samples in these half-open spans, joined.

    Nothing is opened until the result is. Spans must be in order, and those that overlap are
    merged.
    """
    if max_side is not None and max_side < 1:
        raise ValueError(f"max_side must be at least 1, not {max_side}")
    spans = _merge_spans(file, spans)
    name = _excerpt_name(file, spans, "mp4")
    return MediaFile(name, partial(_make_video_excerpt, file.long(), spans, max_side))


def sound_excerpt(file: MediaFile, start: float, end: float) -> MediaFile:
    """Return a 16-bit WAV of the samples in [`start`, `end`), which is cut when it is opened."""
    spans = _merge_spans(file, [(start, end)])
    name = _excerpt_name(file, spans, "wav")
    return MediaFile(name, partial(_make_sound_excerpt, file.long(), spans))


def _merge_spans(file: MediaFile, spans: Spans) -> Spans:
    merged: list[tuple[float, float]] = []
    for start, end in spans:
        earliest = merged[-1][0] if merged else 0
        if not (earliest <= start and start + _MIN_SPAN_SECONDS <= end < math.inf):
            raise MediaError(
                f"{file.name}: cannot be cut from {start:g} s to {end:g} s. "
                "Give spans in order, from 0 s on, each of at least a millisecond."
            )
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], float(end))
        else:
            merged.append((float(start), float(end)))
    if not merged:
        raise MediaError(f"{file.name}: no part of it was asked for. Give at least one span.")
    return tuple(merged)


def _excerpt_name(file: MediaFile, spans: Spans, suffix: str) -> str:
    return f"{file.name}@{round(spans[0][0], 3)}-{round(spans[-1][1], 3)}.{suffix}"


def _make_video_excerpt(file: MediaFile, spans: Spans, max_side: int | None) -> bytes | Path:
    file = file.resolved()
    (start, end), *others = spans
    needs_no_cut = partial(_needs_no_cut, file, end, max_side)
    if not (start or others) and _UNCUT.get((end, max_side), file, needs_no_cut):
        assert not callable(file.source)
        return file.source
    return _cut_once(file, spans, max_side, "mp4", lambda c: _cut_video(c, spans, max_side))


def _make_sound_excerpt(file: MediaFile, spans: Spans) -> Path:
    return _cut_once(file.resolved(), spans, None, "wav", lambda c: Soundtrack(c).cut(spans).wav())


def _needs_no_cut(file: MediaFile, end: float, max_side: int | None) -> bool:
    """Return whether the file can serve unchanged as its excerpt from 0 to `end`."""
    seconds = _stamped_seconds(file)
    stamp_matches = (
        seconds is not None and seconds - EPSILON <= end <= seconds + MAX_PADDING_SECONDS
    )
    if stamp_matches and max_side is None:
        return True
    info = _check_spans(file, [(0, end)])
    if not info.has_video or max(info.width, info.height) > (max_side or math.inf):
        return False
    return stamp_matches or (info.duration <= end + 1 and _ends_by(file, end))


def _cut_once(
    file: MediaFile, spans: Spans, side: int | None, suffix: str, cut: Callable[[Container], bytes]
) -> Path:
    """Return the path of an excerpt in the disk cache, calling `cut` if it is not there."""

    def make() -> bytes:
        _check_spans(file, spans)
        with open_container(file) as container:
            return cut(container)

    key = _EXCERPT_VERSION, _HASHES.get("hash", file, file.content_hash), spans, side
    return _cached_excerpt(f"{sha256(repr(key).encode()).hexdigest()[:32]}.{suffix}", make)


def _check_spans(file: MediaFile, spans: Spans) -> RecordingInfo:
    """Probe the file, and raise if the spans pass its end."""
    info = probe(file)
    start, end = spans[-1]
    # Programs disagree on a file's length by its last frame and its padding.
    if start >= info.duration or end > info.duration + MAX_PADDING_SECONDS:
        raise MediaError(
            f"{file.name}: the span from {start:g} s to {end:g} s passes its end at "
            f"{info.duration:g} s. Correct the times, or give the whole recording."
        )
    return info


def _cached_excerpt(name: str, make: Callable[[], bytes]) -> Path:
    """Return the cached file `name`, which begins with a hash, calling `make` if it is absent.

    A lock ensures that each excerpt is encoded once for all models, processes and runs.
    """
    from filelock import FileLock

    path = cache_dir() / "excerpts" / name
    try:
        if not _touch_if_present(path):
            (path.parent / "locks").mkdir(parents=True, exist_ok=True)
            # Locks are shared between names, since none can safely be removed.
            with FileLock(path.parent / "locks" / name[:3]):
                if not _touch_if_present(path):
                    write_bytes(path, make())
                    _prune(path.parent)
    except OSError as error:
        raise write_error(path, error) from error
    return path


def _touch_if_present(path: Path) -> bool:
    """Return whether the file exists, and update its access time, which no cache key includes."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    with suppress(OSError):  # It may be another user's.
        os.utime(path, ns=(time.time_ns(), status.st_mtime_ns))
    return status.st_size > 0


def _prune(folder: Path) -> None:
    """Remove the least recently used files, down to the size limit."""
    files = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.is_file():
                    files.append((entry.stat().st_atime, entry.stat().st_size, entry.name))
    excess = sum(size for _, size, _ in files) - MAX_BYTES
    for used, size, name in sorted(files):
        if excess <= 0 or used > time.time() - _IN_USE_SECONDS:
            return
        with suppress(OSError):
            (folder / name).unlink()
        excess -= size


def _cut_video(container: Container, spans: Spans, max_side: int | None) -> bytes:
    """Encode the spans of a video, joined, as a plain MP4 stamped with their total length."""
    sound = None if container.audio is None else Soundtrack(container).cut(spans)
    track = SeekingTrack(container)
    try:
        data = _encode_spans(track, spans, max_side, sound)
    except IndexMismatchError:
        track.disable_seeking()
        data = _encode_spans(track, spans, max_side, sound)
    return _stamp_duration(data, sum(end - start for start, end in spans))


def _encode_spans(
    track: SeekingTrack, spans: Spans, max_side: int | None, sound: Sound | None
) -> bytes:
    ranges, starts, total = [], [], 0.0
    for start, end in spans:
        ranges.append(track.stretch(track.zero + start, track.zero + end))
        starts += [total, *(total + time - track.zero - start for time in ranges[-1].starts[1:])]
        total += end - start
    repeats = _repeat_counts(starts, total)
    converter = FrameConverter(track.parameters, track.pixel_aspect, max_side)
    frames = _frame_arrays(track, ranges, converter, repeats)
    return encode_video(frames, sum(repeats) / total, sound)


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
    track: SeekingTrack,
    ranges: Sequence[FrameRange],
    converter: FrameConverter,
    repeats: Sequence[int],
) -> Iterator[NDArray[np.uint8]]:
    """Yield the frames as arrays, repeated as given and all at the first one's size."""
    frames = (frame for stretch in ranges for frame in track.frames(stretch))
    size = None
    for frame, times in zip(frames, repeats, strict=True):
        if times:
            image = converter.to_image(frame)
            size = size or image.size
            yield from [np.asarray(pad_image(image, size))] * times


def _stamp_duration(data: bytes, seconds: float) -> bytes:
    """Append to an MP4 a box that records how many seconds were encoded.

    AAC rings on after a cut in the middle of a sound, which cannot be told from what followed it.
    """
    check = sha256(data + struct.pack(">d", seconds)).digest()
    return data + _STAMP.pack(_STAMP.size, b"free", _MARK, seconds, check)


def _stamped_seconds(file: MediaFile) -> float | None:
    """Return the duration that `_stamp_duration` wrote, if the file is unchanged since."""
    with open_media(file) as stream:
        size = stream.seek(0, io.SEEK_END) - _STAMP.size
        if size <= 0:
            return None
        stream.seek(size)
        _, _, mark, seconds, check = _STAMP.unpack(stream.read())
        if mark != _MARK:
            return None
        stream.seek(0)
        digest = sha256()
        while piece := stream.read(min(size - stream.tell(), 1 << 20)):
            digest.update(piece)
        digest.update(struct.pack(">d", seconds))
        return float(seconds) if digest.digest() == check else None


def _ends_by(file: MediaFile, end: float) -> bool:
    """Return whether an H.264 and AAC MP4 has no frame, and only silent padding, from `end` on.

    All that is in the file counts, not only what a player shows. A server may ignore an edit list,
    pick another track, or decode the padding of the last packet.
    """
    with open_container(file) as container:
        if container.layout != "mp4" or not (packet_counts := _stored_packets(file, container)):
            return False
        track = VideoTrack(container)
        try:
            starts = track.scan().starts
        except IndexMismatchError:
            return False
        if len(starts) != packet_counts[0] or starts[-1] - starts[0] >= end - EPSILON:
            return False
        return container.audio is None or _is_silent(container, packet_counts[1], starts[0], end)


def _stored_packets(file: MediaFile, container: Container) -> list[int] | None:
    """Count the video and audio packets. Return None if there are other or complex tracks."""
    streams = [each for each in (container.video, container.audio) if each is not None]
    with open_media(file) as stream:
        whole = ContainerPart(stream, box_header, 0, stream.seek(0, io.SEEK_END))
        tracks = list(whole.find(b"moov", b"trak"))
        if not len(tracks) == len(streams) == container.stream_count:
            return None
        tracks = [tracks[each.stream_index] for each in streams]
        simple = map(is_simple_track, tracks, (b"avc1", b"mp4a"))
        if any(whole.find(b"moov", b"mvex")) or not all(simple):
            return None
        tables = (next(track.find(*SAMPLE_TABLES, b"stsz")) for track in tracks)
        return [int.from_bytes(table.read()[8:12], "big") for table in tables]


def _is_silent(container: Container, packet_count: int, origin: float, end: float) -> bool:
    """Return whether all audio from `end` on is silent padding."""
    from torchcodec.decoders import AudioPacketDecoder

    packets, tick = Packets(container, container.audio), float(container.audio.time_base)
    first = next(packets, None)
    if first is None or first.pts is None or first.pts * tick < origin - MAX_PADDING_SECONDS:
        return False
    tail, count = deque([first], _TAIL_PACKETS), 1
    for packet in packets:
        tail.append(packet)
        count += 1
    if count != packet_count:
        return False
    decoder = AudioPacketDecoder(packets.parameters)
    for number, packet in enumerate(tail, count - len(tail)):
        # Without the flags and side data that tell a decoder to hide some of it.
        bare = type(packet).from_tensor(packet.data, pts=packet.pts, dts=packet.dts)
        for frame in decoder.decode(bare):
            samples, rate = to_float(frame.data.numpy()), frame.sample_rate
            # Samples are placed by their timestamp or by their count, so the later one decides.
            counted = first.pts * tick + number * samples.shape[1] / rate
            start = max(packet.pts * tick, counted) - origin
            late = samples[:, max(0, int((end - start) * rate + 0.5)) :]
            if start > end + MAX_PADDING_SECONDS or (np.abs(late) > _SILENCE).any():
                return False
    return True
