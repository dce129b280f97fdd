"""Sorting a run's items into those that can be scored and those that cannot yet."""

from collections.abc import Iterator
from dataclasses import dataclass

from avdialog.benchmarks.interface import Benchmark, Evidence
from avdialog.data.items import Item
from avdialog.runs.folder import Run
from avdialog.runs.journal import FINAL, Journal, Line


@dataclass(frozen=True)
class Standing:
    evidence: Evidence
    #: The error of each item whose request or verdict failed.
    failed: dict[str, str]
    #: The items that still lack a reply or a verdict.
    pending: set[str]


def to_assess(benchmark: Benchmark, run: Run, role: str) -> Iterator[Item]:
    """The items whose replies need a verdict from the assessor in `role`."""
    for item in run.items:
        reply = run.replies.get(item.key)
        if reply and reply.status == "ok" and benchmark.needs(role, item, reply):
            yield item


def standing(benchmark: Benchmark, run: Run, failed_as_wrong: bool) -> Standing:
    failed: dict[str, str] = {}
    pending: set[str] = set()

    def note(item: Item, line: Line | None) -> None:
        if line is None:
            pending.add(item.key)
        elif line.failed:
            failed[item.key] = str(line.output.get("error"))

    imported = run.manifest.model.imported
    replies = _standing_lines(run.replies)
    if not imported:
        # An earlier selection may have left replies to other items.
        replies = {item.key: replies[item.key] for item in run.items if item.key in replies}
        for item in filter(benchmark.is_asked, run.items):
            note(item, run.replies.get(item.key))

    verdicts, unavailable = {}, {}
    for role, assessor in run.manifest.assessors.items():
        if assessor.unavailable:
            unavailable[role] = assessor.unavailable
            continue
        journal = run.verdicts(assessor)
        verdicts[role] = _standing_lines(journal)
        for item in to_assess(benchmark, run, role):
            note(item, journal.get(item.key))

    refused = {key for key, line in replies.items() if line.status == "refused"}
    left_out = pending if failed_as_wrong else pending | failed.keys()
    forfeited = refused | failed.keys() if failed_as_wrong else refused
    return Standing(Evidence(replies, verdicts, unavailable, left_out, forfeited), failed, pending)


def _standing_lines(journal: Journal) -> dict[str, Line]:
    return {line.key: line for line in journal if line.step == FINAL and not line.failed}
