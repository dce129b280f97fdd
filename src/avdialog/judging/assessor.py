"""Assessors, and the storing of their verdicts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from avdialog.base.errors import UnavailableError
from avdialog.base.writing import digest
from avdialog.data.items import Item
from avdialog.runs.folder import Run
from avdialog.runs.journal import Journal, Line
from avdialog.runs.manifest import AssessorRecord
from avdialog.runs.scheduler import work_through


class Assessor(ABC):
    """Whatever needs a model or media after the reply. Making one must cost nothing."""

    #: Its job in the benchmark, such as "rewrite".
    role: str
    #: How the signature names it.
    label: str
    #: All that decides its verdicts, the rubric's version included.
    settings: Mapping[str, Any]
    #: Whether it runs unasked, so that its absence leaves scores null rather than stopping the run.
    optional: bool = False
    concurrency: int = 1

    @abstractmethod
    async def open(self) -> None:
        """Get ready, if not yet ready. Raise `UnavailableError` if something is not installed."""

    @abstractmethod
    async def assess(self, item: Item, reply: Line) -> Line:
        """The verdict on one reply. Raise `ItemError` if there is no valid one."""

    async def close(self) -> None:  # noqa: B027 - most assessors hold nothing
        """Release connections and threads."""


def announce(run: Run, assessor: Assessor) -> Journal:
    """Make this the latest assessor in its role, and return its verdicts so far.

    From here on a reply without its verdict is pending. Earlier assessors keep their folders.
    """
    record = run.manifest.assessors[assessor.role] = AssessorRecord(
        label=assessor.label,
        settings=dict(assessor.settings),
        folder=f"{assessor.role}-{digest(assessor.settings)}",
    )
    return run.verdicts(record)


async def assess(
    run: Run, assessor: Assessor, items: Sequence[Item], concurrency: int | None
) -> None:
    """Give each of the items' replies a verdict, unless it has one from this assessor."""
    journal = announce(run, assessor)
    if all(journal.done(item.key) for item in items):
        return
    try:
        await assessor.open()
    except UnavailableError as error:
        if not assessor.optional:
            raise
        run.manifest.assessors[assessor.role].unavailable = str(error).replace("\n", " ")
        run.save_manifest()
        return
    run.describe_verdicts(run.manifest.assessors[assessor.role])

    async def do(item: Item) -> Line:
        reply = run.replies.get(item.key)
        assert reply is not None
        return await assessor.assess(item, reply)

    await work_through(
        items,
        do,
        journal,
        concurrency=concurrency or assessor.concurrency,
        title=f"Assessing ({assessor.role})",
    )
