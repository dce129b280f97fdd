"""Whether a video holds nothing from some time on, so that it need not be cut there.

What counts is all that is in the file, not what a player shows. A server may ignore an edit list,
pick another track, or decode the padding of the last packet.
"""

import io
import struct
from collections import deque
from hashlib import sha256

import numpy as np

from avdialog.media.container import Container, Packets, open_container
from avdialog.media.files import MediaFile
from avdialog.media.mp4 import TABLES, is_simple
from avdialog.media.parts import Part, box_header
from avdialog.media.probe import PADDING
from avdialog.media.reading import opened
from avdialog.media.seeking import EPSILON
from avdialog.media.sound import to_float
from avdialog.media.video_track import IndexMismatch, VideoTrack

_SILENCE = 0.001  # -60 dB
# Enough for `PADDING` at 96 kHz, and for the decoder to settle.
_TAIL_PACKETS = 32
# A `free` box, which players skip: a mark, the seconds, and a hash of those and of the file.
_STAMP = struct.Struct(">I4s8sd32s")
_MARK = b"avdialog"


def stamped(data: bytes, seconds: float) -> bytes:
    """Append to an MP4 a box that records how many seconds were encoded.

    AAC rings on after a cut in the middle of a sound, which cannot be told from what followed it.
    """
    check = sha256(data + struct.pack(">d", seconds)).digest()
    return data + _STAMP.pack(_STAMP.size, b"free", _MARK, seconds, check)


def stamped_seconds(file: MediaFile) -> float | None:
    """Return the duration that `stamp_duration` wrote, if the file is unchanged since."""
    with opened(file) as stream:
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


def ends_by(file: MediaFile, end: float) -> bool:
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
        except IndexMismatch:
            return False
        if len(starts) != packet_counts[0] or starts[-1] - starts[0] >= end - EPSILON:
            return False
        return container.audio is None or _is_silent(container, packet_counts[1], starts[0], end)


def _stored_packets(file: MediaFile, container: Container) -> list[int] | None:
    """Count the video and audio packets. Return None if there are other or complex tracks."""
    streams = [each for each in (container.video, container.audio) if each is not None]
    with opened(file) as stream:
        whole = Part(stream, box_header, 0, stream.seek(0, io.SEEK_END))
        tracks = list(whole.find(b"moov", b"trak"))
        if not len(tracks) == len(streams) == container.stream_count:
            return None
        tracks = [tracks[each.stream_index] for each in streams]
        if any(whole.find(b"moov", b"mvex")) or not all(map(is_simple, tracks, (b"avc1", b"mp4a"))):
            return None
        return [int.from_bytes(next(t.find(*TABLES, b"stsz")).read()[8:12], "big") for t in tracks]


def _is_silent(container: Container, packet_count: int, origin: float, end: float) -> bool:
    """Return whether all audio from `end` on is silent padding."""
    from torchcodec.decoders import AudioPacketDecoder

    packets, tick = Packets(container, container.audio), float(container.audio.time_base)
    first = next(packets, None)
    if first is None or first.pts is None or first.pts * tick < origin - PADDING:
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
            if start > end + PADDING or (np.abs(late) > _SILENCE).any():
                return False
    return True
