"""Telling whether a video holds nothing from a cut on, and so can be used as it is."""

import io
import math
import struct
from collections import deque
from hashlib import sha256
from pathlib import Path

import numpy as np

from avdialog.base.errors import MediaError
from avdialog.media.container import Container, Packets, open_container
from avdialog.media.files import MediaFile, open_media
from avdialog.media.mp4_tracks import SAMPLE_TABLES, is_simple_track, whole_file
from avdialog.media.sound import to_float
from avdialog.media.video import MAX_PADDING_SECONDS, probe
from avdialog.media.video_track import EPSILON, IndexMismatchError, VideoTrack

_SILENCE = 0.001  # -60 dB
# Enough for `MAX_PADDING_SECONDS` at 96 kHz, and for the decoder to settle.
_TAIL_PACKETS = 32
# A `free` box, which players skip: a mark, the seconds, and a hash of those and of the file.
_STAMP = struct.Struct(">I4s8sd32s")
_MARK = b"avdialog"


def needs_no_cut(file: MediaFile, end: float, max_side: int | None) -> bool:
    """Return whether the file can serve unchanged as its excerpt from 0 to `end`."""
    seconds = _stamped_seconds(file)
    stamp_matches = (
        seconds is not None and seconds - EPSILON <= end <= seconds + MAX_PADDING_SECONDS
    )
    if stamp_matches and max_side is None:
        return True
    if not (stamp_matches or _ends_by(file, end)):
        return False
    info = probe(file)
    fits = max(info.width, info.height) <= (max_side or math.inf)
    return fits and info.duration - 1 <= end <= info.duration + MAX_PADDING_SECONDS


def stamp_duration(data: bytes, seconds: float) -> bytes:
    """Append to an MP4 a box that records how many seconds were encoded.

    AAC rings on after a cut in the middle of a sound, which cannot be told from what followed it.
    """
    check = sha256(data + struct.pack(">d", seconds)).digest()
    return data + _STAMP.pack(_STAMP.size, b"free", _MARK, seconds, check)


def is_intact(path: Path) -> bool:
    """Return whether a file that was stamped is as it was written."""
    try:
        return _stamped_seconds(MediaFile(path.name, path).long()) is not None
    except MediaError:
        return False


def _stamped_seconds(file: MediaFile) -> float | None:
    """Return the duration that `stamp_duration` wrote, if the file is unchanged since."""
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
        if container.layout != "mp4" or container.video is None:
            return False
        if container.stated_end(container.video) > end + 2:  # which spares reading its packets
            return False
        if not (packet_counts := _stored_packets(file, container)):
            return False
        track = VideoTrack(container)
        try:
            starts = track.timeline().starts
        except IndexMismatchError:
            return False
        if len(starts) != packet_counts[0] or starts[-1] - starts[0] >= end - EPSILON:
            return False
        return container.audio is None or _is_silent(container, packet_counts[1], starts[0], end)


def _stored_packets(file: MediaFile, container: Container) -> list[int] | None:
    """Count the video and audio packets. Return None if there are other or complex tracks."""
    streams = [each for each in (container.video, container.audio) if each is not None]
    with open_media(file) as stream:
        whole = whole_file(stream)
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
