"""WAV files, read with numpy alone."""

import struct
from dataclasses import dataclass
from functools import cache

import numpy as np

from avdialog.media.reading import Unreadable, damaged, truncated
from avdialog.media.sound import Samples, Sound, check_size, to_float

_PCM, _FLOAT, _A_LAW, _MU_LAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
_WIDTHS = {_PCM: (1, 2, 3, 4), _FLOAT: (4, 8), _A_LAW: (1,), _MU_LAW: (1,)}
# Writers that stream (FFmpeg, SoX, espeak, arecord) leave a size of 0, or one from here up.
_PLACEHOLDER = 0x7FFF0000
# Some writers count the header into the data's size.
_MISCOUNT = 44


@dataclass(frozen=True)
class Wav:
    """A parsed header. `regular` says that it is the basic kind, with true sizes."""

    encoding: int
    channels: int
    rate: int
    width: int
    body: memoryview
    regular: bool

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


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def parse_wav(data: bytes) -> Wav:
    form, long_size, at = b"", None, 12
    while True:
        if at + 8 > len(data):
            raise truncated("it ends before its samples begin")
        name, size = struct.unpack_from("<4sI", data, at)
        at += 8
        if name == b"data":
            break
        if name == b"fmt ":
            form = data[at : at + size]
        elif name == b"ds64":
            long_size = int.from_bytes(data[at + 8 : at + 16], "little")
        elif name == b"\0\0\0\0":
            raise damaged("its header is blank")
        at += size + size % 2
    if len(form) < 16:
        raise damaged("its header gives no sample format")
    tag, channels, rate, _, block, bits = struct.unpack_from("<HHIIHH", form)
    encoding = int.from_bytes(form[24:26], "little") if tag == _EXTENSIBLE else tag
    width = (bits + 7) // 8
    if channels and encoding == _PCM and width == 3 and block == 4 * channels:
        raise Unreadable("its 24-bit samples are padded to 32 bits. Convert it to 16-bit WAV.")

    size = size if long_size is None else long_size
    present = len(data) - at
    riff_is_true = int.from_bytes(data[4:8], "little") == len(data) - 8
    streamed = size >= _PLACEHOLDER or (size == 0 and data[at : at + 4] not in (b"LIST", b"id3 "))
    if not streamed and size > present + _MISCOUNT:
        raise truncated(f"it has {present:,} of the {size:,} bytes of sound that its header states")
    body = memoryview(data)[at : None if streamed else at + size]
    frame = max(1, width * channels)
    check_size(channels, len(body) // frame, rate)
    if len(body) < frame:
        raise Unreadable("it holds no samples. Record or export it again.")
    regular = tag == encoding and riff_is_true and size == len(body) and block == frame
    return Wav(encoding, channels, rate, width, body, regular and size % frame == 0)


@cache
def _g711(encoding: int) -> Samples:
    """The value of each byte, by ITU-T G.711."""
    code = np.arange(256) ^ (0xFF if encoding == _MU_LAW else 0x55)
    exponent, mantissa, high = code >> 4 & 7, code & 15, code > 127
    if encoding == _MU_LAW:
        size, negative = ((mantissa * 8 + 132) << exponent) - 132, high
    else:
        size = np.where(exponent, (mantissa * 16 + 264) << exponent >> 1, mantissa * 16 + 8)
        negative = ~high
    return np.asarray(np.where(negative, -size, size) / 32768, np.float32)
