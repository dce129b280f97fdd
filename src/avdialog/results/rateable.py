"""A run's cases, as judges and people rate them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from avdialog.base.errors import InputError, MediaError
from avdialog.base.writing import digest
from avdialog.benchmarks.interface import Benchmark
from avdialog.data.dataset import Files
from avdialog.data.items import Item
from avdialog.judging.case import Case, Subject
from avdialog.judging.rater import Rating
from avdialog.judging.ratings import Place
from avdialog.protocols.dialogue.turns import step_of
from avdialog.results.evidence import to_assess
from avdialog.runs.folder import Run


@dataclass(frozen=True)
class Rateable:
    place: Place
    case: Case
    item: Item
    #: A digest, by which a rating of another run's reply to the same item is known.
    reply: str
    #: How many replies the case's words are of.
    turns: int


def rubrics_of(benchmark: Benchmark, run: Run) -> list[Rating]:
    if found := benchmark.ratings():
        return found
    raise InputError(
        f"{run.folder} is a run of {benchmark.name}, which has no rubric to rate by.",
        "give a run of a benchmark that judges rate, such as multi.",
    )


def rateables(
    benchmark: Benchmark, run: Run, rating: Rating, files: Callable[[Item], Files]
) -> Iterator[Rateable]:
    """Empty cases too."""
    for item, variant in to_assess(benchmark, run, rating.role):
        reply = run.replies.results(variant)[item.key]
        steps = [step_of(n) for n, _ in enumerate(reply.output.get("turns", ()), 1)]
        # The letter keeps a spreadsheet from taking it for a number.
        mark = f"r{digest(reply.output)}"
        try:
            cases = rating.cases(Subject(item, reply, run.audio, files))
        except MediaError as error:
            raise InputError(f"{run.folder}, {item.key}: {error}") from error
        for case in cases:
            turns = 1 if case.step in steps else max(1, len(steps))
            yield Rateable(
                Place(rating.role, item.key, variant, case.step), case, item, mark, turns
            )
