"""Compressed in-memory storage, so that large runs fit in memory."""

import zlib
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

Record = TypeVar("Record")

_BLOCK_RECORDS = 128
#: How many records stay decoded. For most runs that is all of them.
KEPT = 8192


class Shelf(Generic[Record]):
    """A numbered list of records, held as lines of text that are compressed in blocks."""

    def __init__(self, decode: Callable[[bytes], Record]) -> None:
        self._decode = decode
        self._blocks: list[bytes] = []
        self._pending: list[bytes] = []
        self._decoded: OrderedDict[int, Record] = OrderedDict()

    def add(self, line: bytes, record: Record) -> int:
        """Store a record and return its number. `line` is its encoding, with no newline."""
        number = len(self._blocks) * _BLOCK_RECORDS + len(self._pending)
        self._pending.append(line)
        if len(self._pending) == _BLOCK_RECORDS:
            self._blocks.append(zlib.compress(b"\n".join(self._pending), 1))
            self._pending = []
        return self._cache(number, record)

    def line(self, number: int) -> bytes:
        """Return the encoded form of a record."""
        block, position = divmod(number, _BLOCK_RECORDS)
        return (
            _decompress_block(self._blocks[block]) if block < len(self._blocks) else self._pending
        )[position]

    def __getitem__(self, number: int) -> Record:
        record = self._decoded.get(number)
        if record is None:
            record = self._decode(self.line(number))
            self._cache(number, record)
        return record

    def _cache(self, number: int, record: Record) -> int:
        self._decoded[number] = record
        if len(self._decoded) > KEPT:
            self._decoded.popitem(last=False)
        return number


@lru_cache(maxsize=32)
def _decompress_block(block: bytes) -> list[bytes]:
    return zlib.decompress(block).split(b"\n")
