"""Assessors, and the storing of their verdicts."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from avdialog.base.errors import UnavailableError
from avdialog.base.progress import print_status
from avdialog.base.writers import digest
from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item
from avdialog.judging.case import Response
from avdialog.models.client import LLMClient
from avdialog.models.settings import ModelSettings
from avdialog.runs.folder import Run
from avdialog.runs.journal import Job, JobSteps, Journal, JournalRecord
from avdialog.runs.manifest import AssessorRecord
from avdialog.runs.scheduler import Budget, run_jobs


class Assessor(ABC):
    """Whatever needs a model or media after the reply. Making one must cost nothing."""

    #: Its job in the benchmark, such as "rewrite".
    role: str
    #: How the signature names it.
    label: str
    #: All that decides its verdicts, the rubric's version included.
    settings: Mapping[str, Any]
    #: Whether its absence leaves its scores null, rather than stopping the run.
    optional: bool = True
    #: Whether it needs the reply's speech.
    listens: bool = False
    #: The task that has no score without it, if there is one.
    needed_for: str | None = None

    def window(self, concurrency: int | None) -> int:
        """Once it is open: take the user's `concurrency`, and say how many jobs to hand it."""
        return 1

    @abstractmethod
    async def open(self) -> None:
        """Get ready, if not yet ready. Raise `UnavailableError` if something is not installed."""

    @abstractmethod
    async def assess(self, subject: Response, steps: JobSteps) -> JournalRecord:
        """The verdict on one reply. Raise `ItemError` if there is no valid one."""

    async def close(self) -> None:  # noqa: B027 - most assessors hold nothing
        """Release connections and threads."""


class JudgeAssessor(Assessor):
    """One that the user names and pays for. `deciding` is what shapes its requests."""

    optional = False

    def __init__(self, judge: LLMClient, **deciding: Any) -> None:
        self.judge = judge
        self.settings = {**judge.identity(), **deciding}
        self.label = judge.label(**deciding)

    async def open(self) -> None:
        await self.judge.open()

    def window(self, concurrency: int | None) -> int:
        return self.judge.window(concurrency)

    @abstractmethod
    def workload(self, subject: Response) -> Counter[str]:
        """A guess at the `requests`, `input_tokens` and `output_tokens` for one reply."""

    async def close(self) -> None:
        await self.judge.close()


def announce(run: Run, assessor: Assessor) -> Journal:
    """Make this the latest assessor in its role, and return its verdicts so far.

    From here on a reply without its verdict is pending. Earlier assessors keep their folders.
    """
    record = run.manifest.assessors[assessor.role] = AssessorRecord(
        label=assessor.label,
        settings=dict(assessor.settings),
        judge=isinstance(assessor, JudgeAssessor),
        folder=f"{assessor.role}-{digest(assessor.settings)}",
    )
    run.record_answering_models()
    return run.verdicts(record)


async def opened(run: Run, assessor: Assessor) -> bool:
    """Open an announced assessor. If an optional one cannot be, say and record why."""
    record = run.manifest.assessors[assessor.role]
    try:
        if not record.unavailable:
            await assessor.open()
    except UnavailableError as error:
        if not assessor.optional:
            raise
        record.unavailable = str(error).replace("\n", " ")
        if record.judge or assessor.needed_for:
            warn_unavailable(assessor, record.unavailable)
    return not record.unavailable


def warn_unavailable(assessor: Assessor, why: str) -> None:
    lacking = f"{assessor.needed_for} will have no score: " if assessor.needed_for else ""
    print_status(f"warning: {lacking}{why}")


async def assess(
    run: Run,
    assessor: Assessor,
    jobs: Callable[[], Iterable[Job]],
    files: Callable[[Item], ItemFiles],
    concurrency: int | None,
    budget: Budget | None,
) -> str | None:
    """Give each job's reply a verdict, unless it has one. Return why it stopped, if early."""
    record = run.manifest.assessors[assessor.role]
    journal = run.verdicts(record)
    if all(journal.done(job.item.key, job.variant) for job in jobs()):
        return None
    if not await opened(run, assessor):
        run.save_manifest()
        return None
    run.describe_verdicts(record)
    if isinstance(assessor, JudgeAssessor):
        assessor.judge.expect(journal.answering())

    async def do(job: Job) -> JournalRecord:
        reply = run.replies.results(job.variant)[job.item.key]
        subject = Response(job.item, reply, run.audio, files)
        return await assessor.assess(subject, JobSteps(journal, job))

    window, title = assessor.window(concurrency), f"Assessing ({assessor.role})"
    stopped = await run_jobs(jobs, do, journal, window=window, title=title, budget=budget)
    run.save_manifest()
    return stopped


def judges_of(assessors: Sequence[Assessor]) -> dict[str, ModelSettings]:
    """Return the settings of each judge, by role."""
    return {a.role: a.judge.settings for a in assessors if isinstance(a, JudgeAssessor)}
