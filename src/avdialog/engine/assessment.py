"""Having a run's assessors give each reply its verdict, and storing those verdicts."""

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from avdialog.base.errors import UnavailableError
from avdialog.base.progress import print_status
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import Judge
from avdialog.judging.response import Response
from avdialog.models.cost import CostLimit
from avdialog.reports.trials import to_assess
from avdialog.runs.folder import Run
from avdialog.runs.journal import Job, JobSteps, Journal, JournalRecord
from avdialog.runs.manifest import AssessorRecord
from avdialog.runs.scheduler import Budget, run_jobs


@asynccontextmanager
async def closing_assessors(assessors: Iterable[Assessor]) -> AsyncIterator[None]:
    """Close every assessor on the way out, whichever were opened."""
    async with AsyncExitStack() as stack:
        for assessor in assessors:
            stack.push_async_callback(assessor.close)
        yield


def register_assessor(run: Run, assessor: Assessor) -> Journal:
    """Make this the run's latest assessor in its role, and return its verdicts so far.

    From here on a reply without its verdict is pending. Earlier assessors keep their folders.
    """
    record = run.manifest.assessors[assessor.role] = AssessorRecord(
        label=assessor.label,
        settings=dict(assessor.identity),
        judge=isinstance(assessor, Judge),
        folder=f"{assessor.role}-{digest(assessor.identity)}",
    )
    run.record_answering_models()
    return run.verdicts(record)


async def prepare_assessors(
    benchmark: Benchmark, run: Run, assessors: Sequence[Assessor], unasked: Collection[str] = ()
) -> None:
    """Register the assessors, and open those that a score needs, so that faults show early.

    `unasked` are the tasks that still lack replies.
    """
    for assessor in assessors:
        journal = register_assessor(run, assessor)
        jobs = to_assess(benchmark, run, assessor.role)
        waiting = (job for job in jobs if not journal.done(job.item.key, job.variant))
        if isinstance(assessor, Judge):
            if unasked or any(waiting):
                await _open(run, assessor)
            elif journal.has_results():
                print_status(
                    f"The {assessor.role} judge is asked nothing: the run has all its verdicts."
                )
        elif assessor.needed_for and (assessor.needed_for in unasked or any(waiting)):
            await _open(run, assessor)


async def assess_replies(
    benchmark: Benchmark,
    run: Run,
    assessors: Sequence[Assessor],
    files: Callable[[Item], ItemFiles],
    concurrency: int | None,
    cost_limit: CostLimit | None = None,
    selected: Sequence[Item] | None = None,
) -> str | None:
    """Get the verdicts that the run lacks, and return why that stopped, if it did so early.

    A judge is paid for the `selected` items only.
    """
    stopped = None
    for assessor in assessors:
        items = selected if isinstance(assessor, Judge) else None
        jobs = partial(to_assess, benchmark, run, assessor.role, items=items)
        budget = cost_limit.budget(run, [assessor.role]) if cost_limit else None
        stopped = await _assess(run, assessor, jobs, files, concurrency, budget) or stopped
    return stopped


def warn_unavailable(assessor: Assessor, why: str) -> None:
    """Warn that an assessor cannot run, and name the task that so has no score."""
    lacking = f"{assessor.needed_for} will have no score: " if assessor.needed_for else ""
    print_status(f"warning: {lacking}{why}")


async def _open(run: Run, assessor: Assessor) -> bool:
    """Open a registered assessor. If an optional one cannot be, record why and return False."""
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


async def _assess(
    run: Run,
    assessor: Assessor,
    jobs: Callable[[], Iterable[Job]],
    files: Callable[[Item], ItemFiles],
    concurrency: int | None,
    budget: Budget | None,
) -> str | None:
    record = run.manifest.assessors[assessor.role]
    journal = run.verdicts(record)
    if all(journal.done(job.item.key, job.variant) for job in jobs()):
        return None
    if not await _open(run, assessor):
        run.save_manifest()
        return None
    run.describe_verdicts(record)
    if isinstance(assessor, Judge):
        assessor.client.expect(journal.answering())

    async def assess(job: Job) -> JournalRecord:
        reply = run.replies.results(job.variant)[job.item.key]
        response = Response(job.item, reply, run.audio, files)
        return await assessor.assess(response, JobSteps(journal, job))

    window, title = assessor.window(concurrency), f"Assessing ({assessor.role})"
    stopped = await run_jobs(jobs, assess, journal, window=window, title=title, budget=budget)
    run.save_manifest()
    return stopped
