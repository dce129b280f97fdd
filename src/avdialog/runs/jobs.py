"""A job is one trial of one item."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from avdialog.data.items import Item
from avdialog.runs.journal import Journal


class Job(NamedTuple):
    """One trial of one item. `variant` names the repeat or the arm."""

    item: Item
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.item.key} ({self.variant})" if self.variant else self.item.key


def variants(repeats: int) -> list[str]:
    """Name the repeats. The first is unnamed, so that a run can be given more repeats later.

    >>> variants(3)
    ['', 'repeat=2', 'repeat=3']
    """
    return ["", *(f"repeat={number}" for number in range(2, repeats + 1))]


@dataclass(frozen=True)
class Jobs:
    """The job of each item in each variant, generated lazily, item by item."""

    items: Sequence[Item]
    variants: Sequence[str] = ("",)
    #: Further variants of some items, by key.
    arms: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Job]:
        for item in self.items:
            for variant in (*self.variants, *self.arms.get(item.key, ())):
                yield Job(item, variant)

    def lacking(self, journal: Journal) -> Iterator[Job]:
        """Yield the jobs that have no result yet, including those that failed."""
        return (job for job in self if not journal.done(job.item.key, job.variant))

    def untried(self, journal: Journal) -> Iterator[Job]:
        """Yield the jobs that have neither a result nor a failure."""
        return (job for job in self if not journal.tried(job.item.key, job.variant))
