"""Assessors, and the storing of their verdicts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from avdialog.base.errors import UnavailableError
from avdialog.base.writing import digest
from avdialog.data.items import Item
from avdialog.runs.budget import Budget
from avdialog.runs.folder import Run
from avdialog.runs.jobs import Job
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
    #: A judge is named and paid for by the user, and its absence stops a run. Any other assessor
    #: runs unasked, and its absence leaves its scores null.
    is_judge: bool = False

    def window(self, concurrency: int | None) -> int:
        """Once it is open: take the user's `concurrency`, and say how many jobs to hand it."""
        return 1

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
        judge=assessor.is_judge,
        folder=f"{assessor.role}-{digest(assessor.settings)}",
    )
    return run.verdicts(record)


async def assess(
    run: Run,
    assessor: Assessor,
    jobs: Callable[[], Iterable[Job]],
    concurrency: int | None,
    budget: Budget | None,
) -> str | None:
    """Give each job's reply a verdict, unless it has one. Return why it stopped, if early."""
    journal = announce(run, assessor)
    if all(journal.done(job.item.key, job.variant) for job in jobs()):
        return None
    try:
        await assessor.open()
    except UnavailableError as error:
        if assessor.is_judge:
            raise
        run.manifest.assessors[assessor.role].unavailable = str(error).replace("\n", " ")
        run.save_manifest()
        return None
    run.describe_verdicts(run.manifest.assessors[assessor.role])

    async def do(job: Job) -> Line:
        return await assessor.assess(job.item, run.replies.results(job.variant)[job.item.key])

    window, title = assessor.window(concurrency), f"Assessing ({assessor.role})"
    return await work_through(jobs, do, journal, window=window, title=title, budget=budget)
