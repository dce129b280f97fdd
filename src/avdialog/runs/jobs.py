"""A job is one trial of one item."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from avdialog.data.items import Item
from avdialog.runs.journal import Journal


class Job(NamedTuple):
    item: Item
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.item.key} ({self.variant})" if self.variant else self.item.key


def variants(repeats: int) -> list[str]:
    """The first trial has no name, so that a run can be given more trials later.

    >>> variants(3)
    ['', 'repeat=2', 'repeat=3']
    """
    return ["", *(f"repeat={number}" for number in range(2, repeats + 1))]


@dataclass(frozen=True)
class Jobs:
    """Each item in each variant. They are made as they are needed, an item's together."""

    items: Sequence[Item]
    variants: Sequence[str] = ("",)
    #: Further variants of some items, by key.
    arms: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Job]:
        for item in self.items:
            for variant in (*self.variants, *self.arms.get(item.key, ())):
                yield Job(item, variant)

    def lacking(self, journal: Journal) -> Iterator[Job]:
        return (job for job in self if not journal.done(job.item.key, job.variant))

    def untried(self, journal: Journal) -> Iterator[Job]:
        return (job for job in self if not journal.tried(job.item.key, job.variant))
