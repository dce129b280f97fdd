"""WAV files, read with numpy alone."""

import struct
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from mmap import ACCESS_READ, mmap
from typing import BinaryIO

import numpy as np

from avdialog.media.reading import Unreadable
from avdialog.media.riff import Data, Piece, wav_pieces
from avdialog.media.riff import is_wav as is_wav
from avdialog.media.sound import Samples, Sound, check_size, to_float

_PCM, _FLOAT, _A_LAW, _MU_LAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
_WIDTHS = {_PCM: (1, 2, 3, 4), _FLOAT: (4, 8), _A_LAW: (1,), _MU_LAW: (1,)}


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
        return self.regular and self.encoding == _PCM and self.width == 2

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


def parse_wav(data: Data) -> Wav:
    """Parse a WAV file. Concatenated files, and samples that follow a file, are read as one.

    The reader is ours because audio libraries accept a cut file without an error.
    """
    segments = wav_pieces(data)
    form, size, _ = segments[0]
    encoding, channels, rate, width, block = _parse_format(form)
    if channels and encoding == _PCM and width == 3 and block == 4 * channels:
        raise Unreadable("its 24-bit samples are padded to 32 bits. Convert it to 16-bit WAV.")
    if any(_parse_format(segment.form) != _parse_format(form) for segment in segments):
        raise Unreadable(
            "it is WAV files end to end that differ in sample rate, channels or format. "
            "Convert them to one format, and join them with an audio program."
        )
    frame = max(1, width * channels)
    sizes = [sum(stop - start for start, stop in segment.spans) for segment in segments]
    check_size(channels, sum(sizes) // frame, rate)
    if sum(sizes) < frame:
        raise Unreadable("it holds no samples. Record or export it again.")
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
        raise Unreadable(
            "it is a compressed WAV file with more sound than its header counts. "
            "Convert each part to 16-bit WAV before joining them."
        )
    return wav


def rejoined(stream: BinaryIO) -> BinaryIO:
    """Return `stream`, or one valid WAV if it has segments that FFmpeg would not read."""
    stream.seek(0)
    if not is_wav(stream.read(12)):
        return stream
    data: Data
    if isinstance(stream, BytesIO):
        data = stream.getvalue()
    else:
        data = mmap(stream.fileno(), 0, access=ACCESS_READ)
    try:
        segments = wav_pieces(data)
    except Unreadable:
        return stream  # FFmpeg decides whether a faulty header is readable.
    if not _is_joined(segments):
        return stream
    body, form = parse_wav(data).body, segments[0].form
    chunk = struct.pack("<4sI", b"fmt ", len(form)) + form + bytes(len(form) % 2)
    riff = struct.pack("<4sI4s", b"RIFF", 12 + len(chunk) + len(body), b"WAVE")
    return BytesIO(b"".join((riff, chunk, struct.pack("<4sI", b"data", len(body)), body)))


def _is_joined(segments: list[Piece]) -> bool:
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
