"""Sorting a run's items into those that can be scored and those that cannot yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from avdialog.benchmarks.interface import Benchmark, Evidence
from avdialog.data.items import Item
from avdialog.runs.folder import Run
from avdialog.runs.jobs import Job, Jobs, variants
from avdialog.runs.journal import Journal


@dataclass(frozen=True)
class Standing:
    """How far one variant of a run has come."""

    variant: str
    evidence: Evidence
    #: The error of each item whose request or verdict failed.
    failed: dict[str, str]
    #: The items that still lack a reply or a verdict.
    pending: set[str]


def to_assess(
    benchmark: Benchmark,
    run: Run,
    role: str,
    variant: str | None = None,
    items: Sequence[Item] | None = None,
) -> Iterator[Job]:
    """The jobs whose replies need a verdict in `role`: by default, of every item and variant."""
    chosen = variants(run.manifest.repeats) if variant is None else [variant]
    for job in Jobs(run.items if items is None else items, chosen):
        reply = run.replies.get(job.item.key, job.variant)
        if reply and reply.status == "ok" and benchmark.needs(role, job.item, reply):
            yield job


def standing(benchmark: Benchmark, run: Run, variant: str, failed_as_wrong: bool) -> Standing:
    failed: dict[str, str] = {}
    pending: set[str] = set()

    def note(key: str, journal: Journal) -> None:
        if not journal.done(key, variant):
            line = journal.get(key, variant)
            if line is None:
                pending.add(key)
            else:
                failed[key] = str(line.output.get("error"))

    if not run.manifest.model.imported:
        for item in run.items:
            if not run.replies.done(item.key, variant) and benchmark.is_asked(item):
                note(item.key, run.replies)
    failures = {key: line for key in failed if (line := run.replies.get(key, variant))}

    verdicts, unavailable = {}, {}
    for role, assessor in run.manifest.assessors.items():
        if assessor.unavailable:
            unavailable[role] = assessor.unavailable
            continue
        journal = run.verdicts(assessor)
        verdicts[role] = journal.results(variant)
        for job in to_assess(benchmark, run, role, variant):
            note(job.item.key, journal)

    replies = run.replies.results(variant)
    refused = {key for key, line in replies.items() if line.status == "refused"}
    evidence = Evidence(
        replies,
        verdicts,
        unavailable,
        left_out=pending if failed_as_wrong else pending | failed.keys(),
        forfeited=refused | failed.keys() if failed_as_wrong else refused,
        imported=run.manifest.model.imported,
        failures=failures,
    )
    return Standing(variant, evidence, failed, pending)
