"""Having a run's assessors give each reply its verdict, and storing those verdicts."""

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from avdialog.base.errors import InputError, UnavailableError
from avdialog.base.progress import print_status
from avdialog.base.signals import stop_reason
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item, sort_by_group
from avdialog.engine.processes import ASSESS, Launch
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import Judge, judge_models
from avdialog.judging.response import Response
from avdialog.judging.speech import TranscriptAssessor
from avdialog.models.cost import CostLimit
from avdialog.protocols.base import speech_models
from avdialog.reports.trials import to_assess
from avdialog.runs.budget import Budget
from avdialog.runs.folder import Run
from avdialog.runs.journal import Job, JobSteps, Journal, JournalRecord
from avdialog.runs.manifest import AssessorRecord
from avdialog.runs.scheduler import run_jobs
from avdialog.runs.shards import Shard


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
        folder=_folder(assessor),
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


def assessing_cost_limit(
    max_cost: float | None, benchmark: Benchmark, assessors: Sequence[Assessor]
) -> CostLimit:
    """Return the cost limit of a command that only assesses."""
    transcribes = max_cost is not None and any(isinstance(a, TranscriptAssessor) for a in assessors)
    speech = speech_models(benchmark.settings, with_voice=False) if transcribes else []
    return CostLimit(max_cost, judge_models(assessors), speech)


@dataclass(frozen=True)
class Assessment:
    """The verdicts that a command is to get. A judge is paid for the `selected` items only."""

    benchmark: Benchmark
    assessors: Sequence[Assessor]
    files: Callable[[Item], ItemFiles]
    concurrency: int | None
    cost_limit: CostLimit | None = None
    selected: Sequence[Item] | None = None

    async def lead(self, run: Run, launch: Launch) -> str | None:
        """Get the verdicts that the run lacks, and return why that stopped, if it did so early."""
        if launch.leader:
            # The others write no description, and it depends on there being no verdict yet.
            for assessor in self.assessors:
                record = run.manifest.assessors[assessor.role]
                if not record.unavailable and self._lacks(run, assessor, self._jobs(run, assessor)):
                    run.describe_verdicts(record)
        own, rest = partial(self.own_share, run, launch.shard), partial(self._the_rest, run)
        return await launch.share(ASSESS, run, own, rest)

    async def follow(self, run: Run, shard: Shard) -> None:
        """Do this process's share, in a run for which the first process has named the assessors."""
        named = run.manifest.assessors
        for assessor in self.assessors:
            if assessor.role not in named or named[assessor.role].folder != _folder(assessor):
                raise InputError(f"its {assessor.role} assessor is not that of process 0.")
        self.benchmark.bound_format.migrate(run)
        async with closing_assessors(self.assessors):
            await self.own_share(run, shard)

    async def own_share(self, run: Run, shard: Shard) -> str | None:
        """Assess this process's share of the replies, which is all of them if it is alone."""
        own = {item.key for item in shard.of(sort_by_group(run.items))} if shard.count > 1 else None
        return await self._assess_all(run, shard, lambda job, _: own is None or job.item.key in own)

    async def _the_rest(self, run: Run) -> str | None:
        def is_untried(job: Job, journal: Journal) -> bool:
            return not journal.tried(job.item.key, job.variant)

        stopped = await self._assess_all(run, Shard(), is_untried)
        run.save_manifest()
        return stopped

    async def _assess_all(
        self, run: Run, shard: Shard, chosen: Callable[[Job, Journal], bool]
    ) -> str | None:
        stopped, roles = None, [assessor.role for assessor in self.assessors]
        # One for all roles, since another process may be at any of them.
        limit = self.cost_limit
        budget = limit.budget(run.usage_totals(), roles, shard.count) if limit else None
        for assessor in self.assessors:
            journal = run.verdicts(run.manifest.assessors[assessor.role])
            jobs = [job for job in self._jobs(run, assessor) if chosen(job, journal)]
            if self._lacks(run, assessor, jobs):
                title = shard.title(f"Assessing ({assessor.role})")
                stopped = (
                    stop_reason()
                    or await self._assess(run, assessor, jobs, title, budget)
                    or stopped
                )
        return stopped

    async def _assess(
        self, run: Run, assessor: Assessor, jobs: Sequence[Job], title: str, budget: Budget | None
    ) -> str | None:
        record = run.manifest.assessors[assessor.role]
        journal = run.verdicts(record)
        if not await _open(run, assessor):
            run.save_manifest()
            return None
        run.describe_verdicts(record)
        if isinstance(assessor, Judge):
            assessor.client.expect(journal.answering())

        async def assess(job: Job) -> JournalRecord:
            reply = run.replies.results(job.variant)[job.item.key]
            response = Response(job.item, reply, run.audio, self.files)
            return await assessor.assess(response, JobSteps(journal, job))

        window = assessor.window(self.concurrency)
        stopped = await run_jobs(
            jobs.__iter__, assess, journal, window=window, title=title, budget=budget
        )
        run.save_manifest()
        return stopped

    def _jobs(self, run: Run, assessor: Assessor) -> Iterator[Job]:
        items = self.selected if isinstance(assessor, Judge) else None
        return to_assess(self.benchmark, run, assessor.role, items=items)

    def _lacks(self, run: Run, assessor: Assessor, jobs: Iterable[Job]) -> bool:
        journal = run.verdicts(run.manifest.assessors[assessor.role])
        return not all(journal.done(job.item.key, job.variant) for job in jobs)


async def assess_replies(
    benchmark: Benchmark,
    run: Run,
    assessors: Sequence[Assessor],
    files: Callable[[Item], ItemFiles],
    concurrency: int | None,
    cost_limit: CostLimit | None = None,
) -> str | None:
    """Get the verdicts that a run lacks, in one process. Return why that stopped, if early."""
    assessment = Assessment(benchmark, assessors, files, concurrency, cost_limit)
    return await assessment.own_share(run, Shard())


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


def _folder(assessor: Assessor) -> str:
    return f"{assessor.role}-{digest(assessor.identity)}"
