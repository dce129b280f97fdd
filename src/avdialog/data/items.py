"""Items, and the choice of which to run."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any


@dataclass(frozen=True)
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
        return json.dumps(vars(self), separators=(",", ":"))

    def reference(self) -> str:
        """All that scoring needs, as the text of a dataset's `reference` column."""
        return json.dumps({"key": self.key, "task": self.task, "group": self.group, **self.hidden})

    @classmethod
    def from_reference(cls, reference: Mapping[str, Any], inputs: Mapping[str, Any]) -> "Item":
        hidden = dict(reference)
        return cls(hidden.pop("key"), hidden.pop("task"), hidden.pop("group"), inputs, hidden)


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
