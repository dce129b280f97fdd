"""Many small records in little memory, so that a run's size is not bounded by it."""

import zlib
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

Record = TypeVar("Record")

_BLOCK = 128
#: This many stay decoded, which for most runs is all of them.
KEPT = 8192


class Shelf(Generic[Record]):
    """Records by number, as lines of text that are compressed a block at a time."""

    def __init__(self, decode: Callable[[bytes], Record]) -> None:
        self._decode = decode
        self._blocks: list[bytes] = []
        self._open: list[bytes] = []
        self._kept: OrderedDict[int, Record] = OrderedDict()

    def add(self, line: bytes, record: Record) -> int:
        """`line` has no newline in it, and decodes to `record`."""
        number = len(self._blocks) * _BLOCK + len(self._open)
        self._open.append(line)
        if len(self._open) == _BLOCK:
            self._blocks.append(zlib.compress(b"\n".join(self._open), 1))
            self._open = []
        return self._keep(number, record)

    def line(self, number: int) -> bytes:
        block, position = divmod(number, _BLOCK)
        return (_lines(self._blocks[block]) if block < len(self._blocks) else self._open)[position]

    def __getitem__(self, number: int) -> Record:
        record = self._kept.get(number)
        if record is None:
            record = self._decode(self.line(number))
            self._keep(number, record)
        return record

    def _keep(self, number: int, record: Record) -> int:
        self._kept[number] = record
        if len(self._kept) > KEPT:
            self._kept.popitem(last=False)
        return number


@lru_cache(maxsize=32)
def _lines(block: bytes) -> list[bytes]:
    return zlib.decompress(block).split(b"\n")
