"""The nested parts of a container: boxes in MP4, elements in Matroska."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

# The most children of one parent. It bounds the walk of a file that is nothing but headers.
MAX_PARTS = 1_000_000
SEGMENT = b"\x18\x53\x80\x67"


@dataclass(frozen=True)
class Part:
    """The byte range of the content of an MP4 box or a Matroska element."""

    stream: BinaryIO
    header: Callable[[bytes], tuple[bytes, int, int | None] | None]
    start: int
    end: int

    def read(self) -> bytes:
        """Read the first 128 bytes, which hold every field that we need."""
        self.stream.seek(self.start)
        return self.stream.read(min(self.end - self.start, 128))

    def find(self, *path: bytes | None, skip: int = 0) -> Iterator["Part"]:
        """Yield the nested parts at this path of names, where None matches any name."""
        at = self.start + skip
        for _ in range(MAX_PARTS):
            self.stream.seek(at)
            if at >= self.end or (header := self.header(self.stream.read(16))) is None:
                return
            name, width, length = header
            start = at + width
            at = self.end if length is None else min(start + length, self.end)
            if path[0] in (name, None):
                part = Part(self.stream, self.header, start, max(start, at))
                yield from part.find(*path[1:]) if path[1:] else [part]


def box_header(data: bytes) -> tuple[bytes, int, int | None] | None:
    """Parse an MP4 box's name, header size and content size, which is None for "to the end"."""
    length, width = int.from_bytes(data[:4], "big"), 8
    if length == 1:
        length, width = int.from_bytes(data[8:16], "big"), 16
    if len(data) < width:
        return None
    return data[4:8], width, length - width if length >= width else None


def element_header(data: bytes) -> tuple[bytes, int, int | None] | None:
    """Parse a Matroska element's name, header size and content size. Return None if invalid."""
    name_width = 9 - data[0].bit_length() if data else 9
    if name_width > 4 or len(data) <= name_width or not data[name_width]:
        return None
    width = 9 - data[name_width].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(data[name_width : name_width + width], "big") & unknown
    return data[:name_width], name_width + width, None if length == unknown else length
