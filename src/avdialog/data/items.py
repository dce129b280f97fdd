"""Items: their compressed storage in memory, their fingerprints and their selection."""

import json
import sys
import zlib
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, ClassVar, Generic, TypeVar

from avdialog.base.mappings import grouped

Record = TypeVar("Record")

_BLOCK_RECORDS = 128
#: How many records stay decoded. For most runs that is all of them.
KEPT = 8192

_COMPACT = json.JSONEncoder(separators=(",", ":")).encode


class CompressedRecords(Generic[Record]):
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


@dataclass(frozen=True, slots=True)
class Item:
    """One question. `inputs` and `hidden` hold JSON values; `inputs` names its media files.

    The model under test never sees `hidden`. Items of one `group` are sampled together.
    """

    key: str
    task: str
    group: str
    inputs: Mapping[str, Any]
    hidden: Mapping[str, Any]

    def to_json(self) -> str:
        """Serialise the item as compact JSON. Fingerprints hash this text."""
        head = _COMPACT({"key": self.key, "task": self.task, "group": self.group})
        inputs, hidden = self.inputs, self.hidden
        if (
            isinstance(inputs, _Inputs)
            and isinstance(hidden, _Hidden)
            and inputs.shares_record(hidden)
        ):
            return f"{head[:-1]},{inputs.records.line(inputs.number)[1:].decode()}"
        return f"{head[:-1]},{_COMPACT({'inputs': dict(inputs), 'hidden': dict(hidden)})[1:]}"

    def reference(self) -> str:
        """Return the JSON of a dataset's `reference` column: all that scoring needs."""
        return json.dumps({"key": self.key, "task": self.task, "group": self.group, **self.hidden})

    @classmethod
    def from_reference(cls, reference: Mapping[str, Any], inputs: Mapping[str, Any]) -> "Item":
        """Rebuild an item from its parsed `reference` and its inputs."""
        hidden = dict(reference)
        return cls(hidden.pop("key"), hidden.pop("task"), hidden.pop("group"), inputs, hidden)


class ItemCompressor:
    """Storage that keeps the inputs and labels of a large dataset compressed."""

    def __init__(self) -> None:
        self._records: CompressedRecords[dict[str, Any]] = CompressedRecords(
            lambda line: json.loads(line.decode())
        )

    def keep(self, item: Item) -> Item:
        """Return an equal item that takes a fraction of the memory."""
        record = {"inputs": item.inputs, "hidden": item.hidden}
        number = self._records.add(_COMPACT(record).encode(), record)
        key, task, group = map(sys.intern, (item.key, item.task, item.group))
        return Item(
            key, task, group, _Inputs(self._records, number), _Hidden(self._records, number)
        )


class _CompressedMapping(Mapping[str, Any]):
    """A read-only view of an item's inputs or labels in a compressed record."""

    __slots__ = ("number", "records")
    NAME: ClassVar[str]

    def __init__(self, records: CompressedRecords[dict[str, Any]], number: int) -> None:
        self.records, self.number = records, number

    def shares_record(self, other: "_CompressedMapping") -> bool:
        return self.records is other.records and self.number == other.number

    def __getitem__(self, name: str) -> Any:
        return self.records[self.number][self.NAME][name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.records[self.number][self.NAME].get(name, default)

    def __iter__(self) -> Iterator[str]:
        yield from self.records[self.number][self.NAME]

    def __len__(self) -> int:
        return len(self.records[self.number][self.NAME])

    def __repr__(self) -> str:
        return repr(dict(self))


class _Inputs(_CompressedMapping):
    __slots__ = ()
    NAME = "inputs"


class _Hidden(_CompressedMapping):
    __slots__ = ()
    NAME = "hidden"


class Fingerprint:
    """A hash of one task's questions and labels. It leaves out the bytes of the media."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._hash = sha256()
        for item in items:
            self.add(item)

    def add(self, item: Item) -> None:
        self._hash.update(item.to_json().encode())

    def __str__(self) -> str:
        return self._hash.hexdigest()[:16]


def by_task(items: Iterable[Item]) -> dict[str, list[Item]]:
    """Group items by task, keeping their order."""
    return grouped((item.task, item) for item in items)


def first_groups(items: Sequence[Item], limit: int | None) -> list[Item]:
    """Return the first whole groups of one task that together reach `limit` items."""
    if limit is None:
        return list(items)
    chosen, total = set(), 0
    for group, size in Counter(item.group for item in items).items():
        if total >= limit:
            break
        chosen.add(group)
        total += size
    return [item for item in items if item.group in chosen]


def sort_by_group(items: Sequence[Item]) -> Sequence[Item]:
    """Put the items of each group next to each other, so that a video is decoded once."""
    if all(item.group == item.key for item in items):
        return items
    order: dict[str, int] = {}
    return sorted(items, key=lambda item: order.setdefault(item.group, len(order)))
