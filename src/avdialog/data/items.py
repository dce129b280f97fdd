"""Items, and the choice of which to run."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, ClassVar

from avdialog.base.shelf import Shelf

_COMPACT = json.JSONEncoder(separators=(",", ":")).encode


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


class ItemShelf:
    """Storage that keeps the inputs and labels of a large dataset compressed."""

    def __init__(self) -> None:
        self._records: Shelf[dict[str, Any]] = Shelf(lambda line: json.loads(line.decode()))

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

    def __init__(self, records: Shelf[dict[str, Any]], number: int) -> None:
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
    tasks = defaultdict(list)
    for item in items:
        tasks[item.task].append(item)
    return dict(tasks)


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


def group_by_group(items: Sequence[Item]) -> Sequence[Item]:
    """Put the items of each group next to each other, so that a video is decoded once."""
    if all(item.group == item.key for item in items):
        return items
    order: dict[str, int] = {}
    return sorted(items, key=lambda item: order.setdefault(item.group, len(order)))
