"""Judging every entry of a leaderboard with its owner's own judge."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from avdialog.api import Location
from avdialog.api.board import open_board, open_reference
from avdialog.api.judging import judging_benchmark
from avdialog.api.paying import Purse, judges_of
from avdialog.api.resuming import assess_run, make_judge
from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from avdialog.base.progress import say
from avdialog.base.writing import digest
from avdialog.benchmarks.interface import Benchmark
from avdialog.judging.assessor import Assessor, announce
from avdialog.results.board.board import Board
from avdialog.results.board.store import judged_path
from avdialog.results.evidence import standings, to_assess
from avdialog.results.packing import assessors_of, verdicts_of
from avdialog.results.submission import Judged
from avdialog.results.submission_file import content_id, speech_in
from avdialog.runs.folder import Run
from avdialog.runs.loop import run_to_end

_NO_SPEECH = "the submission has no reply speech"


class Outcome(NamedTuple):
    """The result of judging one leaderboard entry."""

    name: str
    #: Why judging did not finish, in which case the entry keeps its earlier verdicts.
    undone: str | None
    #: Why a role could not be assessed.
    unavailable: Mapping[str, str]


def judge_board(
    results: Location,
    data: Location,
    judge: Location | None,
    *,
    concurrency: int | None = None,
    max_cost: float | None = None,
    settings: Mapping[str, Any] | None = None,
) -> list[Outcome]:
    """Assess each entry that was run on `data`. No setting of a submitter's is used."""
    reference, _ = open_reference(data)
    benchmark = judging_benchmark(reference.benchmark, {}, settings)
    assessors = benchmark.assessors(make_judge(judge), reference.dataset.tasks)
    if not assessors:
        raise InputError(f"{data} has nothing to assess without a judge.", "name one with --judge.")
    purse = Purse(max_cost, judges_of(assessors))
    board = open_board(results, [data])
    if reference.private and not board.store.private:
        raise InputError(
            f"{results} is public, and verdicts beside replies would give private labels away.",
            "make the results dataset private.",
        )
    if not (paths := board.paths(benchmark.name)):
        raise InputError(f"{results} has no entry that was run on {data}.", "check --data.")
    for path in board.unsealed():
        if board.store.origin(path) == "judge":
            raise InputError(
                f"{path} was written by `judge`, and has no seal of this token's. Its verdicts "
                "would be paid for again.",
                f"keep them with `avdialog seal {results}`, or delete the file.",
            )
        say(f"warning: {path} has no seal of yours, so its verdicts are not kept.")

    async def launch() -> list[Outcome]:
        outcomes, left = [], purse
        async with AsyncExitStack() as stack:
            for assessor in assessors:
                stack.push_async_callback(assessor.close)
            for number, path in enumerate(paths, 1):
                say(f"Entry {number} of {len(paths)}: {path}")
                outcome, run = await _judge_entry(
                    board, path, benchmark, assessors, concurrency, left
                )
                outcomes.append(outcome)
                left = left.after(run)
        return outcomes

    outcomes = run_to_end(launch())
    board.refresh()
    if note := board.store.after_sealing():
        say(note)
    return outcomes


async def _judge_entry(
    board: Board,
    path: str,
    benchmark: Benchmark,
    assessors: Sequence[Assessor],
    concurrency: int | None,
    purse: Purse,
) -> tuple[Outcome, Run]:
    file = board.store.fetch(path)
    rescoring, content = board.checked(file, path), content_id(file)
    dataset, (run, _) = rescoring.reference.dataset, rescoring.run()
    # Each verdict is journalled as it arrives. Its reasons may quote labels, and stay here.
    run.verdicts_folder = cache_dir() / "verdicts" / digest([dict(dataset.fingerprints), content])
    run.audio.adopt(speech := speech_in(file))
    if earlier := board.judged(content):
        for role, record in earlier.assessors.items():
            journal, lines = run.verdicts(record), earlier.verdicts.get(role, ())
            journal.add(each.line() for each in lines if not journal.done(each.key, each.variant))
            journal.close()
            if record.judge and not judges_of(assessors):
                run.manifest.assessors[role] = record
    for assessor in assessors:
        announce(run, assessor)
        if assessor.listens and not speech and any(to_assess(benchmark, run, assessor.role)):
            run.manifest.assessors[assessor.role].unavailable = _NO_SPEECH
    stopped = await assess_run(benchmark, run, assessors, dataset.files, concurrency, purse)

    trials, _ = standings(benchmark, run, False, with_arms=False)
    errors = [error for trial in trials for error in trial.failed.values()]
    undone = None
    if errors or any(trial.pending for trial in trials):
        undone = stopped or f"{len(errors)} verdicts failed, the first with: {errors[0]}"
    else:
        judged = Judged(assessors=assessors_of(run.manifest), verdicts=verdicts_of(run), format=1)
        if judged != earlier:
            with TemporaryDirectory() as scratch:
                draft = Path(scratch) / "judged.json"
                draft.write_bytes(judged.model_dump_json(exclude_unset=True).encode())
                board.store.add(judged_path(content), draft)
    unavailable = {r: a.unavailable for r, a in run.manifest.assessors.items() if a.unavailable}
    return Outcome(rescoring.submission.name, undone, unavailable), run
