"""The leaderboard owner's verdicts: judging every entry, and sealing stored verdicts."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import Location, cache_dir
from avdialog.base.progress import print_status
from avdialog.base.signals import stop_signals
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import benchmark_class
from avdialog.engine.assessment import assess_replies, assessing_cost_limit, register_assessor
from avdialog.engine.judge import judging_benchmark
from avdialog.engine.plan import RunConfig
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import judge_models
from avdialog.leaderboard.board import Board, open_board, open_store
from avdialog.leaderboard.references import open_reference
from avdialog.leaderboard.store import JUDGED, is_judged, judged_path
from avdialog.leaderboard.submission import FORMAT, OwnerVerdicts
from avdialog.leaderboard.submission_file import content_id, quote, read_judged, read_recordings
from avdialog.leaderboard.submit import assessors_of, verdicts_of
from avdialog.models.cost import CostLimit
from avdialog.reports.trials import to_assess, trial_statuses
from avdialog.runs.folder import Run

_NO_SPEECH = "the submission has no reply speech"


class JudgedEntry(NamedTuple):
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
) -> list[JudgedEntry]:
    """Assess each entry that was run on `data`. No setting of a submitter's is used."""
    reference, _ = open_reference(data)
    benchmark = judging_benchmark(benchmark_class(reference.benchmark), {}, settings)
    assessors = benchmark.assessors(RunConfig(judge=judge).make_judge(), reference.dataset.tasks)
    if not assessors:
        raise InputError(f"{data} has nothing to assess without a judge.", "name one with --judge.")
    cost_limit = assessing_cost_limit(max_cost, benchmark, assessors)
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
        print_status(f"warning: {path} has no seal of yours, so its verdicts are not kept.")
    for why in board.damaged():
        print_status(f"warning: {why} Its entry is judged again.")

    async def launch() -> list[JudgedEntry]:
        outcomes, remaining = [], cost_limit
        async with AsyncExitStack() as stack:
            for assessor in assessors:
                stack.push_async_callback(assessor.close)
            for number, path in enumerate(paths, 1):
                print_status(f"Entry {number} of {len(paths)}: {path}")
                outcome, run = await _judge_entry(
                    board, path, benchmark, assessors, concurrency, remaining
                )
                outcomes.append(outcome)
                remaining = remaining.after(run.usage_totals())
        return outcomes

    with stop_signals():
        outcomes = run_sync(launch())
        board.refresh()
    if note := board.store.after_sealing():
        print_status(note)
    return outcomes


async def _judge_entry(
    board: Board,
    path: str,
    benchmark: Benchmark,
    assessors: Sequence[Assessor],
    concurrency: int | None,
    cost_limit: CostLimit,
) -> tuple[JudgedEntry, Run]:
    file = board.store.fetch(path)
    checked, content = board.checked(file, path), content_id(file)
    dataset, (run, _) = checked.reference.dataset, checked.run()
    # Each verdict is journalled as it arrives. Its reasons may quote labels, and stay here.
    run.verdicts_folder = cache_dir() / "verdicts" / digest([dict(dataset.fingerprints), content])
    run.audio.adopt(speech := read_recordings(file))
    if earlier := board.judged(content):
        for role, record in earlier.assessors.items():
            journal, verdicts = run.verdicts(record), earlier.verdicts.get(role, ())
            journal.add(v.record() for v in verdicts if not journal.done(v.key, v.variant))
            journal.close()
            if record.judge and not judge_models(assessors):
                run.manifest.assessors[role] = record
    for assessor in assessors:
        register_assessor(run, assessor)
        if assessor.listens and not speech and any(to_assess(benchmark, run, assessor.role)):
            run.manifest.assessors[assessor.role].unavailable = _NO_SPEECH
    stopped = await assess_replies(
        benchmark, run, assessors, dataset.files, concurrency, cost_limit
    )

    trials, _ = trial_statuses(benchmark, run, False, with_arms=False)
    errors = [error for trial in trials for error in trial.failed.values()]
    undone = None
    if errors or any(trial.pending for trial in trials):
        undone = stopped or f"{len(errors)} verdicts failed, the first with: {errors[0]}"
    else:
        records, by_role = assessors_of(run.manifest), verdicts_of(benchmark, run)
        judged = OwnerVerdicts(format=FORMAT, assessors=records, verdicts=by_role)
        if judged != earlier:
            with TemporaryDirectory() as scratch:
                draft = Path(scratch) / "judged.json"
                draft.write_bytes(judged.model_dump_json(exclude_unset=True).encode())
                board.store.add(judged_path(content), draft)
    unavailable = {r: a.unavailable for r, a in run.manifest.assessors.items() if a.unavailable}
    return JudgedEntry(checked.submission.name, undone, unavailable), run


class SealResult(NamedTuple):
    """The files of verdicts that `seal` sealed, and those that it skipped."""

    #: By path, the assessors whose verdicts are now sealed.
    sealed: dict[str, list[str]]
    #: By path, why a file was not sealed.
    left: dict[str, str]
    note: str | None


def seal_board(results: Location, names: Sequence[str] = ()) -> SealResult:
    """Seal the named files, or else all but those that a pull request wrote."""
    store = open_store(results)
    if not (stored := sorted(filter(is_judged, store.listing()))):
        raise InputError(f"{results} has no verdicts in {JUDGED}.", "give a board's results.")
    named = [JUDGED + name.removeprefix(JUDGED) for name in names]
    for path in named:
        if path not in stored:
            raise unknown_name_error("file of verdicts", path, stored)
    sealed, left = {}, {}
    for path in (path for path in named or stored if not store.is_sealed(path)):
        if not named and store.origin(path) == "pull request":
            left[path] = "a pull request wrote it. Delete it or, if it is yours, name it."
            continue
        try:
            assessors = read_judged(store.fetch(path), quote(path)).assessors
        except InputError as error:
            left[path] = error.problem
        else:
            sealed[path] = [f"{role} by {quote(each.label)}" for role, each in assessors.items()]
    if sealed:
        store.seal(list(sealed))
    return SealResult(sealed, left, store.after_sealing())
