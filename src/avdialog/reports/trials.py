"""Which of a run's items can be scored, and which have failed or are pending."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.data.items import Item, by_task, first_groups
from avdialog.runs.folder import Run
from avdialog.runs.journal import Job, Jobs, Journal, repeat_variants


@dataclass(frozen=True)
class TrialStatus:
    """The outputs of one trial or arm of a run, and its unfinished items."""

    variant: str
    outputs: TrialOutputs
    #: The error of each item whose request or verdict failed.
    failed: dict[str, str]
    #: The items that still lack a reply or a verdict.
    pending: set[str]


def run_arms(benchmark: Benchmark, run: Run) -> Mapping[str, Sequence[str]]:
    """Return by item key the arms that a run must have.

    An item that a narrower launch left out keeps only the arms that it already has.
    """
    all_arms, records = benchmark.arms(run.items), run.manifest.data.tasks
    if all(record.in_arms is None for record in records.values()):
        return all_arms
    chosen = [
        item
        for task, items in by_task(run.items).items()
        for item in first_groups(items, records[task].in_arms)
    ]
    answered = {
        key: [arm for arm in arms if run.replies.done(key, arm)] for key, arms in all_arms.items()
    }
    return {**answered, **benchmark.arms(chosen)}


def to_assess(
    benchmark: Benchmark, run: Run, role: str, items: Sequence[Item] | None = None
) -> Iterator[Job]:
    """Yield the jobs whose replies need a verdict in `role`, for `items` or else all items."""
    trials, arms = repeat_variants(run.manifest.repeats), run_arms(benchmark, run)
    return _jobs_needing_verdict(
        benchmark, run, role, Jobs(run.items if items is None else items, trials, arms)
    )


def trial_statuses(
    benchmark: Benchmark, run: Run, failed_as_wrong: bool, *, with_arms: bool = True
) -> tuple[list[TrialStatus], list[TrialStatus]]:
    """Return the status of each trial, and the status of each arm."""
    items_of_arm = defaultdict(list)
    arms_of = run_arms(benchmark, run) if with_arms else {}
    for item in run.items:
        for arm in arms_of.get(item.key, ()):
            items_of_arm[arm].append(item)
    arms = [
        _trial_status(benchmark, run, arm, some, failed_as_wrong)
        for arm, some in items_of_arm.items()
    ]
    first, *rest = (
        _trial_status(benchmark, run, trial, run.items, failed_as_wrong)
        for trial in repeat_variants(run.manifest.repeats)
    )
    outputs = replace(first.outputs, arms={arm.variant: arm.outputs for arm in arms})
    return [replace(first, outputs=outputs), *rest], arms


def _jobs_needing_verdict(benchmark: Benchmark, run: Run, role: str, jobs: Jobs) -> Iterator[Job]:
    for job in jobs:
        reply = run.replies.get(job.item.key, job.variant)
        if reply and reply.status == "ok" and benchmark.needs_verdict(role, job.item, reply):
            yield job


def _trial_status(
    benchmark: Benchmark, run: Run, variant: str, items: Sequence[Item], failed_as_wrong: bool
) -> TrialStatus:
    failed: dict[str, str] = {}
    pending: set[str] = set()

    def record_unfinished(key: str, journal: Journal) -> None:
        if not journal.done(key, variant):
            record = journal.get(key, variant)
            if record is None:
                pending.add(key)
            else:
                failed[key] = str(record.output.get("error"))

    for item in items:
        if run.replies.done(item.key, variant) or not benchmark.is_asked(item):
            continue
        # A reply that was not made elsewhere is missing, unless its row could not be asked.
        if not run.manifest.model.imported or run.replies.get(item.key, variant):
            record_unfinished(item.key, run.replies)
    failures = {key: record for key in failed if (record := run.replies.get(key, variant))}

    verdicts, unavailable = {}, {}
    for role, assessor in run.manifest.assessors.items():
        if assessor.unavailable:
            unavailable[role] = assessor.unavailable
            continue
        journal = run.verdicts(assessor)
        verdicts[role] = journal.results(variant)
        for job in _jobs_needing_verdict(benchmark, run, role, Jobs(items, [variant])):
            record_unfinished(job.item.key, journal)

    replies = run.replies.results(variant)
    refused = {key for key, record in replies.items() if record.status == "refused"}
    outputs = TrialOutputs(
        replies,
        verdicts,
        unavailable,
        left_out=pending if failed_as_wrong else pending | failed.keys(),
        forfeited=refused | failed.keys() if failed_as_wrong else refused,
        imported=run.manifest.model.imported,
        failures=failures,
        saved=run.manifest.prompts is None,
    )
    return TrialStatus(variant, outputs, failed, pending)
