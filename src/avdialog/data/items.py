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
        head = _COMPACT({"key": self.key, "task": self.task, "group": self.group})
        inputs, hidden = self.inputs, self.hidden
        if isinstance(inputs, _Inputs) and isinstance(hidden, _Hidden) and inputs.is_with(hidden):
            return f"{head[:-1]},{inputs.shelf.line(inputs.number)[1:].decode()}"
        return f"{head[:-1]},{_COMPACT({'inputs': dict(inputs), 'hidden': dict(hidden)})[1:]}"

    def reference(self) -> str:
        """All that scoring needs, as the text of a dataset's `reference` column."""
        return json.dumps({"key": self.key, "task": self.task, "group": self.group, **self.hidden})

    @classmethod
    def from_reference(cls, reference: Mapping[str, Any], inputs: Mapping[str, Any]) -> "Item":
        hidden = dict(reference)
        return cls(hidden.pop("key"), hidden.pop("task"), hidden.pop("group"), inputs, hidden)


class ItemShelf:
    """Keeps the inputs and labels of a large dataset compressed."""

    def __init__(self) -> None:
        self._shelf: Shelf[dict[str, Any]] = Shelf(lambda line: json.loads(line.decode()))

    def keep(self, item: Item) -> Item:
        """An equal item that takes a fraction of the memory."""
        record = {"inputs": item.inputs, "hidden": item.hidden}
        number = self._shelf.add(_COMPACT(record).encode(), record)
        key, task, group = map(sys.intern, (item.key, item.task, item.group))
        return Item(key, task, group, _Inputs(self._shelf, number), _Hidden(self._shelf, number))


class _Part(Mapping[str, Any]):
    __slots__ = ("number", "shelf")
    NAME: ClassVar[str]

    def __init__(self, shelf: Shelf[dict[str, Any]], number: int) -> None:
        self.shelf, self.number = shelf, number

    def is_with(self, other: "_Part") -> bool:
        return self.shelf is other.shelf and self.number == other.number

    def __getitem__(self, name: str) -> Any:
        return self.shelf[self.number][self.NAME][name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.shelf[self.number][self.NAME].get(name, default)

    def __iter__(self) -> Iterator[str]:
        yield from self.shelf[self.number][self.NAME]

    def __len__(self) -> int:
        return len(self.shelf[self.number][self.NAME])

    def __repr__(self) -> str:
        return repr(dict(self))


class _Inputs(_Part):
    __slots__ = ()
    NAME = "inputs"


class _Hidden(_Part):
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
    tasks = defaultdict(list)
    for item in items:
        tasks[item.task].append(item)
    return dict(tasks)


def first_groups(items: Sequence[Item], limit: int | None) -> list[Item]:
    """The first whole groups of one task that together reach `limit` items."""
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
    """One task's items with each group's together, so that a video is decoded once for all."""
    if all(item.group == item.key for item in items):
        return items
    order: dict[str, int] = {}
    return sorted(items, key=lambda item: order.setdefault(item.group, len(order)))
