"""WAV reader, in numpy alone.

It is ours because `soundfile`, which reads the same samples in eight encodings, accepts a cut file
and takes a streamed header of size 0 for an empty recording.
"""

import re
import struct
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from mmap import ACCESS_READ, mmap
from typing import BinaryIO, NamedTuple

import numpy as np

from avdialog.media.files import UnreadableError, damaged_error, truncated_error
from avdialog.media.sound import PCM, Samples, Sound, check_size, to_float

WavBytes = bytes | mmap

# Writers that stream (FFmpeg, SoX, espeak, arecord) leave a size of 0, or one from here up.
_PLACEHOLDER = 0x7FFF0000
# Some writers count the header into the data's size.
_MISCOUNT = 44
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_TAG_CHUNKS = (b"LIST", b"id3 ", b"ID3 ")
# What taggers and transfers append to a file: ID3v2, ID3v1, APE, or a line of text.
_APPENDED = re.compile(rb"ID3[\2-\4]\0|TAG(?:.{125}|\+.{351})\Z|APETAGEX|[\s -~]{0,256}\Z", re.S)
_ZEROS = re.compile(rb"\0*")

_FLOAT, _A_LAW, _MU_LAW, _EXTENSIBLE = 3, 6, 7, 0xFFFE
_WIDTHS = {PCM: (1, 2, 3, 4), _FLOAT: (4, 8), _A_LAW: (1,), _MU_LAW: (1,)}


class WavSegment(NamedTuple):
    """One header's `fmt ` chunk, the size that it states, and the byte spans of its samples."""

    form: bytes
    size: int
    spans: list[tuple[int, int]]


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


@dataclass(frozen=True)
class Wav:
    """A parsed WAV file. `regular` says that it has a basic header whose sizes are correct."""

    encoding: int
    channels: int
    rate: int
    width: int
    body: memoryview
    regular: bool
    #: Whether samples followed those that its first header counts.
    joined: bool

    @property
    def is_plain(self) -> bool:
        return self.regular and self.encoding == PCM and self.width == 2

    @property
    def duration(self) -> float:
        return len(self.body) / (self.rate * self.channels * self.width)

    @property
    def is_compressed(self) -> bool:
        return self.width not in _WIDTHS.get(self.encoding, ())

    def decode(self) -> Sound:
        count = len(self.body) // (self.width * self.channels) * self.channels
        if self.encoding in (_A_LAW, _MU_LAW):
            codes = np.frombuffer(self.body, np.uint8, count).reshape(-1, self.channels)
            return Sound(np.ascontiguousarray(_g711(self.encoding)[codes.T]), self.rate)
        if self.width == 3:
            wide = np.zeros((count, 4), np.uint8)
            wide[:, 1:] = np.frombuffer(self.body, np.uint8, count * 3).reshape(-1, 3)
            raw = wide.view("<i4")
        else:
            kind = "f" if self.encoding == _FLOAT else "u" if self.width == 1 else "i"
            raw = np.frombuffer(self.body, f"<{kind}{self.width}", count)
        return Sound(to_float(raw.reshape(-1, self.channels).T), self.rate)


def parse_wav(data: WavBytes) -> Wav:
    """Parse a WAV file. Concatenated files, and samples that follow a file, are read as one."""
    segments = wav_segments(data)
    form, size, _ = segments[0]
    encoding, channels, rate, width, block = _parse_format(form)
    if channels and encoding == PCM and width == 3 and block == 4 * channels:
        raise UnreadableError("its 24-bit samples are padded to 32 bits. Convert it to 16-bit WAV.")
    if any(_parse_format(segment.form) != _parse_format(form) for segment in segments):
        raise UnreadableError(
            "it is WAV files end to end that differ in sample rate, channels or format. "
            "Convert them to one format, and join them with an audio program."
        )
    frame = max(1, width * channels)
    sizes = [sum(stop - start for start, stop in segment.spans) for segment in segments]
    check_size(channels, sum(sizes) // frame, rate)
    if sum(sizes) < frame:
        raise UnreadableError("it holds no samples. Record or export it again.")
    view, joined = memoryview(data), _is_joined(segments)
    if joined:
        wholes = (b"".join(view[slice(*span)] for span in segment.spans) for segment in segments)
        # Half a sample at a segment's end would turn all that follows into noise.
        body = memoryview(b"".join(each[: len(each) // frame * frame] for each in wholes))
    else:
        body = view[slice(*segments[0].spans[0])]
    basic = int.from_bytes(form[:2], "little") == encoding and block == frame
    sizes_match = int.from_bytes(data[4:8], "little") == len(data) - 8 and size == len(body)
    regular = basic and sizes_match and size % frame == 0 and not joined
    wav = Wav(encoding, channels, rate, width, body, regular, joined)
    if joined and wav.is_compressed:
        raise UnreadableError(
            "it is a compressed WAV file with more sound than its header counts. "
            "Convert each part to 16-bit WAV before joining them."
        )
    return wav


def merge_wav_segments(stream: BinaryIO) -> BinaryIO:
    """Return `stream`, or one valid WAV if it has segments that FFmpeg would not read."""
    stream.seek(0)
    if not is_wav(stream.read(12)):
        return stream
    data: WavBytes
    if isinstance(stream, BytesIO):
        data = stream.getvalue()
    else:
        data = mmap(stream.fileno(), 0, access=ACCESS_READ)
    try:
        segments = wav_segments(data)
    except UnreadableError:
        return stream  # FFmpeg decides whether a faulty header is readable.
    if not _is_joined(segments):
        return stream
    body, form = parse_wav(data).body, segments[0].form
    chunk = struct.pack("<4sI", b"fmt ", len(form)) + form + bytes(len(form) % 2)
    riff = struct.pack("<4sI4s", b"RIFF", 12 + len(chunk) + len(body), b"WAVE")
    return BytesIO(b"".join((riff, chunk, struct.pack("<4sI", b"data", len(body)), body)))


def wav_segments(data: WavBytes) -> list[WavSegment]:
    """Locate the samples of a WAV file, as one segment for each header in it.

    A server that streams speech sends a whole file for each chunk, or one header that counts only
    the first chunk. Saved as it came, such a stream plays its first chunk alone in most programs.
    """
    segments: list[WavSegment] = []
    at = 0
    while at < len(data) or not segments:
        segment, at = _parse_segment(data, at)
        segments.append(segment)
    return segments


def _parse_segment(data: WavBytes, origin: int) -> tuple[WavSegment, int]:
    """Parse the WAV file that begins at `origin`. Return it and the offset of the next one."""
    form, size, start = _parse_header(data, origin)
    if start + size == len(data):
        return WavSegment(form, size, [(start, len(data))]), len(data)
    if size >= _PLACEHOLDER or (size == 0 and data[start : start + 4] not in _TAG_CHUNKS):
        stop = _next_file(data, start)
        return WavSegment(form, size, [(start, stop)]), stop
    if size > (present := len(data) - start) + _MISCOUNT:
        raise truncated_error(
            f"it has {present:,} of the {size:,} bytes of sound that its header states"
        )
    # A header may state the length of the whole stream, and others follow it all the same.
    stop = _next_file(data, start)
    end = min(start + size, stop)
    stated_end = origin + 8 + int.from_bytes(data[origin + 4 : origin + 8], "little")
    rest = _after_chunks(data, end, size % 2, min(stated_end, len(data)))
    stop = stop if rest <= stop else _next_file(data, rest)  # a tag may hold a WAV file
    spans = [(start, end)]
    if rest < stop and not _APPENDED.match(data, rest, stop):
        spans.append((rest, stop))
    return WavSegment(form, size, spans), stop


def _parse_header(data: WavBytes, origin: int) -> tuple[bytes, int, int]:
    """Return the `fmt ` chunk, the stated size of the samples, and their offset."""
    form, long_size, at = b"", None, origin + 12
    while True:
        if at + 8 > len(data):
            raise truncated_error("it ends before its samples begin")
        name, size = struct.unpack_from("<4sI", data, at)
        at += 8
        if name == b"data":
            break
        if name == b"fmt ":
            form = data[at : at + size]
        elif name == b"ds64":
            long_size = int.from_bytes(data[at + 8 : at + 16], "little")
        elif name == b"\0\0\0\0":
            raise damaged_error("its header is blank")
        at += size + size % 2
    if len(form) < 16:
        raise damaged_error("its header gives no sample format")
    return form, size if long_size is None else long_size, at


def _next_file(data: WavBytes, start: int) -> int:
    at = start + 8
    while (at := data.find(b"WAVE", at)) >= 0:
        if is_wav(data[at - 8 : at + 4]):
            return at - 8
        at += 4
    return len(data)


def _after_chunks(data: WavBytes, at: int, pad: int, stated_end: int) -> int:
    """Return the offset past the tags and padding that follow the samples at `at`."""
    while True:
        # A chunk of odd size should be followed by a zero, which some writers leave out.
        start = at + (pad and data[at : at + 1] == b"\0")
        head = data[start : start + 12]
        if is_wav(head):
            return start
        if len(head) < 8 or not _CHUNK_NAME.match(head):
            break
        size = int.from_bytes(head[4:8], "little")
        if start + 8 + size > len(data):
            if head[:4] in _TAG_CHUNKS:
                return len(data)  # cut short, which loses no sound
            break
        at, pad = start + 8 + size, size % 2
    if at < stated_end and (stated_end - at < 8 or _ZEROS.fullmatch(data, at, stated_end)):
        return stated_end
    return start if start == len(data) or _APPENDED.match(data, start) else at


def _is_joined(segments: list[WavSegment]) -> bool:
    return len(segments) > 1 or len(segments[0].spans) > 1


def _parse_format(form: bytes) -> tuple[int, int, int, int, int]:
    """Parse the encoding, channels, rate, bytes per sample and bytes per frame."""
    tag, channels, rate, _, block, bits = struct.unpack_from("<HHIIHH", form)
    encoding = int.from_bytes(form[24:26], "little") if tag == _EXTENSIBLE else tag
    return encoding, channels, rate, (bits + 7) // 8, block


@cache
def _g711(encoding: int) -> Samples:
    """Return the sample value of each byte, by ITU-T G.711."""
    code = np.arange(256) ^ (0xFF if encoding == _MU_LAW else 0x55)
    exponent, mantissa, high = code >> 4 & 7, code & 15, code > 127
    if encoding == _MU_LAW:
        size, negative = ((mantissa * 8 + 132) << exponent) - 132, high
    else:
        size = np.where(exponent, (mantissa * 16 + 264) << exponent >> 1, mantissa * 16 + 8)
        negative = ~high
    return np.asarray(np.where(negative, -size, size) / 32768, np.float32)
